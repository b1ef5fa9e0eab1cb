import pytest
import torch

from phasescope.training.models.bounded import (
    BoundedNetwork,
    _clipped_by_products,
    clip_singular_values,
    shrink_rows,
)


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("shape", [(5, 9), (9, 5), (1, 4)])
@pytest.mark.parametrize("limit", [0.01, 2, 100])
def test_clipping_equals_the_svd(shape, limit):
    weight = random(*shape)
    left, values, right = torch.linalg.svd(weight.double(), full_matrices=False)
    clip_singular_values(weight, limit)
    torch.testing.assert_close(weight, (left * values.clamp(max=limit) @ right).float())


def test_shrinking_takes_one_amount_off_every_row():
    weight = torch.tensor([[3.0, 4], [0, 2], [0.5, 0], [0, 0]])
    shrink_rows(weight, 5)
    torch.testing.assert_close(weight, torch.tensor([[2.4, 3.2], [0, 1], [0, 0], [0, 0]]))


def test_no_input_gives_an_output_beyond_the_bound():
    network = BoundedNetwork([6, 8, 3], spectral=[2, 0.5], input_bound=3, row_sum=4)
    with torch.no_grad():
        for weight in network.parameters():
            weight.copy_(50 * random(*weight.shape))
    network.enforce_limits()
    for weight, limit in zip(network.parameters(), [2, 0.5], strict=True):
        assert torch.linalg.matrix_norm(weight.double(), 2) <= limit
        assert weight.double().norm(dim=1).sum() <= 4
    assert 0 < network(1e6 * random(200, 6)).norm(dim=1).max() <= 3
    assert not network(torch.zeros(1, 6)).any()


@pytest.mark.parametrize("excess", [0, 1e-9, 1e-6, 1e-3, 1, 30])
def test_clipping_by_products_equals_the_svd_however_near_the_limit(excess):
    left, _, right = torch.linalg.svd(random(6, 9).double(), full_matrices=False)
    values = torch.tensor([2 + excess, 2 + excess / 2, 2, 1.999999, 1e-8, 0], dtype=torch.float64)
    clipped = _clipped_by_products(left * values @ right, 2.0)
    torch.testing.assert_close(clipped, left * values.clamp(max=2) @ right, atol=1e-7, rtol=0)
