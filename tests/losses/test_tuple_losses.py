import numpy as np
import pytest
import torch

from phasescope.losses.tuple_losses import all_tuples_loss, listed_losses
from phasescope.risk import TupleLoss
from tests.risk import reference

LABELS = np.array([0, 1, 0, 2, 1, 0, 2, 3])


@pytest.mark.parametrize("k", [1, 3, 6])
@pytest.mark.parametrize(
    "loss",
    [
        TupleLoss("logistic", 0.3),
        TupleLoss("logistic", soft_clip=1),
        TupleLoss("hinge", soft_clip=2),
    ],
)
def test_all_tuples_equal_autograd_over_the_list(k, loss):
    z = torch.tensor(np.random.default_rng(k).normal(size=(8, 3)), requires_grad=True)
    tuples = torch.tensor(list(reference.all_tuples(LABELS, k)))
    losses = listed_losses(z[tuples], loss)
    slow = torch.stack([losses[tuples[:, 0] == a].mean() for a in tuples[:, 0].unique()]).mean()
    fast = all_tuples_loss(z, LABELS, k, loss)
    assert slow.item() == pytest.approx(
        reference.enumerated_risk(z.detach().numpy(), LABELS, k, loss)
    )
    torch.testing.assert_close(fast, slow, atol=1e-8, rtol=0)
    gradients = (torch.autograd.grad(3 * value, z)[0] for value in (fast, slow))
    torch.testing.assert_close(*gradients, atol=1e-7, rtol=0)


def test_half_precision_and_named_classes():
    z = torch.tensor(reference.GOLDEN_Z, dtype=torch.bfloat16, requires_grad=True)
    loss = all_tuples_loss(z, list("aaabbcc"), 2, TupleLoss("logistic", 1.0))
    loss.backward()
    assert loss.item() == pytest.approx(0.850134935)
    assert z.grad[0].tolist() == pytest.approx([-0.09496, -0.0167], rel=0.01)


def test_a_batch_with_no_tuple_is_a_zero_that_backpropagates():
    z = torch.ones(4, 2, requires_grad=True)
    with pytest.warns(UserWarning, match="teaches nothing"):
        all_tuples_loss(z, [0, 1, 2, 3], 5, TupleLoss("logistic", 1.0)).backward()
    assert not z.grad.any()


def test_divergence_shows_in_the_loss():
    z = torch.tensor([[1.0], [torch.inf], [0.0]])
    assert all_tuples_loss(z, [0, 0, 1], 1, TupleLoss("logistic", 1.0)).isnan()
