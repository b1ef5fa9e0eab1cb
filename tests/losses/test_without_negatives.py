from itertools import permutations

import pytest
import torch
from pytorch_metric_learning.losses import VICRegLoss

from phasescope.core.errors import InputError
from phasescope.losses.without_negatives import BarlowTwins, NegativeCosine, VICReg
from tests.losses.naive import assert_matches, distance_between, normal, value_and_gradients


def naive_negative_cosine(predictions, targets):
    pairs = zip(predictions, targets.detach(), strict=True)
    return torch.stack([distance_between(p, t, "cosine") - 1 for p, t in pairs]).mean()


def naive_vicreg(z1, z2):
    width = z1.shape[1]
    loss = 25 * ((z1 - z2) ** 2).mean()
    for z in (z1, z2):
        loss += 12.5 * sum((1 - (column.var() + 1e-4).sqrt()).relu() for column in z.T) / width
        loss += sum(torch.cov(z.T)[i, j] ** 2 for i, j in permutations(range(width), 2)) / width
    return loss


def naive_barlow_twins(z1, z2):
    a, b = (torch.nn.functional.batch_norm(z, None, None, training=True).T for z in (z1, z2))
    diagonal = sum((1 - (a[i] * b[i]).mean()) ** 2 for i in range(len(a)))
    others = sum((a[i] * b[j]).mean() ** 2 for i, j in permutations(range(len(a)), 2))
    return diagonal + 0.005 * others


CASES = [
    (NegativeCosine(), naive_negative_cosine),
    (VICReg(), naive_vicreg),
    (BarlowTwins(), naive_barlow_twins),
]


@pytest.mark.parametrize(("loss", "reference"), CASES)
def test_value_and_gradients_follow_the_formula(loss, reference):
    assert_matches(loss, reference, *normal(2, 10, 4))


@pytest.mark.parametrize(("loss", "reference"), CASES)
def test_half_precision_far_from_the_origin(loss, reference):
    z1, z2 = (500 + 100 * normal(2, 40, 3)).half()
    with torch.autocast("cpu", dtype=torch.float16):
        value = loss(z1, z2)
    assert value.item() == pytest.approx(reference(z1.double(), z2.double()).item(), rel=1e-4)


@pytest.mark.parametrize("loss", [loss for loss, _ in CASES])
def test_collapsed_embeddings_give_finite_gradients(loss):
    assert all(
        result.isfinite().all() for result in value_and_gradients(loss, *torch.zeros(2, 5, 3))
    )


def test_vicreg_agrees_with_pytorch_metric_learning():
    assert_matches(VICReg(), lambda z1, z2: VICRegLoss()(z1, ref_emb=z2), *normal(2, 10, 4))


@pytest.mark.parametrize("loss", [VICReg(), BarlowTwins()])
def test_one_row_has_no_variance(loss):
    with pytest.raises(InputError, match="at least 2"):
        loss(*normal(2, 1, 3))
