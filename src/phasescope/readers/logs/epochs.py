"""Where epochs end, in a log whose clock is finer than they are."""

import numpy as np

from phasescope.core import limits
from phasescope.core.history import Curve, History
from phasescope.readers import names

# A table's column of epochs travels as a curve of this name, until `open_source` has used it.
EPOCH_OF_ROWS = "_epoch"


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
