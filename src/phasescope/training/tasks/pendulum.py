"""Double pendulums: two states of one trajectory are a positive pair."""

import numpy as np
import torch

from phasescope.core.arrays import Floats
from phasescope.core.probe import Probe
from phasescope.training.config import Config
from phasescope.training.config.physics import PendulumData
from phasescope.training.data import pendulum
from phasescope.training.parts import Task, generator
from phasescope.training.tasks.windows import WindowTask

# The paper declares the linear phase once the R² of E₋ passes this.
LINEAR_R2 = 0.6

_OUTLINED = np.array([[0.35, 0.0, -0.75, 0.0]])  # Mostly the fast mode.
_OUTLINE_POINTS = 96


class PendulumTask(WindowTask):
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
    trace = pendulum.simulate(_OUTLINED, pendulum.SLOW_PERIOD, np.linspace(0, 1, _OUTLINE_POINTS))
    groups = np.repeat(np.arange(count + 1), [2] * count + [_OUTLINE_POINTS])
    start_of_row = np.vstack([starts, _OUTLINED])[groups]
    slow, fast = pendulum.mode_energies(start_of_row)
    probe = Probe(
        groups=groups,
        latents={"E": pendulum.energy(start_of_row), "E+": slow, "E-": fast},
        meanings={"E": "energy", "E+": "slow mode's energy", "E-": "fast mode's energy"},
        order_parameter=("E-", LINEAR_R2),
        phase_names=("without the fast mode's energy", "with the fast mode's energy"),
        outline=np.flatnonzero(groups == count),
    )
    return probe, np.concatenate([pairs.reshape(-1, 4), trace[0]])


def build(config: Config) -> Task:
    assert isinstance(config.data, PendulumData)
    return PendulumTask(config, config.data)
