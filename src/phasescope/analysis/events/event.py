"""What all events on a run's timeline have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, StrEnum, auto
from typing import TYPE_CHECKING, Any, ClassVar, Self

from phasescope.core.arrays import Floats

if TYPE_CHECKING:
    from phasescope.analysis.measurements import Measurements
    from phasescope.core.difference import Difference


class Effect(StrEnum):
    """What an event did to the run's quality."""

    BETTER = "better"
    WORSE = "worse"
    UNKNOWN = "unknown"

    @classmethod
    def of(cls, change: "Difference | None", unmeasured: str = "unknown") -> Self:
        """The effect of a measured change, or what is presumed where there is none."""
        return cls(unmeasured if change is None else change.effect)


class Damage(IntEnum):
    """What an event means for the weights that follow it."""

    NONE = 0
    PRESUMED = 1  # They are advised only if they prove better than all earlier ones.
    CERTAIN = 2  # They are never advised.


class Pace(Enum):
    """How often a live run is searched for a kind of event, which depends on what that costs."""

    AT_ONCE = auto()
    OFTEN = auto()
    SELDOM = auto()
    AT_THE_END = auto()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Event(ABC):
    """One happening in a run. Times are in the run's own steps.

    Attributes:
        kind: "transition", "local", "step", "gradual", "collapse", "diverged" or "spike".
        at: When it happened; for a change that took a while, when it was half done.
        start: The last reading before it.
        end: The first reading after it.
        words: What happened, in sentences that stand alone.
        effect: Whether the run's quality was better or worse after it, where that is known.
        headline: The headline of a run that it has damaged, or "".
        mention: A phrase for it within a headline, such as "a phase transition at epoch 130".
        certainty: A sentence on how sure it is, or "" where it was simply observed.
        curves: The curves that show it, the most telling first.
        logged: Whether it was found in logged curves, which all layers of a run share.
        layer: Otherwise the layer that shows it, in a run with named layers.
        cause: "rate change", "epoch boundary" or "regular interval", any of which makes it no news.
        damage: What it means for the weights after `start`.
        weight: How much it matters beside other events of its kind.
        settled: If its aftermath goes on past `end`, the time at which that is over.
        also: Other findings of the same happening, in other curves, parts or layers.
    """

    kind: ClassVar[str]
    pace: ClassVar[Pace] = Pace.SELDOM

    at: float
    start: float
    end: float
    words: str
    effect: Effect = Effect.UNKNOWN
    headline: str = ""
    mention: str = ""
    certainty: str = ""
    curves: tuple[str, ...] = ()
    logged: bool = False
    layer: str = ""
    cause: str = ""
    damage: Damage = Damage.NONE
    weight: float = 0.0
    settled: float = -math.inf
    also: tuple["Event", ...] = ()

    @classmethod
    @abstractmethod
    def find(cls, seen: "Measurements") -> Sequence["Event"]:
        """All events of this kind in one layer of a run."""

    @property
    def aside(self) -> str:
        """What it adds to the words of an event that it is part of, or ""."""
        return ""

    def is_part_of(self, host: "Event") -> bool:
        """Whether this is only another sign of the happening that `host` reports."""
        return self.overlaps(host) or (self.is_ruined_by(host) and self.end > host.start)

    def overlaps(self, other: "Event") -> bool:
        """Whether it falls within the time of another event or of its aftermath."""
        over = max(other.end, other.settled)
        return self.at == other.at or (self.start < over and other.start < self.end)

    def is_ruined_by(self, other: "Event") -> bool:
        """Whether `other` is a total loss of this event's layer, after which nothing is news."""
        return other.damage == Damage.CERTAIN and (other.logged or other.layer == self.layer)

    def is_confirmed(self, steps: Floats) -> bool:
        """Whether it may be announced in a live run that has these snapshots so far."""
        return True

    def to_json(self) -> dict[str, Any]:
        """The event as plain values."""
        return {
            "kind": self.kind,
            "at": self.at,
            "start": self.start,
            "end": self.end,
            "effect": self.effect.value,
            "words": self.words,
            "certainty": self.certainty,
            "curves": list(self.curves),
            "layer": self.layer,
            "cause": self.cause,
        }

    def __repr__(self) -> str:
        return f"<{self.kind} at {self.at:g}, effect {self.effect}: {self.words}>"
