"""Readings as they were logged, whose steps may repeat, go back or count something else."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from phasescope.core import limits
from phasescope.core.arrays import Floats
from phasescope.core.curve_names import is_ours, training_loss
from phasescope.core.history import Curve, History
from phasescope.readers import names
from phasescope.readers.files import listing

# A table's column of epochs travels as a curve of this name, until `open_source` has used it.
EPOCH_OF_ROWS = "_epoch"
# Results that arrive late lag a little behind training. Another clock is off by a factor.
_FACTOR = 2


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


def steps_when_written(main: Readings, places: Floats) -> Floats:
    """The step that training had last logged at each place, or NaN before its first reading."""
    return np.r_[np.nan, main.steps][np.searchsorted(main.places, places, side="right")]


def runs_on_another_clock(main: Readings, side: Readings) -> bool:
    """Whether readings that were written among those of training count something else."""
    in_order = np.mean(np.diff(main.steps) >= 0) > 0.75 if len(main.steps) > 1 else False
    written = steps_when_written(main, side.places)
    written = written[~np.isnan(written)]
    if not in_order or not len(written):
        return False
    # Readings that were all appended at the end, each with its step, say nothing by their place.
    if len(np.unique(written)) == 1 and len(np.unique(side.steps)) > 1:
        return False
    last = side.steps.max()
    return bool(_FACTOR * last < written.max() or last > _FACTOR * main.steps.max())


def on_one_clock(logged: Logged) -> tuple[dict[str, Readings], list[str]]:
    """Put every curve on the clock of the main one. Returns a note too."""
    main, moved = logged[main_curve(logged)], {}
    for name, readings in logged.items():
        if runs_on_another_clock(main, readings):
            written = steps_when_written(main, readings.places)
            moved[name] = readings._replace(steps=np.nan_to_num(written, nan=main.steps[0]))
    return {**logged, **moved}, moved_note(list(moved))


def moved_note(curves: list[str]) -> list[str]:
    if not curves:
        return []
    return [
        f"In {listing(curves)}: the steps are not those of training, so each reading is put at "
        "the training step that was logged last before it."
    ]


def epoch_curve(history: History) -> Curve | None:
    """The epoch at each step, if it was logged and never goes back."""
    name = names.find(history.scalars, names.EPOCH)
    if name is None or history.unit != "step":
        return None
    steps, epochs = history.scalars[name]
    known = np.isfinite(epochs)
    if known.sum() < 2 or (np.diff(epochs[known]) < 0).any():
        return None
    return Curve(steps[known], epochs[known])


def epoch_ends(history: History) -> tuple[float, ...]:
    """Hugging Face logs the epoch with its fraction, and most others as a whole number."""
    if (curve := epoch_curve(history)) is None:
        return ()
    steps, epochs = curve
    if (epochs == np.round(epochs)).all():
        ends = steps[:-1][np.diff(epochs) > 0]
    elif epochs[-1] - epochs[0] <= limits.MAX_SNAPSHOTS:
        whole = np.arange(np.ceil(epochs[0]), np.floor(epochs[-1]) + 1)
        ends = np.round(np.interp(whole, epochs, steps))
    else:
        return ()
    return tuple(np.unique(ends[ends > 0]).tolist())
