"""The opening: the fall from the first weights, which is no transition however abrupt it is."""

import numpy as np

from phasescope.arrays import Floats
from phasescope.transitions.findings import MIN_READINGS, Transition
from phasescope.transitions.templates import LASTING_SHARE, LONGEST_BURST

# A run that is recorded densely at first has its first gap of one optimiser step. Warm-up and
# momentum hold the fall back for some tens of those, and then it looks like a step.
FIRST_GAPS = 100


def first_searched(steps: Floats) -> int:
    """The number of the first reading to search: 0, unless the run has a dense start."""
    gaps = np.diff(steps)
    if not np.allclose(gaps[:3], gaps[0], atol=0) or gaps[-3:].max() < 3 * gaps[0]:
        return 0
    opening = min(FIRST_GAPS * gaps[0], LASTING_SHARE * np.ptp(steps))
    first = np.searchsorted(steps, steps[0] + opening) - LONGEST_BURST
    return int(np.clip(first, 0, len(steps) - MIN_READINGS))


def searched_stretch(steps: Floats) -> tuple[float, float]:
    """The steps between which a change has a phase before it, and could not be a spike."""
    return float(steps[LONGEST_BURST]), float(steps[-1 - LONGEST_BURST])


def is_opening(change: Transition, steps: Floats, points: Floats) -> bool:
    """Whether a change of T×k points is the opening fall, or only a jolt within it.

    Early in a run, it is a jolt if the last two thirds of the time before it saw twice its move.
    """
    if change.at < searched_stretch(steps)[0]:
        return True
    elapsed = change.start - steps[0]
    if elapsed >= LASTING_SHARE * np.ptp(steps):
        return False
    moments = [steps[0] + elapsed / 3, change.start, change.end]
    earlier, start, end = points[np.searchsorted(steps, moments)]
    return bool(np.linalg.norm(start - earlier) >= 2 * np.linalg.norm(end - start))
