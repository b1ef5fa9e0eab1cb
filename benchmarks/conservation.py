"""Whether the verdict on conservation is true, over real trainings on systems whose truth is known.

    python benchmarks/conservation.py [--seeds 2]

A run trains on windows. The truth is its output's conserved share over long stretches of the same
motion, which it never saw.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import torch

import phasescope as ps
from phasescope.training import load_encoder
from phasescope.training.conservation import CONSERVED, Conservation
from phasescope.training.data.kepler import Orbits, window_phases
from phasescope.training.data.persistence import conserved_share
from phasescope.training.tasks.trajectories import TrajectoryTask

TRAJECTORIES, STATES, WINDOWS, LONG = 120, 16, (0.05, 0.2, 0.5, 1.0), 20


def phases(cycles, rng):
    shares = rng.random((TRAJECTORIES, 1)) + cycles * np.sort(rng.random((TRAJECTORIES, STATES)))
    return 2 * np.pi * shares


def circle(angles):
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def oscillators(cycles, rng):
    """The amplitude is conserved."""
    return rng.uniform(0.5, 2, (TRAJECTORIES, 1, 1)) * circle(phases(cycles, rng))


def one_amplitude(cycles, rng):
    """Nothing tells the trajectories apart but their phase."""
    return circle(phases(cycles, rng))


def fast_and_slow(cycles, rng):
    """Nothing is conserved, but half of the state is ten times as slow as the rest."""
    return np.concatenate([circle(phases(each, rng)) for each in (cycles, cycles / 10)], axis=-1)


def kepler(cycles, rng):
    orbits = Orbits.sample(TRAJECTORIES, rng)
    return orbits.states(window_phases(TRAJECTORIES, STATES, min(cycles, 1), rng))


def judge(system, cycles, seed):
    rng = np.random.default_rng(seed)
    config = ps.load_config("trajectories", {"epochs": 15, "seed": seed, "model.output": 1})
    task = TrajectoryTask(config, system(cycles, rng))
    with tempfile.TemporaryDirectory() as folder:
        run = ps.train(config.updated({"record.every": 15}), Path(folder), task=task)
        names = ("conserved_share", "state_persistence", "linear_persistence")
        found, encoder = Conservation.of(*map(run.scalars.get, names)), load_encoder(run)
    states = system(LONG, rng).reshape(TRAJECTORIES * STATES, -1)
    with torch.no_grad():
        z = encoder(torch.from_numpy(task.features(states))).numpy()
    return found, conserved_share(z, np.repeat(np.arange(TRAJECTORIES), STATES))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    seeds, tally = range(parser.parse_args().seeds), Counter()
    for system in (oscillators, one_amplitude, fast_and_slow, kepler):
        for cycles in WINDOWS:
            for seed in seeds:
                found, truth = judge(system, cycles, seed)
                tally[found.judgement, truth >= CONSERVED, found.share >= CONSERVED] += 1
                print(system.__name__, cycles, f"{found.judgement}; truth {truth:.2f};", found)
    for (judgement, truly, seemingly), count in sorted(tally.items()):
        print(f"{judgement}: {count} runs; conserved in truth: {truly}; a high share: {seemingly}")
