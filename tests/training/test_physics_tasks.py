from itertools import islice

import numpy as np
import pandas as pd
import pytest
import torch

from phasescope.training import Shard
from phasescope.training.config import load_config
from phasescope.training.data import pendulum
from phasescope.training.kinds import build_task
from phasescope.training.methods.contrastive import linear_residual
from phasescope.training.tasks.trajectories import TrajectoryTask


def labelled_task(**changes):
    """A task whose states are (trajectory, share of its duration), at uneven times."""
    rng = np.random.default_rng(0)
    tables = []
    for index in range(20):
        shares = np.sort(np.r_[0, 1, rng.uniform(size=rng.integers(30)) ** 2])
        tables.append(pd.DataFrame({"time": shares * (index + 1), "a": index, "b": shares}))
    config = load_config("trajectories", {"data.columns": ["a", "b"], **changes})
    return TrajectoryTask(config, tables)


def states_of(task, inputs):
    return np.sinh(inputs.numpy()) * task.features.scales + task.features.centres


@pytest.mark.parametrize("alpha", [0.1, 1.0])
def test_positives_share_a_trajectory_and_lie_within_alpha_in_time(alpha):
    task = labelled_task(alpha=alpha)
    batches = list(islice(task.batches(0, Shard()), 10))
    first, second = (states_of(task, torch.cat([b.views[v] for b in batches])) for v in (0, 1))
    np.testing.assert_allclose(first[:, 0], second[:, 0], atol=1e-4)
    assert 0.9 * alpha < np.abs(first[:, 1] - second[:, 1]).max() < alpha + 1e-4
    trained, probed = (
        set(first[:, 0].round()),
        set(states_of(task, task.probe_inputs)[:, 0].round()),
    )
    assert (len(trained), len(probed), len(trained | probed)) == (16, 4, 20)


def test_a_batch_depends_only_on_its_step_and_is_shared_among_processes():
    task = labelled_task()
    whole = next(islice(task.batches(0, Shard()), 3, None))
    halves = [next(task.batches(3, Shard(rank, 2))) for rank in (0, 1)]
    assert torch.equal(torch.cat([half.views[1] for half in halves]), whole.views[1])
    assert torch.equal(torch.cat([half.labels for half in halves]), whole.labels)


def test_the_straightening_term_and_its_gradient_are_those_of_least_squares():
    generator = torch.Generator().manual_seed(0)
    z = torch.randn(50, 3, generator=generator, dtype=torch.float64, requires_grad=True)
    targets = z.detach()[:, :2] + torch.randn(50, 2, generator=generator, dtype=torch.float64)
    design = torch.cat([z, torch.ones(50, 1)], dim=1)
    plain = (design @ torch.linalg.pinv(design) @ targets - targets).square().sum(dim=1).mean()
    fast = linear_residual(z, targets)
    assert fast.item() == pytest.approx(plain.item(), rel=1e-4)
    gradients = [torch.autograd.grad(loss, z)[0] for loss in (fast, plain)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=0)
    assert linear_residual(torch.zeros(50, 3), targets.float()).isfinite()


def test_pendulum_windows_grow_with_alpha_and_the_probe_is_quiet():
    task = build_task(
        load_config("pendulum", {"data.trajectories": 40, "data.probe_trajectories": 16})
    )
    short, long = task.states(0.001), task.states(0.1)
    assert short.shape == (40, 16, 4)
    assert np.ptp(short[..., 1], axis=1).mean() < np.ptp(long[..., 1], axis=1).mean() / 50
    assert np.ptp(pendulum.energy(long), axis=1).max() < 1e-4
    energies = pendulum.energy(task.probe_inputs.numpy())
    np.testing.assert_allclose(energies, task.probe.latents["E"], atol=1e-4)
    assert energies.max() < pendulum.LOW_ENERGY
