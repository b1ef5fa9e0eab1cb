"""The two tables of a comparison: the runs in order, and how alike every two of them are."""

from collections.abc import Sequence
from typing import NamedTuple

from phasescope.analysis import Analysis, RunComparison
from phasescope.core import wording
from phasescope.report.focus import snapshot_at
from phasescope.report.shown import Shown


class Place(NamedTuple):
    """One run in the table. Those of its figures that are not known are empty.

    Attributes:
        run: The run.
        value: Its score.
        measured_at: The step of that score, if the step to keep has no snapshot of its own.
        behind: How far it is behind the best run, or that it is the best or tied with it.
        interval: The 95% interval of that distance.
    """

    run: Shown
    value: str = ""
    measured_at: float | None = None
    behind: str = ""
    interval: str = ""


def places(runs: Sequence[Shown], comparison: RunComparison[Analysis]) -> list[Place]:
    """The runs, with the best first if they could be ranked."""
    if comparison.ranking is None:
        return _by_own_readings(runs)
    standings = comparison.ranking.standings
    values = wording.readings(*(standing.score.value for standing in standings))
    unplaced, found = {run.name: run for run in runs}, list[Place]()
    for standing, value in zip(standings, values, strict=True):
        run = unplaced.pop(standing.name)
        place = Place(run, value, _measured_elsewhen(run), "tied" if found else "best")
        if not standing.tied:
            ends = sorted((abs(standing.behind.low), abs(standing.behind.high)))
            behind = wording.figure(abs(standing.behind.estimate))
            place = place._replace(behind=behind, interval=" to ".join(wording.figures(*ends)))
        found.append(place)
    return [*found, *map(Place, unplaced.values())]


def likeness_cells(comparison: RunComparison[Analysis]) -> dict[tuple[str, str], tuple[str, str]]:
    """The CKA and the share of common neighbours, by the names of an earlier and a later run."""
    pairs = [pair for pair in comparison.similarity if pair.cka is not None]
    ckas = wording.readings(*(pair.cka or 0 for pair in pairs))
    return {
        (pair.first, pair.second): (
            cka,
            "" if pair.neighbour_overlap is None else f"{pair.neighbour_overlap:.0%}",
        )
        for pair, cka in zip(pairs, ckas, strict=True)
    }


def _by_own_readings(runs: Sequence[Shown]) -> list[Place]:
    """Runs that were judged by the same curve are in its order, though with no intervals."""
    keeps = [run.keep for run in runs if run.keep]
    values = [keep.value for keep in keeps if keep.value is not None]
    if len(values) < len(runs) or len({keep.basis for keep in keeps}) > 1 or not keeps[0].series:
        return [*map(Place, runs)]
    texts, sign = wording.readings(*values), keeps[0].series.criterion.sign
    order = sorted(range(len(runs)), key=lambda index: sign * values[index])
    return [Place(runs[index], texts[index]) for index in order]


def _measured_elsewhen(run: Shown) -> float | None:
    steps = run.analysis.history.steps
    if run.keep is None:
        return float(steps[-1])
    nearest = float(steps[snapshot_at(run.analysis, run.keep.step)])
    return None if nearest == run.keep.step else nearest
