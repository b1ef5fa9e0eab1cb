import pytest

from phasescope.core.curve_names import direction_of, training_loss


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("train_loss loss val_loss", "loss"),
        ("Loss/val Loss/train aux_loss", "Loss/train"),
        ("contrastive_loss lr", "contrastive_loss"),
        ("train/infonce_loss val/infonce_loss loss_scale probe_loss", "train/infonce_loss"),
        ("train/box_loss train/cls_loss", None),
        ("val_loss glossary", None),
    ],
)
def test_the_training_loss_is_the_whole_objective_or_the_only_loss(names, expected):
    assert training_loss(names.split()) == expected


@pytest.mark.parametrize(
    ("names", "better"),
    [
        ("val_brier_score eval_stsb_mse val_knn_error top1_error neg_loss dice_loss", "lower"),
        ("val_neg_log_loss neg_mean_squared_error eval_negative_mse r2_score val_top1", "higher"),
        ("val_score davies_bouldin_score val_depth_map_rmse fpr_at_95_recall neg_nll", None),
    ],
)
def test_only_a_name_that_leaves_no_doubt_has_a_direction(names, better):
    assert {name: direction_of(name) for name in names.split()} == dict.fromkeys(
        names.split(), better
    )
