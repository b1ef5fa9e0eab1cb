"""The part of the page for each layer or probe, and the tables that compare runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.comparison import Ranking, RunComparison, Standing, kept_step
from phasescope.analysis.events import Event
from phasescope.analysis.scoring import RowChange, Scorer
from phasescope.core import wording
from phasescope.core.difference import Difference
from phasescope.report.charts import Chart, charts
from phasescope.report.page import relative_names
from phasescope.report.shown import Entry, Shown, Style, line_style
from phasescope.report.text.comparison import own_readings

# With more runs than this, a comparison leaves out the pictures that each run has to itself.
MOST_PICTURED = 6
_MOST_EVIDENCE = 2
_DRAWN_ROWS = 8  # A table's first page is drawn in the cloud.


class RowTable(NamedTuple):
    """Examples with their own scores under two `heads`. A click compares them at `steps`."""

    title: str
    run: Shown
    rows: list[RowChange]
    heads: tuple[str, str]
    steps: tuple[float, ...]

    def packed(self) -> dict[str, Any]:
        """Each row, its wrong answer or −1, and its two ranks or values, for examples.js."""
        cells = [
            (
                one.row,
                -1 if one.outranked_by_row is None else one.outranked_by_row,
                *two_values(one),
            )
            for one in self.rows
        ]
        return {"steps": self.steps, "rows": cells}


def two_values(change: RowChange) -> Sequence[str]:
    """A row's ranks before and after, or else its scores."""
    if change.rank_before is None:
        return [f"{score:z.3f}".replace("-", "−") for score in (change.before, change.after)]
    return f"{change.rank_before:,}", f"{change.rank_after:,}"


def rival_label(scorer: Scorer) -> str:
    """What to call the wrong answer that ranks highest."""
    if scorer.kind == "retrieval":
        return "Outranked by"
    return f"Nearest of another {'class' if scorer.probe.labels else 'group'}"


@dataclass(eq=False)
class Panel:
    """One layer of each run. `comparison` is that of the runs, in the first layer's panel."""

    title: str
    runs: list[Shown]
    comparison: RunComparison | None

    @cached_property
    def charts(self) -> list[Chart]:
        return charts(self.runs)

    @property
    def entries(self) -> list[tuple[Shown, Entry]]:
        """In order of time."""
        found = [(run, entry) for run in self.runs for entry in run.entries]
        return sorted(found, key=lambda one: (one[1].event.start, one[1].event.end))

    @property
    def shaded(self) -> bool:
        return any(entry.event.kind != "gradual" for _, entry in self.entries)

    @property
    def clouds(self) -> list[Shown]:
        return [run for run in self.runs if run.frames]

    @property
    def coloured_alike(self) -> bool:
        """Whether there are several clouds of the very same examples, for which one key serves."""
        drawn = {run.frames.rows.tobytes() for run in self.runs if run.frames}
        return len(self.clouds[0].same_rows) > 1 and len(drawn) == 1

    @property
    def mapped(self) -> list[Shown]:
        return [run for run in self.clouds if len(run.analysis.history.steps) > 2]

    @property
    def with_classes(self) -> list[Shown]:
        return [run for run in self.runs if run.class_picture and len(self.runs) <= MOST_PICTURED]

    @property
    def example_groups(self) -> list[list[Shown]]:
        """The runs whose rows can be followed through time, grouped by the examples they hold."""
        paired = [run for run in self.clouds if run.analysis.history.paired]
        return [run.same_rows for run in paired if run is run.same_rows[0]]

    def evidence(self, run: Shown, event: Event) -> list[Chart]:
        """The charts of the curves that show an event best."""
        names = event.curves or ("shape_distance",)
        found = (chart for name in names for chart in self.charts if chart.shows(run.index, name))
        return list(dict.fromkeys(found))[:_MOST_EVIDENCE]

    @cached_property
    def row_tables(self) -> list[RowTable]:
        """The examples on which runs disagree, or that one run lost most on."""
        if self.comparison is not None:
            return _disagreements(self.comparison, self.runs)
        run, keep = self.runs[0], self.runs[0].analysis.keep
        if len(self.runs) > 1 or keep is None or not run.analysis.worse:
            return []
        unit, steps = run.analysis.unit, (keep.step, float(run.analysis.history.steps[-1]))
        before, after = (f"{unit} {wording.step(step)}" for step in steps)
        what = "examples" if run.analysis.history.probe.retrieval is None else "queries"
        rows = run.analysis.worse_between(*steps, None)
        title = f"The {what} that lost most from {before} to {after}"
        return [RowTable(title, run, rows, (before, after), steps)]


def panels(
    runs: dict[str, Analysis], comparison: RunComparison | None, styles: list[Style] | None = None
) -> list[Panel]:
    """A panel for each layer that all the runs have, or else one for their first layers."""
    first, *others = runs.values()
    names = list(first.layers) or [first.history.layer]
    if any(list(other.layers) != names for other in others):
        names = names[:1]
    share, found = 1 / (len(names) * len(runs)), []
    for depth, layer in enumerate(names):
        shown = [
            Shown(
                index=depth * len(runs) + place,
                name=name,
                analysis=replace(whole.layers[layer], events=whole.events) if depth else whole,
                keep=whole.keep,
                style=styles[place] if styles else line_style(place),
                share=share,
            )
            for place, (name, whole) in enumerate(runs.items())
        ]
        panel = Panel(layer, shown, None if depth else comparison)
        _join_rows(panel, comparison)
        found.append(panel)
    return found


def _join_rows(panel: Panel, comparison: RunComparison | None) -> None:
    """Runs that could be compared row by row draw the same examples."""
    alike = {name for pair in comparison.similarity for name in pair[:2]} if comparison else ()
    together = [run for run in panel.runs if run.name in alike]
    for run in panel.runs:
        run.same_rows = together if run in together else [run]
    for table in panel.row_tables if panel.comparison else ():
        named = [row for one in table.rows[:_DRAWN_ROWS] for row in (one.row, one.outranked_by_row)]
        table.run.also_listed += [row for row in named if row is not None]


def _disagreements(comparison: RunComparison, runs: Sequence[Shown]) -> list[RowTable]:
    """Where the best run beats the runner-up most, and the other way round.

    Two seeds of one recipe differ only by luck. They share a style, so the runner-up has another.
    """
    if comparison.ranking is None or len(comparison.ranking.standings) < 2:
        return []
    by_name, (best, *others) = {run.name: run for run in runs}, comparison.ranking.standings
    second = min(others, key=lambda one: by_name[one.name].style == by_name[best.name].style)
    losers = partial(comparison.ranking.scorer.losers, most=None)
    sides = (
        (best.name, second.name, losers(best.score, second.score)),
        (second.name, best.name, losers(second.score, best.score)),
    )
    return [
        RowTable(
            f"Where {winner} does better than {loser}, each at its weights to keep",
            by_name[loser],
            rows,
            (winner, loser),
            (),
        )
        for winner, loser, rows in sides
        if rows
    ]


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


def places(runs: Sequence[Shown], comparison: RunComparison) -> list[Place]:
    """The runs, with the best first if they could be ranked."""
    unplaced, found = {run.name: run for run in runs}, list[Place]()
    if comparison.ranking is None:
        order = own_readings(comparison) or dict.fromkeys(unplaced, "")
        return [Place(unplaced[name], value) for name, value in order.items()]
    for standing, (value, behind, interval) in ranked_figures(comparison.ranking):
        run = unplaced.pop(standing.name)
        step = kept_step(run.analysis)
        elsewhen = None if run.keep and run.keep.step == step else step
        found.append(Place(run, value, elsewhen, behind, interval))
    return [*found, *(Place(run, behind="not ranked") for run in unplaced.values())]


def measure_title(comparison: RunComparison) -> str:
    """What the runs are put in order by, if they are."""
    if comparison.ranking:
        return comparison.ranking.scorer.quantity(comparison.ranking.scorer.name).title
    for name in comparison.by_curve:
        run = comparison.runs[name]
        basis = (run.keep and run.keep.basis) or ""
        return run.quantities[basis].title if basis in run.quantities else basis
    return ""


def without_paths(ranking: Ranking) -> Ranking:
    """The ranking with no model named by an absolute path."""
    count = len(ranking.standings)
    names = relative_names([*(one.name for one in ranking.standings), *ranking.broken])
    standings = (one._replace(name=names[place]) for place, one in enumerate(ranking.standings))
    return replace(ranking, standings=tuple(standings), broken=tuple(names[count:]))


def ranked_figures(ranking: Ranking) -> Iterator[tuple[Standing, tuple[str, str, str]]]:
    """Each model with its score, how far it is behind the best, and the interval of that."""
    values = wording.readings(*(one.score.value for one in ranking.standings))
    for one, value in zip(ranking.standings, values, strict=True):
        if one.tied:
            yield one, (value, "leads" if one.name == ranking.best else "tied", "")
        else:
            yield one, (value, *behind_figures(one.behind))


def behind_figures(behind: Difference) -> tuple[str, str]:
    """How far one is behind the best, and the interval of that, whichever way is better."""
    way = -1 if behind.estimate < 0 else 1
    ends = wording.figures(*sorted((way * behind.low, way * behind.high)))
    far = "tied" if behind.effect == "unknown" else wording.figure(abs(behind.estimate))
    return far, " to ".join(ends)
