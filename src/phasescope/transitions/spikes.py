"""Clear spikes: jumps far beyond even heavy-tailed noise, after which the run comes back."""

from typing import NamedTuple

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.transitions.findings import SIGNIFICANT, Spike
from phasescope.transitions.noise import WINDOW, running_median
from phasescope.transitions.templates import LASTING_SHARE, SLOWEST_DECAY

# Student's t with 4 degrees of freedom, the usual model of heavy tails, exceeds x times its median
# size with a chance of about 20/x⁴.
TAIL = 20.0


class Excursion(NamedTuple):
    """A spike, by the numbers of its readings."""

    start: int
    peak: int
    end: int
    recovered: bool
    evidence: float

    def described(self, steps: Floats, size: float) -> Spike:
        """The spike in the run's own steps."""
        at, start, end = steps[[self.peak, self.start, self.end]].tolist()
        return Spike(at, start, end, float(size), self.evidence)


def find_excursions(steps: Floats, points: Floats, floor: Floats) -> list[Excursion]:
    """The clear spikes of T×k points, in time order."""
    moves = np.linalg.norm(np.diff(points, axis=0), axis=1)
    usual = np.maximum(running_median(moves, WINDOW), floor[1:])
    # Where the noise changes, a jump must stand out from the louder side. The side after it is
    # tried near and far, as the near one holds the recovery.
    offsets = np.array([[-1], [1], [3]]) * (WINDOW // 2)
    before, near, far = usual.take(np.arange(len(moves)) + offsets, mode="clip")
    usual = np.maximum(before, np.minimum(near, far))
    evidence = np.log10(np.maximum(moves / usual, 1) ** 4 / (TAIL * len(moves)))
    found: list[Excursion] = []
    for start in np.flatnonzero(evidence >= SIGNIFICANT).tolist():
        if start < 2 or (found and start < found[-1].end):
            continue
        if ends := _recovery(points, start, usual[start]):
            found.append(Excursion(start, *ends, float(evidence[start : ends[0]].max())))
    return found


def _recovery(points: Floats, start: int, usual: float) -> tuple[int, int, bool] | None:
    """The peak, end and full recovery of a jump after `start`, if half of it is soon undone."""
    reach = max(int(LASTING_SHARE * len(points)), SLOWEST_DECAY)
    level = np.median(points[start - 2 : start + 1], axis=0)
    offsets = points[start + 1 : start + 1 + 3 * reach] - level
    jump = points[start + 1] - points[start]
    heights = offsets @ jump / np.linalg.norm(jump)
    highest = np.maximum.accumulate(heights)
    near = np.linalg.norm(offsets, axis=1) < highest / 2
    if heights[0] < np.linalg.norm(jump) / 2 or not near[: reach + 1].any():
        return None
    half = int(near.argmax())
    back = np.flatnonzero(heights[half:] <= max(highest[half] / 10, usual))
    end = half + back[0] if back.size else len(heights) - 1
    return start + 1 + int(heights[:half].argmax()), start + 1 + int(end), bool(back.size)
