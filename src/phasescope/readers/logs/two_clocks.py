"""Two clocks under one name, as when training counts iterations and validation counts epochs."""

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.readers.files import listing
from phasescope.readers.logs.readings import Logged, Readings, main_curve

# Results that arrive late lag a little behind training. Another clock is off by a factor.
_FACTOR = 2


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
