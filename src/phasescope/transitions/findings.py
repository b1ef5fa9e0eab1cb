"""What the detector returns. Every time is in the source's own steps."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from phasescope.arrays import Floats


@dataclass(frozen=True)
class Transition:
    """A lasting change, much faster than the drift on both sides of it.

    Attributes:
        at: When the change was half done.
        start: The last reading before it was a tenth done.
        end: The first reading after it was nine tenths done.
        size: How large it was, never negative: for embeddings the squared distance between the
            shapes before and after, as in the phase map; for a curve, in the curve's own units.
        interval: A 95% interval for `at`.
        evidence: −log₁₀ of the chance that smooth drift with this run's noise shows so clear a
            step anywhere. 2 stands for one run in a hundred.
        unfinished: Whether it was still under way at the last reading.
        at_rate_change: Whether the learning rate is known to have jumped then.
        direction: +1 where a curve rose, −1 where it fell, 0 for embeddings.
    """

    at: float
    start: float
    end: float
    size: float
    interval: tuple[float, float]
    evidence: float
    unfinished: bool = False
    at_rate_change: bool = False
    direction: int = 0

    def to_json(self) -> dict[str, Any]:
        """The fields as plain values, with the interval as {low, high}."""
        low, high = self.interval
        return asdict(self) | {"interval": {"low": low, "high": high}}


def overlap(first: Transition, second: Transition) -> bool:
    """Whether two transitions share some of their time."""
    return first.start < second.end and second.start < first.end


@dataclass(frozen=True)
class Phase:
    """A stretch over which the shape holds, or only drifts."""

    start: float
    end: float

    def to_json(self) -> dict[str, float]:
        """The fields as plain values."""
        return asdict(self)


class State(StrEnum):
    """What a run was doing at its last snapshot. Settled does not mean best."""

    SETTLED = "settled"
    DRIFTING = "still drifting"
    IN_TRANSITION = "in a transition"
    UNKNOWN = "cannot tell"


@dataclass(frozen=True, eq=False)
class Detection:
    """All that the detector found in one run.

    Attributes:
        transitions: In time order.
        phases: The stretches before, between and after them. None follows an unfinished one.
        state: What the run was doing at its end.
        change: For each snapshot, the squared distance between the mean shapes just before and
            just after it, less what jitter adds. Transitions are its peaks.
    """

    transitions: list[Transition]
    phases: list[Phase]
    state: State
    change: Floats
