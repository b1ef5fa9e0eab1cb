"""Batches from simulated trajectories, each of which is seen through one fixed window."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from itertools import count

import numpy as np
import torch

from phasescope.core.arrays import Floats
from phasescope.core.probe import Probe
from phasescope.training.config import Config
from phasescope.training.config.sections import KeplerData, PendulumData, WindowedData
from phasescope.training.data import pendulum
from phasescope.training.data.kepler import Orbits, window_phases
from phasescope.training.interfaces import Batch, Shard, Task, generator


class WindowTask(Task):
    """An epoch visits each trajectory once, and draws two of its states independently.

    Attributes:
        forced_alpha: While this is set, batches have this α and not the schedule's.
    """

    forced_alpha: float | None = None

    def __init__(self, config: Config, data: WindowedData, trajectories: int) -> None:
        self.data_seed = config.seed if data.seed is None else data.seed
        self._seed, self._alpha_at = config.seed, data.alpha_at
        self._batch_size = min(config.batch_size, trajectories)
        self.steps_per_epoch = trajectories // self._batch_size

    @abstractmethod
    def states(self, alpha: float) -> Floats:
        """trajectories×states×features, from windows of length α."""

    def batches(self, start: int, shard: Shard) -> Iterator[Batch]:
        rows = shard.rows(self._batch_size)
        states = lru_cache(1)(lambda alpha: self.states(alpha).astype(np.float32))
        pairs = lru_cache(1)(lambda alpha, epoch: self._pairs(states(alpha), epoch))
        for step in count(start):
            epoch, index = divmod(step, self.steps_per_epoch)
            first, second = pairs(self.alpha_of(step), epoch)[index, :, rows]
            yield Batch((torch.from_numpy(first), torch.from_numpy(second)))

    def alpha_of(self, batch: int) -> float:
        """The α of the batch with this number, were it drawn now."""
        return self.forced_alpha or self._alpha_at(batch // self.steps_per_epoch)

    def _pairs(self, states: Floats, epoch: int) -> Floats:
        """steps×2×batch×features: a whole epoch is drawn at once."""
        trajectories, per_trajectory, features = states.shape
        rng = generator(self._seed, "batches", epoch)
        order = rng.permutation(trajectories)[: self.steps_per_epoch * self._batch_size]
        order = order.reshape(self.steps_per_epoch, 1, -1)
        times = rng.integers(per_trajectory, size=(self.steps_per_epoch, 2, self._batch_size))
        return states.reshape(-1, features).take(order * per_trajectory + times, axis=0)


# The paper declares the bowl once the R² of L passes this.
BOWL_R2 = 0.8

_TRACED_ORBIT = Orbits(np.array([-0.375]), np.array([0.55]), np.array([np.pi]))
_ORBIT_POINTS = 48


class KeplerTask(WindowTask):
    """Two states of one orbit are a positive pair."""

    def __init__(self, config: Config, data: KeplerData) -> None:
        super().__init__(config, data, data.orbits)
        self._data = data
        self.input_shape = (4,)
        self.probe, states = whole_orbits(data.probe_orbits, generator(self.data_seed, "probe"))
        self.probe_inputs = torch.from_numpy(states).float()

    def states(self, alpha: float) -> Floats:
        # The same draws for every α: a schedule stretches the windows and changes nothing else.
        rng = generator(self.data_seed, "data")
        orbits = Orbits.sample(self._data.orbits, rng)
        return orbits.states(window_phases(self._data.orbits, self._data.states, alpha, rng))


def whole_orbits(count: int, rng: np.random.Generator) -> tuple[Probe, Floats]:
    """A probe and its states: two from anywhere on each of `count` orbits, then one traced."""
    orbits = Orbits.sample(count, rng)
    pairs = orbits.states(window_phases(count, 2, 1.0, rng))
    trace = _TRACED_ORBIT.states_at(np.linspace(0, 2 * np.pi, _ORBIT_POINTS)[None])
    groups = np.repeat(np.arange(count + 1), [2] * count + [_ORBIT_POINTS])
    probe = Probe(
        groups=groups,
        latents={
            "H": np.append(orbits.energy, _TRACED_ORBIT.energy)[groups],
            "L": np.append(orbits.momentum, _TRACED_ORBIT.momentum)[groups],
            "phi0": np.append(orbits.orientation, _TRACED_ORBIT.orientation)[groups],
        },
        angles=("phi0",),
        meanings={
            "H": "energy",
            "L": "angular momentum",
            "phi0": "orientation",
            "groups": "whole orbits",
            "outline": "orbit",
        },
        extras={"order_parameter": ["L", BOWL_R2], "phase_names": ["twisted disk", "bowl"]},
        outline=np.flatnonzero(groups == count),
    )
    return probe, np.concatenate([pairs.reshape(-1, 4), trace[0]])


# The paper declares the linear phase once the R² of E₋ passes this.
LINEAR_R2 = 0.6

_TRACED_SWING = np.array([[0.35, 0.0, -0.75, 0.0]])  # Mostly the fast mode.
_SWING_POINTS = 96


class PendulumTask(WindowTask):
    """Two states of one double pendulum are a positive pair."""

    def __init__(self, config: Config, data: PendulumData) -> None:
        super().__init__(config, data, data.trajectories)
        self._data = data
        self.input_shape = (4,)
        rng = generator(self.data_seed, "probe")
        self.probe, states = quiet_pendulums(data.probe_trajectories, rng)
        self.probe_inputs = torch.from_numpy(states).float()

    def states(self, alpha: float) -> Floats:
        rng = generator(self.data_seed, "data")
        starts = pendulum.draw_starts(self._data.trajectories, rng)
        return pendulum.windows(starts, self._data.states, alpha, rng)


def quiet_pendulums(count: int, rng: np.random.Generator) -> tuple[Probe, Floats]:
    """A probe and its states: two from each of `count` low-energy pendulums, then one traced.

    Only at low energy are there mode energies, and so phases, to look at.
    """
    starts = np.empty((0, 4))
    while len(starts) < count:
        drawn = pendulum.draw_starts(count, rng)
        starts = np.vstack([starts, drawn[pendulum.energy(drawn) < pendulum.LOW_ENERGY]])[:count]
    pairs = pendulum.windows(starts, 2, 1.0, rng)
    trace = pendulum.simulate(_TRACED_SWING, pendulum.SLOW_PERIOD, np.linspace(0, 1, _SWING_POINTS))
    groups = np.repeat(np.arange(count + 1), [2] * count + [_SWING_POINTS])
    start_of_row = np.vstack([starts, _TRACED_SWING])[groups]
    slow, fast = pendulum.mode_energies(start_of_row)
    probe = Probe(
        groups=groups,
        latents={"E": pendulum.energy(start_of_row), "E+": slow, "E-": fast},
        meanings={"E": "energy", "E+": "slow mode's energy", "E-": "fast mode's energy"},
        extras={
            "order_parameter": ["E-", LINEAR_R2],
            "phase_names": ["without the fast mode's energy", "with the fast mode's energy"],
        },
        outline=np.flatnonzero(groups == count),
    )
    return probe, np.concatenate([pairs.reshape(-1, 4), trace[0]])
