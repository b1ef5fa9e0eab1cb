import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from phasescope import InputError
from phasescope.losses import InfoNCE
from tests.losses import naive

DISTANCES = ["euclidean", "cosine"]
FIRST, SECOND = [[0.0, 0], [1, 0], [0, 2]], [[0.0, 1], [1, 1], [3, 2]]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("views", "temperature", "expected"),
    [
        ((FIRST, SECOND), 1, 1.24539747),
        ((FIRST, SECOND), 0.5, 1.70712862),
        ((SECOND, FIRST), 0.5, 0.83812769),
    ],
)
def test_golden_values(views, temperature, expected, dtype):
    loss = InfoNCE(temperature)(*torch.tensor(views, dtype=dtype))
    assert loss.item() == pytest.approx(expected, abs=1e-6)


@given(
    rows=st.integers(2, 21),
    width=st.sampled_from([2, 3, 16, 17]),
    temperature=st.sampled_from([0.05, 0.5, 3]),
    distance=st.sampled_from(DISTANCES),
    symmetric=st.booleans(),
    grouped=st.booleans(),
)
def test_values_and_gradients_match_the_formula(
    rows, width, temperature, distance, symmetric, grouped
):
    groups = [f"orbit {row // 3}" for row in range(rows)] if grouped else None
    naive.assert_matches(
        lambda a, b: InfoNCE(temperature, distance, symmetric)(a, b, groups),
        lambda a, b: naive.infonce(a, b, temperature, distance, symmetric, groups),
        *naive.normal(2, rows, width, seed=rows, dtype=torch.float32),
        tolerance=2e-4,
    )


@pytest.mark.parametrize(
    ("views", "temperature", "distance"),
    [
        (1000 + 0.01 * naive.normal(2, 30, 3).float(), 0.01, "euclidean"),
        (naive.normal(8, 3).float() * torch.tensor([1, -1])[:, None, None], 0.005, "cosine"),
        (100 * naive.normal(2, 8, 3).float(), 0.005, "euclidean"),
    ],
    ids=["close points far from the origin", "opposite positives", "huge logits"],
)
def test_hard_cases_agree_with_double_precision(views, temperature, distance):
    naive.assert_matches(
        InfoNCE(temperature, distance),
        lambda a, b: naive.infonce(a, b, temperature, distance),
        *views,
        tolerance=1e-3,
    )


@pytest.mark.parametrize("distance", DISTANCES)
def test_equal_views_and_a_zero_row_give_ordinary_gradients(distance):
    z = torch.tensor([[0.0, 0], [1, 0], [0, 1]], requires_grad=True)
    InfoNCE(0.5, distance)(z, z).backward()
    assert 0 < z.grad.abs().max() < 10


@pytest.mark.parametrize("distance", DISTANCES)
def test_collapsed_embeddings_score_chance_and_a_nan_shows(distance):
    z = torch.ones(40, 3)
    assert InfoNCE(0.5, distance)(z, z).item() == pytest.approx(math.log(40))
    for bad in (math.nan, math.inf):
        assert not InfoNCE(0.5, distance)(z, z.index_fill(0, torch.tensor(7), bad)).isfinite()


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match="temperature"):
        InfoNCE(0)
    with pytest.raises(InputError, match="manhattan"):
        InfoNCE(distance="manhattan")
    with pytest.raises(InputError, match="2 groups for 3 rows"):
        InfoNCE()(torch.ones(3, 2), torch.ones(3, 2), [1, 2])
