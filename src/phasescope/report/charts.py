"""Which curves share a chart, which charts come first, and how each is scaled."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from phasescope.analysis import Analysis
from phasescope.analysis.story import told_events
from phasescope.report.focus import featured_latent, main_curve
from phasescope.report.lines import Line, drawn_curves, guides_of, line_of
from phasescope.report.shown import LINE_COLOURS, Shown, line_style

FEWEST_FIRST, MOST_FIRST = 3, 5
# Positive losses whose largest value is this many times their smallest get a logarithmic scale.
_WIDE_RANGE = 10

_TELLING = ("conserved_share", "r2/", "knn_accuracy", "shape_distance", "effective_rank")


@dataclass(eq=False)
class Chart:
    """Lines on one pair of axes. `first` charts show at once, and the others on request."""

    title: str
    meaning: str
    rank: tuple[int, int]
    lines: list[Line] = field(default_factory=list)
    first: bool = False

    @property
    def runs(self) -> list[int]:
        """The runs that have a line in it."""
        return sorted({line.run for line in self.lines})

    @property
    def log(self) -> bool:
        """Whether it shows a loss that spans more than a decade."""
        values = np.concatenate([line.curve.values for line in self.lines if not line.guide])
        is_loss = any("loss" in line.name.lower() for line in self.lines)
        return bool(is_loss and values.max() > _WIDE_RANGE * values.min() > 0)

    def shows(self, run: int, name: str) -> bool:
        """Whether one run's curve is among its lines."""
        return any(line.run == run and line.name == name for line in self.lines)


def charts(runs: Sequence[Shown]) -> list[Chart]:
    """Every curve in some chart: one run's by their families, and several runs' by their names."""
    found = _by_family(runs[0]) if len(runs) == 1 else _by_name(runs)
    found.sort(key=lambda chart: chart.rank)
    for place, chart in enumerate(found):
        chart.first = place < (MOST_FIRST if chart.rank < (3, len(_TELLING)) else FEWEST_FIRST)
    return found


def main_chart(runs: Sequence[Shown]) -> Chart | None:
    """The first screen's chart: the curve that tells most, in each run that has it."""
    bases = [run.keep.basis for run in runs if run.keep and runs[1:]]
    wanted = [name for name in (*bases, *(main_curve(run.analysis) for run in runs)) if name]
    if not wanted:
        return None
    name = max(wanted, key=lambda one: sum(one in run.analysis.curves for run in runs))
    having = [run for run in runs if name in run.analysis.curves]
    if len(runs) > 1:
        return _across(having, name)
    run, words = runs[0], runs[0].analysis.quantities[name]
    line = line_of(run, name, "", line_style(0))
    if run.keep is not None and run.keep.step in line.curve.steps:
        line = replace(line, kept=run.keep.step)
    return Chart(words.title, words.meaning, (0, 0), [line, *guides_of(run, name)])


def _by_family(run: Shown) -> list[Chart]:
    """A family with more members than there are colours goes on in further charts."""
    analysis, families = run.analysis, dict[tuple[bool, str], list[str]]()
    for name in sorted(drawn_curves(analysis), key=lambda name: _rank(analysis, name)):
        family = analysis.quantities[name].family
        families.setdefault((bool(family), family or name), []).append(name)
    found = []
    for names in families.values():
        for start in range(0, len(names), LINE_COLOURS):
            part = names[start : start + LINE_COLOURS]
            words = analysis.quantities[part[0]]
            title = (words.family or words.title) + (", continued" if start else "")
            labels = [analysis.quantities[name].member if names[1:] else "" for name in part]
            lines = [
                line_of(run, name, label, line_style(place))
                for place, (name, label) in enumerate(zip(part, labels, strict=True))
            ]
            lines += [guide for name in part for guide in guides_of(run, name)]
            title = title if names[1:] or words.family.startswith(words.title) else words.title
            found.append(Chart(title, words.meaning, _rank(analysis, part[0]), lines))
    return found


def _by_name(runs: Sequence[Shown]) -> list[Chart]:
    having = dict[str, list[Shown]]()
    for run in runs:
        for name in drawn_curves(run.analysis):
            having.setdefault(name, []).append(run)
    return [_across(some, name) for name, some in having.items()]


def _across(runs: Sequence[Shown], name: str) -> Chart:
    """One curve of several runs. It ranks as high as it does in any of them."""
    words = runs[0].analysis.quantities[name]
    lines = [replace(line_of(run, name, run.name, run.style), tied=()) for run in runs]
    return Chart(words.title, words.meaning, min(_rank(run.analysis, name) for run in runs), lines)


def _rank(analysis: Analysis, name: str) -> tuple[int, int]:
    """The basis and the loss, then curves that show an event, then the user's, then the telling."""
    if name == main_curve(analysis):
        return 0, 0
    if analysis.keep is not None and name == analysis.keep.basis:
        return 0, 1
    if name == analysis.history.loss_name:
        return 0, 2
    for place, event in enumerate(told_events(analysis)):
        if name in event.curves[:1]:
            return 1, place
    if name in analysis.custom or name in analysis.searched:
        return 2, 0
    kind = name[: name.find("/") + 1] or name
    if kind not in _TELLING or (kind == "r2/" and name != f"r2/{featured_latent(analysis)}"):
        return 3, len(_TELLING)
    return 3, _TELLING.index(kind)
