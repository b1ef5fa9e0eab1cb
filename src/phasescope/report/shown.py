"""One layer of one run as the page shows it, with its events and its classes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.class_courses import ClassCourse
from phasescope.analysis.events import Event
from phasescope.analysis.events.sudden import farthest_classes, farthest_rows
from phasescope.analysis.sample import example_rows
from phasescope.analysis.scoring import row_name
from phasescope.analysis.selection import Selection
from phasescope.core import wording
from phasescope.core.difference import NORMAL_95
from phasescope.report.examples import Catalogue
from phasescope.report.focus import snapshots_beside, transition_in
from phasescope.report.frames import MOST_FRAMES, MOST_POINTS, Frames
from phasescope.report.page import StepLists, packed, shortened
from phasescope.report.text.events import KIND_WORDS, who_did_what
from phasescope.report.text.overall import leading_events
from phasescope.transitions import Phase

_GRADUAL = {"better": "Gradual gain", "worse": "Gradual decline"}

# With more classes than this, rows are too thin for a name, and hovering names them.
MOST_LABELLED = 40
LABEL_WIDTH = 30
_ROW_PIXELS, _MOST_PIXELS = 18, 460

LINE_COLOURS = 8  # The styles define --line-0 to --line-7.
_DASHES = ("none", "7 4", "2 4", "9 3 2 3")
LONGEST_NAME = 400
_CLASS_LETTERS = 300_000  # For the names of all classes on a page.
_ROWS_AN_EVENT = 20
_FEWEST_MAPPED = 30

Movers = tuple[str, str, list[tuple[int, str, float]]]


@dataclass(frozen=True, eq=False)
class Entry:
    """One event, as one layer's part of the page shows it.

    Attributes:
        number: Its place in the list of the run's events, from 1.
        leading: Whether the verdict tells of it, so that it is shown at once.
        own: Whether this layer shows it. If not, its evidence is in the layer that does.
        change: The transition of this layer that it is or includes, if any.
        rows: The rows of this layer's probe that it is about, if it is about only some.
        who: Who did what, in that case.
        snapshots: The indices of a snapshot from before it and of one after, if they differ.
    """

    event: Event
    number: int
    leading: bool
    own: bool
    change: Event | None
    rows: tuple[int, ...]
    who: str
    snapshots: tuple[int, int] | None

    @property
    def title(self) -> str:
        title = KIND_WORDS[self.event.kind].noun.capitalize()
        return _GRADUAL.get(self.event.effect, title) if self.event.kind == "gradual" else title

    @property
    def meaning(self) -> str:
        return KIND_WORDS[self.event.kind].meaning

    @property
    def tone(self) -> str:
        """The name of its colour in the styles."""
        if self.event.effect == "worse":
            return "bad"
        return "good" if self.event.kind == "gradual" else "neutral"

    def when(self, unit: str) -> str:
        """Its stretch of time."""
        first, last = wording.step(self.event.start), wording.step(self.event.end)
        return f"{unit} {last}" if first == last else f"{wording.plural(unit)} {first} to {last}"

    def packed(self, analysis: Analysis) -> dict[str, Any]:
        """All that events.js needs."""
        event, steps = self.event, analysis.history.steps
        shown_at = event.at if event.kind == "spike" else event.end
        if self.snapshots and event.kind != "spike":
            shown_at = float(steps[self.snapshots[1]])
        return {
            "kind": event.kind,
            "layer": event.layer,
            "title": self.title,
            "when": self.when(analysis.unit),
            "tone": self.tone,
            "leading": self.leading,
            "own": self.own,
            "brief": event.kind != "gradual",
            "at": event.at,
            "start": event.start,
            "end": event.end,
            "shownAt": shown_at,
            "rows": list(self.rows) or None,
        }


def entries(analysis: Analysis) -> list[Entry]:
    """The events that the verdict tells of, in time order, and then the others likewise."""
    leading, found = leading_events(analysis), []
    in_order = sorted(analysis.events, key=lambda event: (event not in leading, event.at))
    for number, event in enumerate(in_order, start=1):
        own = analysis.findings("local") if event.kind == "local" else []
        part = next((one for one in event.findings("local") if one in own), None)
        rows, who = (part.rows, who_did_what(part, analysis.measurements)) if part else ((), "")
        pair = snapshots_beside(analysis, event) if len(analysis.history.steps) else (0, 0)
        snapshots = pair if pair[0] != pair[1] else None
        change = transition_in(analysis, event)
        here = any(one.logged or one.layer == analysis.history.layer for one in event.findings())
        found.append(Entry(event, number, event in leading, here, change, rows, who, snapshots))
    return found


@dataclass(frozen=True, eq=False)
class ClassPicture:
    """The classes in the order in which they were learnt, with their codes and sizes."""

    courses: list[ClassCourse]
    codes: list[int]
    sizes: list[int]
    unit: str

    @classmethod
    def of(cls, analysis: Analysis) -> Self | None:
        """None if the run has no classes with a risk at two steps."""
        labels = analysis.history.probe.labels
        if labels is None or not analysis.classes or len(analysis.classes[0].steps) < 2:
            return None
        courses = sorted(analysis.classes, key=_when_learnt)
        code_of = {name: code for code, name in enumerate(labels.names)}
        codes = [code_of[course.name] for course in courses]
        rows = example_rows(analysis.history.probe, len(labels))
        return cls(courses, codes, np.bincount(labels.codes[rows])[codes].tolist(), analysis.unit)

    @property
    def labelled(self) -> bool:
        return len(self.courses) <= MOST_LABELLED

    @property
    def labels(self) -> list[str]:
        return shortened([course.name for course in self.courses], LABEL_WIDTH)

    @property
    def height(self) -> int:
        """In pixels."""
        return _ROW_PIXELS * len(self.courses) if self.labelled else _MOST_PIXELS

    @property
    def highest(self) -> float:
        """The risk that gets the strongest colour."""
        return max(float(course.risks.max()) for course in self.courses) or 1.0

    def packed(self, step_lists: StepLists) -> dict[str, Any]:
        """All that classes.js needs."""
        return {
            "codes": self.codes,
            "steps": step_lists.place_of(self.courses[0].steps),
            "risks": packed(np.array([course.risks for course in self.courses]), "<f4"),
            "radii": packed(NORMAL_95 * np.array([one.errors for one in self.courses]), "<f4"),
            "highest": self.highest,
            "learnt": [course.learnt_at for course in self.courses],
            "lost": [course.lost_at for course in self.courses],
            "fates": [*map(self._fate, self.courses, self.sizes)],
        }

    def _fate(self, course: ClassCourse, size: int) -> str:
        sentences = ["It showed no sure gain."]
        if course.learnt_at is not None:
            sentences = [f"It was learnt by {self.unit} {wording.step(course.learnt_at)}."]
        if course.lost_at is not None:
            sentences.append(f"It was lost from {self.unit} {wording.step(course.lost_at)} on.")
        some = "all" if course.rows == size else f"{course.rows:,} of"
        return " ".join([*sentences, f"This rests on {some} its {size:,} examples."])


def _when_learnt(course: ClassCourse) -> tuple[float, float]:
    """Classes that were never learnt come last. Among equals, the easier comes first."""
    return np.inf if course.learnt_at is None else course.learnt_at, float(course.risks.mean())


class Style(NamedTuple):
    """A line's colour and dashes, as CSS."""

    colour: str
    dashes: str


def line_style(place: int) -> Style:
    """The colour and dashes of a chart's line. Where colours come round again, dashes differ."""
    turn, colour = divmod(place, LINE_COLOURS)
    return Style(f"var(--line-{colour})", _DASHES[turn % len(_DASHES)])


@dataclass(eq=False)
class Shown:
    """An analysis, with all that is drawn of it.

    Attributes:
        index: Its place among all that the page shows.
        name: The run's name, which no other run on the page has.
        analysis: The layer's analysis, with the events of the whole run.
        keep: The advice for the whole run.
        style: The colour and dashes of the run's lines in a comparison.
        share: Its part of the page's budget of size and time.
        same_rows: Those on the page whose rows are the same examples, itself among them.
        also_listed: Rows that the page names beside those of its own findings.
    """

    index: int
    name: str
    analysis: Analysis
    keep: Selection | None
    style: Style
    share: float
    same_rows: list["Shown"] = field(default_factory=list)
    also_listed: list[int] = field(default_factory=list)

    @cached_property
    def entries(self) -> list[Entry]:
        return entries(self.analysis)

    @cached_property
    def frames(self) -> Frames | None:
        """None for a log of curves alone."""
        if not len(self.analysis.history.steps):
            return None
        listed = {row for other in self.same_rows or [self] for row in other._listed_rows()}
        part = self.share**0.5
        frames = Frames.of(self.analysis, int(part * MOST_FRAMES), int(part * MOST_POINTS), listed)
        first = self.same_rows[0] if self.same_rows else self
        return frames if first is self or not first.frames else frames.turned_like(first.frames)

    @cached_property
    def catalogue(self) -> Catalogue | None:
        """None where no example can be followed through time."""
        if self.frames is None or not self.analysis.history.paired:
            return None
        return Catalogue(self.analysis, self.frames, self.share)

    @cached_property
    def class_picture(self) -> ClassPicture | None:
        return ClassPicture.of(self.analysis)

    @cached_property
    def class_names(self) -> list[str]:
        """By code."""
        labels = self.analysis.history.probe.labels
        names = labels.names if labels else ()
        room = int(self.share * _CLASS_LETTERS / max(len(names), 1))
        return shortened(names, int(np.clip(room, LABEL_WIDTH, LONGEST_NAME)))

    @property
    def views(self) -> list[str]:
        """The ways in which its cloud can be drawn."""
        if self.frames is not None and self.frames.width == 3:
            return ["cloud", "sphere", "cone"]
        wide = self.frames and self.frames.width > 3 and self.frames.examples >= _FEWEST_MAPPED
        return ["cloud", "neighbours"] if wide and self.catalogue else ["cloud"]

    @property
    def phases(self) -> list[tuple[Phase, str]]:
        """Each phase with its name or its number. A run with one unnamed phase has none to show."""
        phases = self.analysis.phases
        if not self.analysis.transitions and not any(name for _, name in phases):
            return []
        return [(one, name.capitalize() or f"Phase {n}") for n, (one, name) in enumerate(phases, 1)]

    def movers(self, change: Event | None) -> list[Movers]:
        """The classes and examples that moved most, each with its code or row, and its distance."""
        probe, distances = self.analysis.history.probe, change.distances if change else None
        classes, rows = farthest_classes(probe, distances), farthest_rows(probe, distances)
        names = shortened([row_name(row, probe) for row in rows], LONGEST_NAME)
        return [
            (
                "Classes",
                "code",
                [(code, self.class_names[code], classes[code]) for code in classes],
            ),
            ("Examples", "row", list(zip(rows, names, rows.values(), strict=True))),
        ]

    def _listed_rows(self) -> Iterator[int]:
        """The rows that the page names, and a row of each class that it names."""
        analysis, probe = self.analysis, self.analysis.history.probe
        yield from self.also_listed
        for lost in analysis.worse:
            yield from (row for row in (lost.row, lost.outranked_by_row) if row is not None)
        names = {course.name for course in analysis.classes}
        for entry in self.entries:
            yield from entry.rows[:: len(entry.rows) // _ROWS_AN_EVENT + 1]
            distances = entry.change.distances if entry.change else None
            yield from farthest_rows(probe, distances)
            names |= {
                probe.labels.names[c] for c in farthest_classes(probe, distances) if probe.labels
            }
        if probe.labels is not None:
            codes, firsts = np.unique(probe.labels.codes, return_index=True)
            yield from firsts[[probe.labels.names[code] in names for code in codes]].tolist()
