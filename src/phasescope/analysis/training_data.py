"""What a run's training data shows: leaks, the gap, suspects and duplicates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phasescope.analysis.gap import Gap, gap_of
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.scoring import row_name, scorer_for, with_vectors_settled
from phasescope.analysis.suspects import LIKELY, doubts_of
from phasescope.core.difference import Difference
from phasescope.core.history import History, Training
from phasescope.core.training_set import ROW_NUMBERS, Duplicate

_EARLY_STEPS = 4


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
        checked: How many labelled rows, or pairs, were looked at.
        are_pairs: Whether they are pairs of a query and a document.
        steps: The steps whose embeddings were asked.
        embedded: The rows of those embeddings that the list refers to.
    """

    listed: list[Suspect]
    checked: int
    are_pairs: bool
    steps: list[float]
    embedded: list[int]


class LeakEffect(NamedTuple):
    """How the score changed from the step `start` to `end`, with the leaked rows and without."""

    start: float
    end: float
    with_them: Difference
    without: Difference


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
        steps = telling_steps(rows.steps.tolist(), self.kept)
        loaded = {step: rows.snapshots[int(rows.steps.searchsorted(step))] for step in steps}
        if not (finite := {step: z for step, z in loaded.items() if np.isfinite(z).all()}):
            return None
        snapshots, task = list(finite.values()), rows.probe.retrieval
        criterion = with_vectors_settled(self.measured.asked, rows.probe, snapshots[0], "labels")
        if (doubts := doubts_of(rows.probe, snapshots, criterion)) is None:
            return None
        order = np.argsort(-doubts.wrong, kind="stable")[: np.sum(doubts.wrong >= LIKELY)].tolist()
        numbers = rows.probe.extras.get(ROW_NUMBERS) or range(len(doubts.wrong))
        listed, embedded = [], list[int]()
        for place in order:
            better, number = int(doubts.better[place]), numbers[place]
            if task:
                row, document = (task.relevant[place] + (0, task.queries)).tolist()
                given = self._name(rows, document, f"the document of row {number}")
                other = np.flatnonzero(task.relevant[:, 1] == better - task.queries)
                unnamed = f"the document of row {numbers[other[0]]}" if len(other) else "a negative"
                fits, embedded = self._name(rows, better, unnamed), [*embedded, document, better]
            elif labels := rows.probe.labels:
                row, given, fits = place, labels.names[labels.codes[place]], labels.names[better]
            embedded.append(row)
            name, score = self._name(rows, row, f"row {number}"), float(doubts.wrong[place])
            listed.append(Suspect(number, name, round(score, 6), given, fits))
        return Suspects(listed, len(doubts.wrong), task is not None, list(finite), embedded)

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

    def _name(self, rows: History, row: int, otherwise: str) -> str:
        if rows.probe.ids and not rows.probe.anonymous:
            return row_name(row, rows.probe)
        return self.training.facts.names.get(row, otherwise) if self.training.facts else otherwise


def telling_steps(steps: list[float], kept: float | None) -> list[float]:
    """A few steps up to the one to keep. Later ones have learnt the wrong rows by heart."""
    early = [step for step in steps if kept is None or step <= kept] or steps[:1]
    places = np.linspace(0, len(early) - 1, _EARLY_STEPS).round().astype(int)
    return [early[place] for place in np.unique(places)] if early else []
