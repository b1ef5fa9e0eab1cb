import numpy as np
import pytest

from phasescope.analysis import curves as named
from phasescope.core.criterion import Criterion
from phasescope.core.errors import InputError
from phasescope.core.history import Curve


def pick_curve(curves, select=None, direction=None):
    picked = named.pick_curve(curves, Criterion.by("user", metric=select, better=direction))
    return picked and picked[0]


def curves(names):
    return {name: Curve(np.arange(3.0), np.arange(3.0)) for name in names.split()}


@pytest.mark.parametrize(
    ("names", "picked", "better"),
    [
        ("loss eval_loss eval_top5 eval_top1", "eval_top1", "higher"),
        ("loss accuracy val_loss", "val_loss", "lower"),
        ("eval_runtime eval_samples_per_second eval_loss", "eval_loss", "lower"),
        ("val_i2t_loss val_loss_step val_loss", "val_loss", "lower"),
        ("test_acc valLoss", "valLoss", "lower"),
        ("test_acc@5 test_acc@1", "test_acc@1", "higher"),
        ("eval_loss eval_cosine_accuracy@1 eval_cosine_ndcg@10", "eval_cosine_ndcg@10", "higher"),
        ("cosine_pearson dot_spearman cosine_spearman", "cosine_spearman", "higher"),
        ("val/box_loss metrics/mAP50(B) metrics/mAP50-95(B)", "metrics/mAP50-95(B)", "higher"),
        ("fast_rcnn/cls_accuracy bbox/AP50 bbox/AP", "bbox/AP", "higher"),
        ("acc_pose coco/AP.5 coco/AP coco/AR", "coco/AP", "higher"),
        ("loss accuracy/top1", "accuracy/top1", "higher"),
        ("eval_loss eval_wer", "eval_wer", "lower"),
        ("val_top1_error", "val_top1_error", "lower"),
        ("val_knn_loss", "val_knn_loss", "lower"),
        ("eval_negative_mse", "eval_negative_mse", "higher"),
        ("val/Acc.a val/Acc.b val/Acc.c val/Acc.d val/Acc.e val/mIoU", "val/mIoU", "higher"),
        ("eval_test_cosine_ndcg@10 eval_dev_cosine_ndcg@10", "eval_dev_cosine_ndcg@10", "higher"),
        ("eval_test_accuracy eval_loss", "eval_loss", "lower"),
        ("NQ_ndcg@10 QA_ndcg@10 NanoBEIR_mean_ndcg@10", "NanoBEIR_mean_ndcg@10", "higher"),
        ("dim_64_ndcg@10 dim_768_ndcg@10 dim_128_ndcg@10", "dim_768_ndcg@10", "higher"),
        ("clip_val_loss image_to_text_R@5 image_to_text_R@1", "image_to_text_R@1", "higher"),
        ("val/loss metrics/accuracy_top5 metrics/accuracy_top1", "metrics/accuracy_top1", "higher"),
        ("val_mean_class_acc val_acc", "val_acc", "higher"),
        ("phasescope/risk val_loss", "val_loss", "lower"),
    ],
)
def test_frameworks_names(names, picked, better):
    measure = pick_curve(curves(names))
    assert (measure.metric, measure.better) == (picked, better)


def test_no_training_curve_is_taken():
    names = "loss train_loss accuracy train/knn_acc mean_token_accuracy lr grad_norm eval_runtime"
    assert pick_curve(curves(names)) is None


def test_a_selected_curve_is_taken_whatever_it_is():
    assert pick_curve(curves("loss val_acc"), "loss").better == "lower"
    assert pick_curve(curves("mine"), "mine", "higher").better == "higher"


@pytest.mark.parametrize(
    ("select", "direction", "words"),
    [
        ("mine", None, "--select-direction"),
        ("val_ac", None, "'val_acc'"),
        ("mine", "up", "'higher' or 'lower'"),
        (None, "higher", "--select NAME"),
    ],
)
def test_a_bad_selection(select, direction, words):
    with pytest.raises(InputError, match=words):
        pick_curve(curves("mine val_acc"), select, direction)
