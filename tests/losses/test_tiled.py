from functools import partial

import pytest
import torch
from pytorch_metric_learning.losses import NTXentLoss

from phasescope.core.errors import InputError
from phasescope.losses import tiled
from phasescope.losses.tiled import tiled_infonce, tiled_nt_xent
from tests.losses import naive
from tests.losses.naive import assert_matches, normal, value_and_gradients

DISTANCES = ["euclidean", "cosine"]


@pytest.fixture(autouse=True)
def tiles_of_five_rows(monkeypatch):
    monkeypatch.setattr(tiled, "CPU_TILE_SIZE", 1)
    monkeypatch.setattr(tiled, "MIN_TILE_ROWS", 5)


def assert_is_infonce(z1, z2, tolerance=1e-10, **settings):
    fast, slow = partial(tiled_infonce, **settings), partial(naive.infonce, **settings)
    assert_matches(fast, slow, z1, z2, tolerance=tolerance)


@pytest.mark.parametrize(("temperature", "expected"), [(1, 1.24539747), (0.5, 1.70712862)])
def test_worked_example(temperature, expected):
    z1, z2 = [[0, 0], [1, 0], [0, 2]], [[0, 1], [1, 1], [3, 2]]
    loss = tiled_infonce(z1, z2, temperature=temperature, distance="euclidean")
    assert loss.item() == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("groups", [None, list("aabcabddeeef")])
def test_value_and_gradients_follow_the_formula(distance, symmetric, groups):
    z1, z2 = normal(2, 12, 4)
    assert_is_infonce(
        z1, z2, temperature=0.3, distance=distance, symmetric=symmetric, groups=groups
    )


@pytest.mark.parametrize("distance", DISTANCES)
def test_opposite_positives_at_a_low_temperature_are_not_capped(distance):
    z = normal(7, 3, dtype=torch.float32)
    assert_is_infonce(z, -z, temperature=0.005, distance=distance, tolerance=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_an_anchor_equal_to_its_positive_feels_no_pull(dtype):
    z = normal(30, 16, dtype=dtype)
    assert_is_infonce(z, z, temperature=2.0, distance="euclidean", tolerance=1e-6)


def test_close_points_far_from_the_origin():
    far = 1000 * normal(2, 8).repeat_interleave(15, dim=0)
    z1, z2 = (far + 0.01 * normal(2, 30, 8, seed=1)).float()
    assert_is_infonce(z1, z2, temperature=0.01, distance="euclidean", tolerance=1e-4)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_under_autocast(distance, dtype):
    z1, z2 = normal(2, 12, 4, dtype=dtype)
    settings = {"temperature": 0.05, "distance": distance}
    with torch.autocast("cpu", dtype=dtype):
        value = tiled_infonce(z1, z2, **settings)
        assert_is_infonce(z1, z2, tolerance=torch.finfo(dtype).eps, **settings)
    exact = naive.infonce(z1.double(), z2.double(), **settings)
    assert value.item() == pytest.approx(exact.item(), rel=1e-5)


def test_a_zero_row_has_a_gradient_of_ordinary_size():
    z1, z2 = normal(2, 6, 3)
    z1[2] = 0
    results = value_and_gradients(
        partial(tiled_infonce, temperature=0.5, distance="cosine"), z1, z2
    )
    assert all(result.abs().max() < 20 for result in results)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_cosine_ignores_extreme_lengths(scale):
    z1, z2 = normal(2, 6, 3, dtype=torch.float32)
    loss = partial(tiled_infonce, temperature=0.5, distance="cosine")
    torch.testing.assert_close(loss(scale * z1, z2), loss(z1, z2))


@pytest.mark.parametrize("distance", DISTANCES)
def test_a_nan_reaches_the_loss(distance):
    z1, z2 = normal(2, 6, 3)
    z2[4, 0] = torch.nan
    assert tiled_infonce(z1, z2, temperature=0.5, distance=distance).isnan()


@pytest.mark.parametrize("distance", DISTANCES)
def test_nt_xent_is_supcon_with_a_class_for_each_example(distance):
    assert_matches(
        partial(tiled_nt_xent, temperature=0.4, distance=distance),
        lambda *views: naive.supcon(torch.cat(views), [*range(7)] * 2, 0.4, distance=distance),
        *normal(2, 7, 3),
    )


def test_nt_xent_agrees_with_pytorch_metric_learning():
    assert_matches(
        partial(tiled_nt_xent, temperature=0.4, distance="cosine"),
        lambda *views: NTXentLoss(0.4)(torch.cat(views), torch.arange(9).repeat(2)),
        *normal(2, 9, 5),
    )


@pytest.mark.parametrize("loss", [tiled_infonce, tiled_nt_xent])
def test_one_group_leaves_no_negatives(loss):
    assert loss(*normal(2, 6, 3), temperature=1, distance="cosine", groups=[4] * 6) == 0


@pytest.mark.parametrize(
    ("z2", "settings", "message"),
    [
        (torch.ones(5, 3), {}, r"\(4, 3\) and \(5, 3\)"),
        (torch.ones(4), {}, r"not \(4,\)"),
        (torch.ones(4, 3), {"groups": [1, 2]}, "2 groups for 4 rows"),
        (torch.ones(4, 3), {"distance": "manhattan"}, "manhattan"),
    ],
)
def test_bad_input_is_named(z2, settings, message):
    with pytest.raises(InputError, match=message):
        tiled_infonce(torch.ones(4, 3), z2, **{"temperature": 1, "distance": "cosine", **settings})
