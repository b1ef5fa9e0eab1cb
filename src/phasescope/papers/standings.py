"""Counting verdicts fairly: the papers' claims apart from ours, and differences by their cause."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from phasescope.papers.experiment import Cause, Claim, Ruling
from phasescope.papers.results import ExperimentResult


class Standing(StrEnum):
    """Where a claim is counted."""

    HOLDS = "Claims of the papers that hold"
    PAPER_ERROR = "Errors in a paper"
    DISAGREEMENT = "Disagreements of unknown cause"
    TOO_SMALL = "Differences that our smaller runs may explain"
    NOT_RUN = "Claims of the papers that we could not test"
    OURS_HOLDS = "Our own corrections and questions: yes"
    OURS_DIFFERS = "Our own corrections and questions: no"
    OURS_NOT_RUN = "Our own corrections and questions: not tested"


_OURS = {
    Ruling.HOLDS: Standing.OURS_HOLDS,
    Ruling.DIFFERS: Standing.OURS_DIFFERS,
    Ruling.NOT_RUN: Standing.OURS_NOT_RUN,
}
_BY_CAUSE = {
    Cause.PAPER: Standing.PAPER_ERROR,
    Cause.UNKNOWN: Standing.DISAGREEMENT,
    Cause.SCALE: Standing.TOO_SMALL,
}


class Row(NamedTuple):
    """A line of the scorecard. Only a claim that differs has a `cause` and may have a `why`."""

    claim: Claim
    verdict: Ruling
    measured: str
    cause: Cause | None
    why: str
    result: ExperimentResult

    @property
    def standing(self) -> Standing:
        """Where it is counted."""
        if self.claim.ours:
            return _OURS[self.verdict]
        if self.cause:
            return _BY_CAUSE[self.cause]
        return Standing.HOLDS if self.verdict is Ruling.HOLDS else Standing.NOT_RUN


def rows_of(results: Iterable[ExperimentResult]) -> list[Row]:
    """A row for every claim."""
    return [
        Row(*judgement, *result.explain(judgement), result)
        for result in results
        for judgement in result.judgements
    ]


def by_standing(rows: Sequence[Row]) -> dict[Standing, list[Row]]:
    """The rows of each standing that has any."""
    parts = {standing: [row for row in rows if row.standing is standing] for standing in Standing}
    return {standing: part for standing, part in parts.items() if part}


def tally(outcomes: Sequence[ExperimentResult]) -> str:
    """How many claims have each standing, in a sentence for the papers' and one for ours."""
    counts = {standing: len(rows) for standing, rows in by_standing(rows_of(outcomes)).items()}

    def sentence(opening: str, phrases: dict[Standing, str]) -> str:
        parts = [f"{counts[key]} {phrase}" for key, phrase in phrases.items() if key in counts]
        return f"{opening}: {', '.join(parts)}." if parts else ""

    papers = {
        Standing.HOLDS: "confirmed",
        Standing.PAPER_ERROR: "wrong as printed",
        Standing.DISAGREEMENT: "in unexplained disagreement",
        Standing.TOO_SMALL: "different at our smaller scale",
        Standing.NOT_RUN: "not run at this scale",
    }
    ours = {
        Standing.OURS_HOLDS: "confirmed",
        Standing.OURS_DIFFERS: "not confirmed",
        Standing.OURS_NOT_RUN: "not run at this scale",
    }
    return " ".join(
        filter(None, [sentence("The papers' claims", papers), sentence("Our own", ours)])
    )
