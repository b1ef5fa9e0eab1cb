"""Every example of a probe: its name, its score over time, and its neighbours among all rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.sample import example_rows
from phasescope.analysis.scoring.neighbours import Finder
from phasescope.core.arrays import Ints
from phasescope.core.probe import Probe
from phasescope.report.focus import compared_snapshots
from phasescope.report.frames import Frames, spread_snapshots, vector_criterion
from phasescope.report.page import StepLists, fitted, packed, size_of

NEIGHBOURS = 5
FEWEST_MOMENTS, MOST_MOMENTS = 2, 16
# Lists of neighbours and scores of single examples on a page, which take 27 and 5 bytes each.
MOST_LISTS, MOST_SCORES = 50_000, 200_000
MOST_SCORED_STEPS = 80
# The multiplications that may go into more steps, and into more rows than the drawn and the scored.
_STEPS_WORK, _ROWS_WORK = 1e10, 1e11
# Picking a row's nearest from its similarities costs as much as this many more dimensions.
_PICKING = 100


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The examples of one layer whose rows are the same throughout.

    Attributes:
        analysis: That layer.
        frames: What is drawn of it.
        share: Its part of the page's budget of size and time.
    """

    analysis: Analysis
    frames: Frames
    share: float

    @cached_property
    def finder(self) -> Finder:
        history = self.analysis.history
        criterion = vector_criterion(self.analysis, self.frames.width)
        return Finder.of(history.probe, history.snapshots[0], criterion)

    @cached_property
    def examples(self) -> Ints:
        return example_rows(self.analysis.history.probe, len(self.finder.originals))

    @cached_property
    def listed(self) -> Ints:
        """The rows that get their neighbours: the drawn, the scored, and then others in order."""
        scorer, needed = self.analysis.measurements.scorer, self.frames.rows[: self.frames.examples]
        needed = needed if scorer is None else np.union1d(needed, scorer.rows)
        others = np.setdiff1d(self.examples, needed)
        affordable = np.cumsum(self._work(others)) * FEWEST_MOMENTS <= self.share * _ROWS_WORK
        room = max(int(self.share * MOST_LISTS) // FEWEST_MOMENTS - len(needed), 0)
        return np.union1d(needed, others[affordable][:room])

    @cached_property
    def moments(self) -> Ints:
        """The indices of the snapshots at which neighbours and ranks are given."""
        most = min(_STEPS_WORK / self._work(self.listed).sum(), MOST_LISTS / len(self.listed))
        count = int(np.clip(self.share * most, FEWEST_MOMENTS, MOST_MOMENTS))
        chosen, steps = (
            spread_snapshots(self.analysis, self.frames, count),
            self.analysis.history.steps,
        )
        if (keep := self.analysis.keep) and self.analysis.worse:  # The losers open at these two.
            return np.union1d(chosen, steps.searchsorted([keep.step, steps[-1]]))
        return chosen

    def packed(self, step_lists: StepLists) -> dict[str, Any]:
        """All that catalogue.js needs, but for the names."""
        history, probe, rows = self.analysis.history, self.analysis.history.probe, self.listed
        found = [self.finder.nearest(history.snapshots[i], rows, NEIGHBOURS) for i in self.moments]
        marked = [2 * near + self.finder.are_right(rows, near) for near in found]
        return {
            "count": len(self.finder.originals),
            "outline": [] if probe.outline is None else np.asarray(probe.outline).tolist(),
            "queries": probe.retrieval and probe.retrieval.queries,
            "codes": probe.labels and packed(probe.labels.codes, "<i4"),
            "steps": history.steps[self.moments].tolist(),
            "compared": np.searchsorted(self.moments, compared_snapshots(self.analysis)).tolist(),
            "listed": packed(rows, "<i4"),
            "neighbours": packed(np.array(marked), "<i4"),
            "scores": self._scores(step_lists),
        }

    def _work(self, rows: Ints) -> Ints:
        """What it takes to find the neighbours of each of these rows once."""
        candidates = np.full(len(rows), len(self.examples))
        if task := self.analysis.history.probe.retrieval:
            candidates = np.where(rows < task.queries, task.documents, task.queries)
        return candidates * (self.frames.width + _PICKING)

    def _scores(self, step_lists: StepLists) -> dict[str, Any] | None:
        """Each scored row's value over time, its right answer, and its rank at each moment."""
        measured = self.analysis.measurements
        if (scorer := measured.scorer) is None:
            return None
        steps, moments = np.array([*measured.scores]), self.analysis.history.steps[self.moments]
        count = int(np.clip(self.share * MOST_SCORES / len(scorer.rows), 2, MOST_SCORED_STEPS))
        steps = np.union1d(
            steps[np.linspace(0, len(steps) - 1, count).round().astype(int)], moments
        )
        values = np.column_stack([measured.score_at(step).by_row for step in steps.tolist()])
        ranks = [measured.score_at(step).ranks for step in moments.tolist()]
        return {
            "rows": packed(scorer.rows, "<i4"),
            "steps": step_lists.place_of(steps),
            "values": packed(values, "<f4"),
            "answers": None if scorer.answers is None else packed(scorer.answers, "<i4"),
            "ranks": None if ranks[0] is None else packed(np.array(ranks), "<i4"),
        }


def pack_names(probe: Probe, first: Ints, room: int) -> dict[str, Any]:
    """The rows' texts and ids by row, in about `room` bytes, and how many of the texts are cut.

    The rows `first` may take half of the room, or what the others leave.
    """
    if probe.ids is None or probe.anonymous:
        return {"texts": {}, "keys": {}, "cut": 0}
    keys = probe.keys if probe.keys and size_of(probe.keys) < room // 3 else ()
    room, texts = room - size_of(keys), np.array(probe.ids, dtype=object)
    rest = np.setdiff1d(np.arange(len(texts)), first)
    spare = room - size_of(texts[rest].tolist())
    texts[first] = fitted(texts[first].tolist(), max(room // 2, spare))
    texts[rest] = fitted(texts[rest].tolist(), room - size_of(texts[first].tolist()))
    cut = sum(text != whole for text, whole in zip(texts, probe.ids, strict=True))
    held = {row: text for row, text in enumerate(texts) if text}
    return {
        "texts": texts.tolist() if 2 * len(held) > len(texts) else held,
        "keys": keys,
        "cut": cut,
        "keysLeftOut": bool(probe.keys and not keys),
    }
