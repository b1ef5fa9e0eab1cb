"""The softmax losses as their formulas read: one anchor at a time, in double precision."""

import math

import torch


def distance_between(a, b, distance):
    if distance == "cosine":
        return 1 - (a / a.norm()) @ (b / b.norm())
    return (a - b).norm()


def infonce(z1, z2, temperature, distance, symmetric=False, groups=None):
    if symmetric:
        both = [
            infonce(*pair, temperature, distance, groups=groups) for pair in [(z1, z2), (z2, z1)]
        ]
        return sum(both) / 2
    total = 0
    for i, anchor in enumerate(z1):
        rivals = [j for j in range(len(z2)) if j == i or groups is None or groups[j] != groups[i]]
        logits = [-distance_between(anchor, z2[j], distance) / temperature for j in rivals]
        total = total - torch.stack(logits).log_softmax(0)[rivals.index(i)]
    return total / len(z1)


def supcon(z, labels, temperature, alpha=1.0, draws=None, distance="cosine"):
    terms = []
    for i, anchor in enumerate(z):
        others = [j for j in range(len(z)) if j != i]
        gaps = torch.stack([distance_between(anchor, z[j], distance) for j in others])
        mates = [place for place, j in enumerate(others) if labels[j] == labels[i]]
        if not mates:
            continue
        expected = alpha * len(mates)
        count = math.floor(expected) + int(draws is not None and draws[i] < expected % 1)
        nearest = sorted(mates, key=lambda place: gaps[place].item())[:count]
        terms.append(-(-gaps / temperature).log_softmax(0)[nearest].sum() / expected)
    return torch.stack(terms).mean()


def value_and_gradients(loss, *inputs):
    leaves = [tensor.detach().clone().requires_grad_() for tensor in inputs]
    value = loss(*leaves)
    # A factor other than 1 shows whether the backward pass uses the gradient that it is given.
    gradients = torch.autograd.grad(3 * value, leaves, materialize_grads=True)
    return [tensor.double() for tensor in (value.detach(), *gradients)]


def assert_matches(fast, slow, *inputs, tolerance=1e-10):
    """`fast` on the inputs as they are gives the value and gradients of `slow` on doubles."""
    expected = value_and_gradients(slow, *(tensor.double() for tensor in inputs))
    for got, wanted in zip(value_and_gradients(fast, *inputs), expected, strict=True):
        allowed = tolerance * max(wanted.abs().max().item(), 1e-3)
        torch.testing.assert_close(got, wanted, rtol=0, atol=allowed)


def normal(*shape, seed=0, dtype=torch.float64):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed)).to(dtype)
