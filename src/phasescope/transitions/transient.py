"""The transient: the fall from the first weights, which is no transition however abrupt it is."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.transitions.findings import MIN_READINGS, Transition
from phasescope.transitions.templates import LASTING_SHARE, LONGEST_BURST

# A run that is recorded densely at first has its first gap of one optimiser step. Warm-up and
# momentum may hold the fall back for this many, and then it looks like a step.
FIRST_GAPS = 100

# The distance between the readings with two numbers.
Moved = Callable[[int, int], float]


class Transient(NamedTuple):
    """The start of a run. It lies within the run's first tenth.

    Attributes:
        steps: The time of each reading.
        first: The number of the first reading to search.
        fallen: Whether the fall is known to be past, even if these readings do not show it.
        last_stage: The number of the reading that ends the fall's last fast move. No change of
            shape before it is a transition, but a score that jumps then is worth telling.
    """

    steps: Floats
    first: int
    fallen: bool = False
    last_stage: int = 0

    @classmethod
    def find(cls, steps: Floats, moved: Moved) -> Self:
        """A dense start resolves the fall, so the search begins after its fastest move."""
        gaps = np.diff(steps)
        if not np.allclose(gaps[:3], gaps[0], atol=0) or gaps[-3:].max() < 3 * gaps[0]:
            return cls(steps, 0)
        latest = steps[0] + min(FIRST_GAPS * gaps[0], LASTING_SHARE * np.ptp(steps))
        ends = range(np.searchsorted(steps[: 1 - MIN_READINGS], latest, side="right"))

        def pace(end: int) -> float:
            """The gaps grow, and even a walk goes further in a longer one."""
            start = max(end - LONGEST_BURST, 0)
            return moved(start, end) ** 2 / max(steps[end] - steps[start], LONGEST_BURST * gaps[0])

        # A fall may come in stages, and which of them is the fastest is then a matter of chance.
        paces = np.array([pace(end) for end in ends])
        fast, rising = paces >= paces.max() / 2, np.diff(paces, prepend=-np.inf) > 0
        return cls(steps, int(paces.argmax()), last_stage=int(np.flatnonzero(fast & rising)[-1]))

    @classmethod
    def ending_at(cls, steps: Floats, end: float) -> Self:
        """One known from another view of the run. Its last readings may serve as a phase."""
        first = int(np.searchsorted(steps, end)) - LONGEST_BURST
        return cls(steps, max(min(first, len(steps) - MIN_READINGS), 0), fallen=True)

    @property
    def searched(self) -> tuple[float, float]:
        """The steps between which a change has a phase before it, and could not be a spike."""
        start, end = self.steps[[self.first + LONGEST_BURST, -1 - LONGEST_BURST]].tolist()
        return start, end

    def holds(self, change: Transition, moved: Moved) -> bool:
        """Whether a change is part of the transient, because no phase came before it."""
        wait = change.start - self.steps[0]
        if wait >= LASTING_SHARE * np.ptp(self.steps):
            return False
        moments = [(self.steps[0] + change.start) / 2, change.start, change.end]
        halfway, start, end = np.searchsorted(self.steps, moments).tolist()
        still_falling = moved(halfway, start) >= moved(start, end)
        # The run's first large move is its fall, unless it waits much longer than it takes.
        is_first = not self.fallen and moved(0, start) < moved(start, end) / 2
        return still_falling or (is_first and bool(wait <= 2 * (change.end - change.start)))
