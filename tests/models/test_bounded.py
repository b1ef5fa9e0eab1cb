import pytest
import torch

from phasescope.models.bounded import BoundedNetwork, clip_singular_values, shrink_rows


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
