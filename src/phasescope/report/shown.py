"""One layer of one run as the page shows it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phasescope.analysis import Analysis, Change
from phasescope.analysis.movers import farthest_rows
from phasescope.analysis.scoring import row_name
from phasescope.analysis.selection import Selection
from phasescope.report.classes import ClassPicture
from phasescope.report.entries import Entry, entries
from phasescope.report.focus import telling_snapshots
from phasescope.report.frames import MOST_FRAMES, MOST_POINTS, Frames
from phasescope.report.names import shortened
from phasescope.report.neighbours import Neighbourhoods
from phasescope.transitions import Phase

LINE_COLOURS = 8  # The styles define --line-0 to --line-7.
_DASHES = ("none", "7 4", "2 4", "9 3 2 3")
LONGEST_NAME = 400
# The names of all drawn examples on a page together take about this many bytes.
_NAME_BYTES = 1_000_000
_ROWS_AN_EVENT = 20
_FEWEST_MAPPED = 30

Movers = tuple[str, str, list[tuple[int, str, float]]]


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
    def neighbourhoods(self) -> Neighbourhoods | None:
        if self.frames is None:
            return None
        telling = telling_snapshots(self.analysis)
        return Neighbourhoods.of(self.analysis.history, self.frames, telling, self.share)

    @cached_property
    def class_picture(self) -> ClassPicture | None:
        return ClassPicture.of(self.analysis)

    @cached_property
    def class_names(self) -> list[str]:
        """By code."""
        labels = self.analysis.history.probe.labels
        return [] if labels is None else self._fitted(list(labels.names))

    @cached_property
    def row_names(self) -> dict[int, str]:
        """The names of the drawn examples, by row."""
        rows = [] if self.frames is None else self.frames.rows[: self.frames.examples].tolist()
        names = [row_name(row, self.analysis.history.probe) for row in rows]
        return dict(zip(rows, self._fitted(names), strict=True))

    @property
    def views(self) -> list[str]:
        """The ways in which its cloud can be drawn."""
        if self.frames is not None and self.frames.width == 3:
            return ["cloud", "sphere", "cone"]
        wide = self.frames and self.frames.width > 3 and self.frames.examples >= _FEWEST_MAPPED
        return ["cloud", "neighbours"] if wide and self.neighbourhoods else ["cloud"]

    @property
    def phases(self) -> list[tuple[Phase, str]]:
        """Each phase with its name or its number. A run with one unnamed phase has none to show."""
        names = self.analysis.phase_names
        if not self.analysis.transitions and not any(names):
            return []
        titles = [name.capitalize() or f"Phase {number}" for number, name in enumerate(names, 1)]
        return list(zip(self.analysis.phases, titles, strict=True))

    def movers(self, change: Change | None) -> list[Movers]:
        """The classes and examples that moved most, each with its code or row, and its distance."""
        if change is None or change.distances is None:
            return []
        probe = self.analysis.history.probe
        codes = [probe.labels.names.index(mover.name) for mover in change.classes if probe.labels]
        rows = farthest_rows(probe, change.distances).tolist()
        classes = [
            (code, self.class_names[code], mover.distance)
            for code, mover in zip(codes, change.classes, strict=True)
        ]
        examples = [(row, self.row_names[row], float(change.distances[row])) for row in rows]
        return [("Classes", "code", classes), ("Examples", "row", examples)]

    def _listed_rows(self) -> Iterator[int]:
        """The rows that the page names, and a row of each class that it names."""
        analysis, probe = self.analysis, self.analysis.history.probe
        yield from self.also_listed
        for lost in analysis.worse:
            yield from (row for row in (lost.row, lost.outranked_by_row) if row is not None)
        names = {course.name for course in analysis.classes}
        for entry in self.entries:
            yield from entry.rows[:: len(entry.rows) // _ROWS_AN_EVENT + 1]
            if entry.change is not None and entry.change.distances is not None:
                yield from farthest_rows(probe, entry.change.distances).tolist()
                names |= {mover.name for mover in entry.change.classes}
        if probe.labels is not None:
            codes, firsts = np.unique(probe.labels.codes, return_index=True)
            yield from firsts[[probe.labels.names[code] in names for code in codes]].tolist()

    def _fitted(self, names: list[str]) -> list[str]:
        """The names whole, or as long as the page's budget allows."""
        short = shortened(names, LONGEST_NAME)
        excess = sum(map(_size_in_json, short)) / (_NAME_BYTES * self.share)
        if excess <= 1:
            return short
        return shortened(names, max(int(sum(map(len, short)) / len(short) / excess), 24))


def _size_in_json(name: str) -> int:
    """Anything but plain ASCII is escaped, and takes six bytes."""
    return len(name) + 5 * sum(not char.isascii() or char in "<>&'" for char in name)
