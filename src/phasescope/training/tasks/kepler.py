"""Kepler orbits: two states of one orbit are a positive pair."""

import numpy as np
import torch

from phasescope.core.arrays import Floats
from phasescope.core.probe import Probe
from phasescope.training.config import Config
from phasescope.training.config.core import KeplerData
from phasescope.training.data.kepler import Orbits, window_phases
from phasescope.training.parts import Task, generator
from phasescope.training.tasks.windows import WindowTask

# The paper declares the bowl once the R² of L passes this.
BOWL_R2 = 0.8

_OUTLINED = Orbits(np.array([-0.375]), np.array([0.55]), np.array([np.pi]))
_OUTLINE_POINTS = 48


class KeplerTask(WindowTask):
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
    trace = _OUTLINED.states_at(np.linspace(0, 2 * np.pi, _OUTLINE_POINTS)[None])
    groups = np.repeat(np.arange(count + 1), [2] * count + [_OUTLINE_POINTS])
    probe = Probe(
        groups=groups,
        latents={
            "H": np.append(orbits.energy, _OUTLINED.energy)[groups],
            "L": np.append(orbits.momentum, _OUTLINED.momentum)[groups],
            "phi0": np.append(orbits.orientation, _OUTLINED.orientation)[groups],
        },
        angles=("phi0",),
        meanings={
            "H": "energy",
            "L": "angular momentum",
            "phi0": "orientation",
            "groups": "whole orbits",
            "outline": "orbit",
        },
        order_parameter=("L", BOWL_R2),
        phase_names=("twisted disk", "bowl"),
        outline=np.flatnonzero(groups == count),
    )
    return probe, np.concatenate([pairs.reshape(-1, 4), trace[0]])


def build(config: Config) -> Task:
    assert isinstance(config.data, KeplerData)
    return KeplerTask(config, config.data)
