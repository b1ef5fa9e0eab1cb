"""Readings as they were logged: in order of writing, with steps that may repeat or go back."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.curve_names import is_ours, training_loss
from phasescope.readers.logs.epochs import EPOCH_OF_ROWS


class Readings(NamedTuple):
    """`places` orders the readings of all curves of a log: row numbers, or times of day."""

    places: Floats
    steps: Floats
    values: Floats

    def take(self, rows: Any) -> Self:
        return type(self)(self.places[rows], self.steps[rows], self.values[rows])


Logged = Mapping[str, Readings]


def users_own(curves: list[str]) -> list[str]:
    """The curves that phasescope's callbacks did not log, or all if there are no others."""
    return [name for name in curves if not is_ours(name)] or curves


def main_curve(logged: Logged) -> str:
    """The curve that follows training most closely, and so tells best what the clock did."""
    curves = users_own([name for name in logged if name != EPOCH_OF_ROWS])
    loss = training_loss(curves)
    return max(curves, key=lambda name: (len(np.unique(logged[name].steps)), name == loss))
