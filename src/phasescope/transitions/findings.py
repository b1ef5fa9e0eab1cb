"""What the detector returns. Every time is in the source's own steps."""

from dataclasses import KW_ONLY, asdict, dataclass, field
from enum import StrEnum
from typing import Any, Generic, TypeVar

from phasescope.core.arrays import Floats, Ints

SIGNIFICANT = 2.0  # The evidence that a finding needs.
CLEAR = 3.0  # The evidence for a headline, a very small change, or one in a run that is going on.
MIN_READINGS = 12  # Fewer cannot tell a step from a trend and its noise.
FEWEST_ROWS = 3  # Fewer have no shape: any two pairs match once shifted, turned and scaled.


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
        evidence: Nominally, −log₁₀ of the chance that smooth drift with this run's noise shows so
            clear a step anywhere. It is at least 2. Real runs stray from the model of noise, so
            it ranks findings, and gives no odds.
        unfinished: Whether it was still under way at the last reading.
        at_rate_change: Whether the learning rate is known to have jumped then.
        direction: +1 where a curve rose, −1 where it fell, 0 for embeddings.
        at_epoch_boundary: Whether it happened as one epoch gave way to the next.
        periodic: Whether it is one of a curve's evenly spaced jumps, which suggest a schedule.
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
    _: KW_ONLY
    at_epoch_boundary: bool = False
    periodic: bool = False

    def to_json(self) -> dict[str, Any]:
        """The fields as plain values, with the interval as {low, high}."""
        low, high = self.interval
        return asdict(self) | {"interval": {"low": low, "high": high}}


@dataclass(frozen=True)
class Spike:
    """An excursion that returned.

    Attributes:
        at: The reading at which it was furthest from the trend.
        start: The last reading before it.
        end: The first reading by which it had recovered, or the run's last if it had not.
        size: For a curve its signed height, in the curve's own units; for embeddings the squared
            distance from the shape around it.
        evidence: As for a transition.
    """

    at: float
    start: float
    end: float
    size: float
    evidence: float

    def to_json(self) -> dict[str, float]:
        """The fields as plain values."""
        return asdict(self)


def overlap(first: Transition | Spike, second: Transition | Spike) -> bool:
    """Whether two findings share some of their time."""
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
        spikes: Clear excursions that returned, in time order.
        searched: The first and last step between which a change could have been seen. None if
            there were too few snapshots.
        opening_end: The step at which the fall from the first weights was past its fastest, or
            the first step if the snapshots are too sparse to show that. None for a log.
    """

    transitions: list[Transition]
    phases: list[Phase]
    state: State
    change: Floats
    _: KW_ONLY
    spikes: list[Spike] = field(default_factory=list)
    searched: tuple[float, float] | None = None
    opening_end: float | None = None


def phases_between(first: float, last: float, transitions: list[Transition]) -> list[Phase]:
    """The stretches of a run before, between and after its transitions."""
    starts = [float(first), *(t.end for t in transitions if not t.unfinished)]
    ends = [*(t.start for t in transitions), float(last)]
    return [Phase(start, end) for start, end in zip(starts, ends, strict=False)]


@dataclass(frozen=True)
class CurveSearch:
    """All that the detector found in one curve.

    Attributes:
        steps: Its sudden, lasting changes, in time order.
        spikes: Its clear excursions that returned, in time order.
        searched: The first and last step between which a change could have been seen. None if
            there were too few readings.
    """

    steps: list[Transition]
    spikes: list[Spike]
    searched: tuple[float, float] | None


Finding = TypeVar("Finding", Transition, Spike)


@dataclass(frozen=True)
class Happening(Generic[Finding]):
    """One step or spike of a log, as each curve that has it shows it, the clearest first."""

    curves: dict[str, Finding]

    @property
    def clearest(self) -> Finding:
        """The finding with the most evidence."""
        return next(iter(self.curves.values()))


@dataclass(frozen=True)
class LogSearch:
    """All that the detector found in the curves of one log.

    Attributes:
        steps: The sudden, lasting changes, in time order.
        spikes: The clear excursions that returned, in time order.
        detection: The same by their clearest curves, with the phases and the stretch searched.
    """

    steps: list[Happening[Transition]]
    spikes: list[Happening[Spike]]
    detection: Detection


@dataclass(frozen=True, eq=False)
class LocalTransition:
    """A transition in a part of the probe.

    Attributes:
        transition: Its `size` is the mean squared move of the rows, as a share of the mean squared
            distance of all rows from the cloud's centre.
        rows: The rows that changed, as positions in the clouds, those that moved furthest first.
        parts: The codes of the given parts that changed, the clearest first. Empty without parts.
    """

    transition: Transition
    rows: Ints
    parts: tuple[int, ...] = ()
