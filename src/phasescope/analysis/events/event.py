"""An event: one happening in a run, in numbers."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from phasescope.core.arrays import Floats
from phasescope.core.difference import Difference, Effect
from phasescope.transitions import Transition


class Damage(IntEnum):
    """What an event means for the weights that follow it."""

    NONE = 0
    PRESUMED = 1  # They are advised only if they prove better than all earlier ones.
    CERTAIN = 2  # They are never advised.


class Move(NamedTuple):
    """A curve's level shortly before an event, and shortly after it."""

    name: str
    before: float
    after: float


class Impact(NamedTuple):
    """What a sudden event did to a measure of quality, whose curve is `name`.

    It went from `before` to `after` by the step `at`, and its last reading is `last`.
    """

    name: str
    before: float
    after: float
    at: float
    last: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Event:
    """One happening in a run. Times are in the run's own steps.

    Attributes:
        kind: "diverged", "collapse", "transition", "local", "step", "spike" or "gradual".
        at: When it happened; for a change that took a while, when it was half done.
        start: The last reading before it.
        end: The first reading after it. For what passed, the first by which the run had recovered.
        effect: "better" or "worse" for the run's quality, or "unknown".
        change: The measured change of quality on which that rests, if there is one.
        impact: The readings that show that effect, over the whole happening.
        damage: What it means for the weights after `start`.
        cause: "rate change", "epoch boundary" or "regular interval", any of which makes it no news.
        sign: Which of its kind's signs showed it. The function that finds the kind names them.
        levels: The readings of that sign, in time order: at least one before, and one after.
        lasting: Whether it still held at the last reading.
        curves: The curves that show it, the most telling first.
        moves: What the curves that moved with it did.
        layer: The layer that shows it, in a run with named layers.
        logged: Whether it was found in logged curves, which belong to no layer.
        transition: The detector's record, for a sudden and lasting change.
        snapshots: The indices of a typical snapshot from before it and of one from after it.
        distances: How far each row moved between those two, in radii of the cloud.
        rows: For a change in a part of the probe, its rows, those that moved furthest first.
        classes: The classes that it is about, as codes of the probe's labels.
        weight: How much it matters beside other events of its kind.
        settled: If its aftermath goes on past `end`, the time at which that is over.
        also: Other findings of the same happening, in other curves, parts or layers.
        words: What happened, in sentences that stand alone. `report.text` writes them.
        certainty: A sentence on how sure it is, or "" where it was simply observed. Likewise.
    """

    kind: str
    at: float
    start: float
    end: float
    effect: Effect = "unknown"
    change: Difference | None = None
    impact: Impact | None = None
    damage: Damage = Damage.NONE
    cause: str = ""
    sign: str = ""
    levels: tuple[float, ...] = ()
    lasting: bool = True
    curves: tuple[str, ...] = ()
    moves: tuple[Move, ...] = ()
    layer: str = ""
    logged: bool = False
    transition: Transition | None = None
    snapshots: tuple[int, int] | None = None
    distances: Floats | None = None
    rows: tuple[int, ...] = ()
    classes: tuple[int, ...] = ()
    weight: float = 0.0
    settled: float = -math.inf
    also: tuple["Event", ...] = ()
    words: str = ""
    certainty: str = ""

    def findings(self, *kinds: str) -> list["Event"]:
        """Itself and the other findings of its happening, or those of them that are of `kinds`."""
        return [one for one in (self, *self.also) if one.kind in kinds or not kinds]

    def overlaps(self, other: "Event") -> bool:
        """Whether it falls within the time of another event or of its aftermath."""
        over = max(other.end, other.settled)
        return self.at == other.at or (self.start < over and other.start < self.end)

    def is_ruined_by(self, other: "Event") -> bool:
        """Whether `other` is a total loss of this event's layer, after which nothing is news."""
        return other.damage == Damage.CERTAIN and (other.logged or other.layer == self.layer)

    def __repr__(self) -> str:
        return f"<{self.kind} at {self.at:g}, effect {self.effect}: {self.words}>"
