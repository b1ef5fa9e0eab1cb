"""What the network is fed: columns on one scale, with each angle as a point on a circle."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from phasescope.core.arrays import Floats
from phasescope.readers import names
from phasescope.training.config.sections import TrajectoryData
from phasescope.training.data.trajectories.collection import Trajectories

RADIANS, DEGREES = 2 * np.pi, 360.0
# A wrapped angle comes within this share of a turn of both ends of its range, and passes neither
# by more than rounding does.
_NEAR, _ROUNDING = 0.02, 1e-3
# A spread below this share of a column's size is rounding error, which must not be magnified.
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Features:
    """A fitted map from N×c states to the network's inputs.

    Attributes:
        columns: The names of the c columns, if the training data had any.
        turns: For each column, the size of a full turn if it is an angle, and otherwise 0.
        centres: The mean of each input: first the plain columns, then cosines, then sines.
        scales: Their standard deviations.
    """

    columns: tuple[str, ...] | None
    turns: tuple[float, ...]
    centres: tuple[float, ...] = ()
    scales: tuple[float, ...] = ()

    @classmethod
    def fit(cls, found: Trajectories, settings: TrajectoryData) -> Self:
        """Take the angles from the settings, or else find those that wrap around."""
        turns = np.zeros(found.states.shape[1])
        if settings.angles is None:
            turns[:] = [_turn(found, column) for column in range(len(turns))]
        turns[found.positions(settings.angles or ())] = RADIANS
        turns[found.positions(settings.degrees)] = DEGREES
        unscaled = cls(found.columns, tuple(turns.tolist()))
        values = unscaled._on_circles(found.states)
        centres, scales = values.mean(axis=0), values.std(axis=0)
        scales[scales <= _NEGLIGIBLE * np.abs(centres)] = 1
        return replace(unscaled, centres=tuple(centres.tolist()), scales=tuple(scales.tolist()))

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """The inverse of `to_json`."""
        return cls(**{name: values and tuple(values) for name, values in fields.items()})

    def to_json(self) -> dict[str, Any]:
        """The fields as plain values."""
        return asdict(self)

    def standardised(self, states: Floats) -> Floats:
        """Columns of mean 0 and variance 1 over the training data."""
        return (self._on_circles(states) - self.centres) / self.scales

    def __call__(self, states: Floats) -> NDArray[np.float32]:
        """The inputs. asinh leaves ordinary values be and draws in rare ones, such as the speed
        at a close approach."""
        return np.arcsinh(self.standardised(states)).astype(np.float32)

    def _on_circles(self, states: Floats) -> Floats:
        turns = np.array(self.turns)
        angles = states[:, turns > 0] * (RADIANS / turns[turns > 0])
        return np.hstack([states[:, turns == 0], np.cos(angles), np.sin(angles)])


def _turn(found: Trajectories, column: int) -> float:
    """The turn that a column wraps around at, or 0.

    It stays within one turn, from 0 or about 0, and leaps from one end to the other. Unless it is
    named as an angle, it must also fill that turn.
    """
    values = found.states[:, column]
    low, high = values.min(), values.max()
    leap = np.abs(np.diff(values)[np.diff(found.owners) == 0]).max()
    named = names.is_angle(found.column_names[column])
    for turn in (RADIANS, DEGREES):
        for start in (0, -turn / 2):
            gaps = np.array([low - start, start + turn - high]) / turn
            reaches = named or gaps.max() < _NEAR
            if gaps.min() > -_ROUNDING and reaches and leap > 0.75 * turn:
                return turn
    return 0.0
