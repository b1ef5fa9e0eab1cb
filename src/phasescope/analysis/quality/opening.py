"""The opening of a run from scratch, in which a loss of quality is no bad sign.

Random weights keep something of the inputs' own structure. Training often tears that down before
it builds its own, and does so as the learning rate comes to its peak.
"""

import numpy as np

from phasescope.analysis.quality.score import Basis, Score
from phasescope.core.curve_names import is_rate
from phasescope.core.history import Curve, History

WARM_UPS = 2  # Momentum carries the upheaval past the warm-up, so as long again is allowed.


def opening_end(history: History, basis: Basis, first: Score) -> float:
    """The step at which the opening ends, which may be still to come.

    It is −∞ for a model that began trained, and for a run that logs no warm-up of its rate.
    """
    rate = next((curve for name, curve in history.scalars.items() if is_rate(name)), None)
    if rate is None or basis.sign * (first.value - basis.halfway) <= 0:
        return -np.inf
    return _after_warm_up(rate, min(history.steps.min(initial=np.inf), rate.steps[0]))


def _after_warm_up(rate: Curve, origin: float) -> float:
    steps, values = (column[rate.values > 0] for column in rate)
    if not len(steps):
        return -np.inf
    peaks = steps[np.diff(np.maximum.accumulate(values), prepend=0) > 0]
    ends = origin + WARM_UPS * (peaks - origin)
    ends[0] = steps[:2][-1]  # It takes a second reading to see a rise.
    # A new peak that comes after the opening is over does not start it again.
    last = int(np.argmax(np.r_[peaks[1:] > ends[:-1], True]))
    return float(ends[last]) if last else -np.inf
