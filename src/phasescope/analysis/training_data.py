"""What a run's training data shows: leaks, the gap, suspects and duplicates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phasescope.analysis.gap import Gap, gap_of
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.scoring import row_name, scorer_for, with_vectors_settled
from phasescope.analysis.suspects import Doubts, doubts_of
from phasescope.core.difference import Difference
from phasescope.core.history import Training
from phasescope.core.probe import Probe
from phasescope.core.training_set import ROW_NUMBERS, Duplicate

FRACTIONS = (0, 1 / 8, 1 / 4, 1 / 2, 1)  # Of the way to the step to keep.


class Suspect(NamedTuple):
    """A training row that is probably wrong.

    Attributes:
        row: Its number in the training data, counted from 0.
        name: Its text or file, which for a pair is the query's. "row 17" if that was not kept.
        score: The estimated probability that it is wrong.
        given: The class or the document that it has.
        fits_better: The one that fits it best.
    """

    row: int
    name: str
    score: float
    given: str
    fits_better: str


class Suspects(NamedTuple):
    """The outcome of the search for wrong training rows.

    Attributes:
        listed: Those that are probably wrong, the likeliest first.
        checked: How many labelled rows, or pairs, were judged. 0 if the model knows too little.
        rows: From how many rows of the training data. One row may hold several pairs.
        share: The estimated share of them that is wrong, listed or not. It is too low where the
            model has learnt wrong rows by heart, and too high where it knows little.
        are_pairs: Whether they are pairs of a query and a document.
        embedded: The rows of their snapshots that the list refers to.
        since: The first step at which they were judged.
    """

    listed: list[Suspect]
    checked: int
    rows: int
    share: float
    are_pairs: bool
    embedded: list[int]
    since: float


class LeakEffect(NamedTuple):
    """How the score changed from the step `start` to `end`, with the leaked rows and without."""

    start: float
    end: float
    with_them: Difference
    without: Difference

    @property
    def is_clear(self) -> bool:
        """Whether the score surely changed by either count."""
        return {self.with_them.effect, self.without.effect} != {"unknown"}


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The training data of one layer. Each part is worked out when it is first asked for.

    Attributes:
        measured: The measurements of the held-out probe.
        training: What the run holds of its training data.
        kept: The step to keep.
    """

    measured: Measurements
    training: Training
    kept: float | None

    @property
    def rows(self) -> int | None:
        """How many training rows there are, if all were read."""
        return self.training.facts.rows if self.training.facts else None

    @property
    def leaked(self) -> list[int] | None:
        """The rows of the probe, as it was given, that are training data. None if not checked."""
        facts = self.training.facts
        leak = facts and facts.leaks.get(self.training.probe)
        return leak.rows if leak else None

    @property
    def duplicates(self) -> tuple[Duplicate, ...]:
        return self.training.facts.duplicates if self.training.facts else ()

    @property
    def thumbnails(self) -> Mapping[str, NDArray[np.uint8]]:
        """The images that suspects and duplicates name, by those names."""
        return self.training.facts.thumbnails if self.training.facts else {}

    @property
    def has_examples(self) -> bool:
        """Whether the suspects or the duplicates show any training text, id or image."""
        listed = self.suspects.listed if self.suspects else []
        named = (one.name != f"row {one.row}" for one in listed)
        return any(named) or any(one.name for one in self.duplicates)

    @cached_property
    def leak_effect(self) -> LeakEffect | None:
        """What the rows that were left out would have made of the run's gain."""
        measured, history = self.measured, self.measured.history
        if (own := measured.scorer) is None or len(history.steps) < 2:
            return None
        if not len(history.probe.left_out):
            return None
        start, last = history.steps[[0, -1]].tolist()
        end = self.kept if self.kept is not None and self.kept in history.steps[1:] else last
        first, then = (history.snapshots[int(history.steps.searchsorted(s))] for s in (start, end))
        whole = scorer_for(replace(history.probe, leaked=None), first, own.criterion) or own
        with_them = whole.change(whole.score(first), whole.score(then))
        return LeakEffect(start, end, with_them, own.change(*map(measured.score_at, (start, end))))

    @cached_property
    def gap(self) -> Gap | None:
        """None without a sample of training rows that can be scored as the probe is."""
        sample, wanted = self.training.sample, [] if self.kept is None else [self.kept]
        return gap_of(self.measured, sample, wanted) if sample else None

    @cached_property
    def suspects(self) -> Suspects | None:
        """None if the training rows have no labels and no pairs, or none were embedded."""
        if (rows := self.training.checked or self.training.sample) is None:
            return None
        places = rows.steps.searchsorted(telling_steps(rows.steps.tolist(), self.kept)).tolist()
        if not (places := [place for place in places if np.isfinite(rows.snapshots[place]).all()]):
            return None
        probe, first = rows.probe, rows.snapshots[places[0]]
        criterion = with_vectors_settled(self.measured.asked, probe, first, "labels")
        doubts = doubts_of(probe, (rows.snapshots[place] for place in places), criterion)
        if doubts is None:
            return None
        facts, judged = self.training.facts, ~np.isnan(doubts.wrong)
        names = facts.names if facts else {}
        listing = _Listing(probe, names, probe.extras.get(ROW_NUMBERS) or range(len(judged)))
        order = doubts.suspects.tolist()
        return Suspects(
            [listing.suspect(place, doubts) for place in order],
            int(judged.sum()),
            len(set(np.array(listing.numbers)[judged].tolist())),
            doubts.share,
            probe.retrieval is not None,
            [row for place in order for row in listing.embedded(place, doubts)],
            float(rows.steps[places[0]]),
        )

    def to_json(self) -> dict[str, Any]:
        suspects = self.suspects
        return {
            "rows": self.rows,
            "leaked": self.leaked,
            "duplicates": [one._asdict() for one in self.duplicates],
            "gap": self.gap and self.gap.to_json(),
            "cause": None,
            "checked": suspects.checked if suspects else 0,
            "suspects": [one._asdict() for one in suspects.listed] if suspects else [],
        }


class _Listing(NamedTuple):
    """Puts names to the labelled rows or relevant pairs of a sample, given their places in it."""

    probe: Probe
    names: Mapping[int, str]
    numbers: Sequence[int]

    def embedded(self, place: int, doubts: Doubts) -> list[int]:
        """Its own row in a snapshot and, for a pair, those of its document and of a better one."""
        if (task := self.probe.retrieval) is None:
            return [place]
        query, document = task.relevant[place].tolist()
        return [query, task.queries + document, int(doubts.better[place])]

    def suspect(self, place: int, doubts: Doubts) -> Suspect:
        number, (row, *documents) = self.numbers[place], self.embedded(place, doubts)
        choices = [self._name(one) or self._document(one, place) for one in documents]
        if not documents and (labels := self.probe.labels):
            choices = [labels.names[code] for code in (labels.codes[place], doubts.better[place])]
        score = round(float(doubts.wrong[place]), 6)
        return Suspect(number, self._name(row) or f"row {number}", score, *choices)

    def _name(self, row: int) -> str | None:
        is_named = self.probe.ids and not self.probe.anonymous
        return row_name(row, self.probe) if is_named else self.names.get(row)

    def _document(self, row: int, place: int) -> str:
        assert self.probe.retrieval is not None
        task = self.probe.retrieval
        places = np.flatnonzero(task.relevant[:, 1] == row - task.queries)
        if place in places:
            return "its own document"
        return f"the document of row {self.numbers[places[0]]}" if len(places) else "a distractor"


def telling_steps(steps: Sequence[float], kept: float | None) -> list[float]:
    """A few steps up to the one to keep, since later ones have learnt the wrong rows by heart.

    The first step may know nothing, so it never speaks alone.
    """
    if not (early := [s for n, s in enumerate(steps) if n < 2 or kept is None or s <= kept]):
        return []
    wanted = early[0] + np.multiply(FRACTIONS, early[-1] - early[0])
    return sorted({min(early, key=lambda step: abs(step - time)) for time in wanted})
