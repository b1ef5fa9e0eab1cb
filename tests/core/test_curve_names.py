import pytest

from phasescope.core.curve_names import training_loss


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
