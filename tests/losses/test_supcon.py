import math

import numpy as np
import pytest
import torch
from pytorch_metric_learning.losses import SupConLoss
from torch.utils._python_dispatch import TorchDispatchMode

from phasescope.core.errors import InputError
from phasescope.losses import tiled
from phasescope.losses.supcon import SupCon
from tests.losses import naive
from tests.losses.naive import assert_matches, normal, value_and_gradients

POINTS = [[1, 0], [4, 3], [0, 1], [-1, 0], [-3, -4], [3, -4], [-3, 4]]
CLASSES = [0, 0, 0, 1, 1, 1, 2]
SKEWED = [5, 1, 5, 5, 9, 5, 1, 5, 5, 3, 1, 5, 3]


@pytest.fixture(autouse=True)
def tiles_of_five_rows(monkeypatch):
    monkeypatch.setattr(tiled, "CPU_TILE_SIZE", 1)
    monkeypatch.setattr(tiled, "MIN_TILE_ROWS", 5)


def assert_is_supcon(z, labels, temperature, alpha=1.0, tolerance=1e-10):
    draws = normal(len(z), seed=9).sigmoid()
    assert_matches(
        lambda z: SupCon(temperature, alpha)(z, labels, draws),
        lambda z: naive.supcon(z, labels, temperature, alpha, draws),
        z,
        tolerance=tolerance,
    )


@pytest.mark.parametrize(
    ("temperature", "alpha", "expected"),
    [(0.5, 1, 1.58850779), (0.5, 0.5, 0.92184113), (0.2, 1, 2.45872851), (0.2, 0.5, 0.79206184)],
)
def test_worked_example(temperature, alpha, expected):
    assert SupCon(temperature, alpha)(POINTS, CLASSES).item() == pytest.approx(expected, abs=1e-8)


def test_rounding_at_random_has_the_right_mean():
    loss = SupCon(0.5, alpha=0.75)
    up, down = (loss(POINTS, CLASSES, torch.full((7,), draw)).item() for draw in (0.49, 0.51))
    assert (up + down) / 2 == pytest.approx(1.36628557, abs=1e-8)

    torch.manual_seed(0)
    samples = torch.stack([loss(POINTS, CLASSES) for _ in range(300)])
    error = samples.std().item() / math.sqrt(len(samples))
    assert samples.mean().item() == pytest.approx(1.36628557, abs=4 * error)
    assert len(samples.unique()) > 20  # Each anchor has its own draw.


@pytest.mark.parametrize("alpha", [1.0, 0.7, 0.3, 0.05])
@pytest.mark.parametrize("labels", [SKEWED, [0] * 13], ids=["skewed", "one class"])
def test_value_and_gradient_follow_the_formula(alpha, labels):
    assert_is_supcon(normal(13, 4), labels, 0.2, alpha)


def test_ties_go_to_the_lower_row():
    assert_is_supcon(torch.eye(9, dtype=torch.float64), [0, 1, 0] * 3, 0.5, alpha=0.4)


def test_agrees_with_pytorch_metric_learning():
    labels = torch.tensor(SKEWED)
    ours, theirs = SupCon(0.1), SupConLoss(0.1)
    assert_matches(lambda z: ours(z, labels), lambda z: theirs(z, labels), normal(13, 6))


def test_orthogonal_vectors_at_a_low_temperature():
    assert SupCon(0.005)(torch.eye(4), [0, 0, 1, 1]).item() == pytest.approx(math.log(3))


def test_opposite_positives_are_not_capped():
    z = normal(4, 3, dtype=torch.float32)
    assert_is_supcon(torch.cat([z, -z]), [0, 1, 2, 3] * 2, 0.005, tolerance=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_under_autocast(dtype):
    with torch.autocast("cpu", dtype=dtype):
        assert_is_supcon(normal(13, 4, dtype=dtype), SKEWED, 0.05, 0.5, torch.finfo(dtype).eps)


def test_equal_rows_and_a_zero_row_have_gradients_of_ordinary_size():
    z = normal(13, 4)
    z[2], z[3] = z[0], 0
    assert all(x.abs().max() < 20 for x in value_and_gradients(lambda z: SupCon()(z, SKEWED), z))


@pytest.mark.parametrize("rows", [1, 5])
def test_no_positives_give_a_zero_that_backpropagates(rows):
    with pytest.warns(UserWarning, match="share a label"):
        value, gradient = value_and_gradients(lambda z: SupCon()(z, range(rows)), normal(rows, 3))
    assert value == 0
    assert not gradient.any()


@pytest.mark.parametrize(
    "labels",
    [
        ["cat", "cat", "dog", "dog"],
        [True, True, False, False],
        [10**30, 10**30, 10**30 + 1, 10**30 + 1],
        np.array([2**63, 2**63, 2**63 + 1, 2**63 + 1], dtype=np.uint64),
        torch.tensor([[-3], [-3], [7], [7]], dtype=torch.int8),
        torch.tensor([2**62, 2**62, -1, -1]),
    ],
)
def test_labels_of_any_type(labels):
    assert SupCon()(normal(4, 3), labels) == SupCon()(normal(4, 3), [0, 0, 1, 1])


class LargestTensor(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.size = max(self.size, result.numel())
        return result


@pytest.mark.parametrize("classes", [1, 50])
def test_no_tensor_outgrows_a_tile_whatever_the_labels(classes):
    with LargestTensor() as largest:
        loss = SupCon(alpha=0.5)
        value_and_gradients(lambda z: loss(z, torch.arange(100) % classes), normal(100, 3))
    assert largest.size == 5 * 100


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SupCon(alpha=0), "not 0"),
        (lambda: SupCon(alpha=1.5), "not 1.5"),
        (lambda: SupCon(alpha=math.nan), "not nan"),
        (lambda: SupCon(temperature=-1), "not -1"),
        (lambda: SupCon()(torch.ones(4, 3), [0, 1]), "2 labels for 4 rows"),
        (lambda: SupCon()(torch.ones(4, 2, 3), [0, 0, 1, 1]), r"not \(4, 2, 3\)"),
        (lambda: SupCon()(torch.ones(2, 3), [0, 0], torch.ones(3)), "draws"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
