"""The charts: their lines, which share one and which come first, and the readings they hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.curves import Origin
from phasescope.core.arrays import Floats, Ints
from phasescope.core.history import Curve
from phasescope.report.focus import featured_latent, main_curve
from phasescope.report.page import StepLists, packed
from phasescope.report.shown import LINE_COLOURS, Shown, Style, line_style
from phasescope.report.text.overall import leading_events

_GUIDE = Style("var(--muted)", "2 4")

FEWEST_FIRST, MOST_FIRST = 3, 5
MOST_BANDS = 4  # The intervals of more runs would hide their lines.
# Positive losses whose largest value is this many times their smallest get a logarithmic scale.
_WIDE_RANGE = 10

_TELLING = ("r2/", "knn_accuracy", "shape_distance", "effective_rank")

# All curves together keep this many readings, which take up to 21 bytes each.
MOST_READINGS = 150_000
FEWEST_A_LINE, MOST_A_LINE = 40, 20_000
FEWEST_DIGITS, MOST_DIGITS = 3, 15


@dataclass(frozen=True, eq=False, kw_only=True)
class Line:
    """One curve in a chart.

    Attributes:
        name: The curve's name in its run.
        run: The index of that run on the page.
        style: Its colour and dashes.
        guide: Whether it is a level to compare with, which does not stretch the scale.
        band: The lower and upper limits of its 95% interval, at the same steps.
        kept: The step to keep, on the curve that the advice rests on.
        tied: The steps that are tied with the best, likewise.
        named_steps: Steps that the page's words name, whose readings are never thinned away.
    """

    name: str
    run: int
    label: str
    unit: str
    curve: Curve
    style: Style
    guide: bool = False
    band: tuple[Floats, Floats] | None = None
    kept: float | None = None
    tied: tuple[float, ...] = ()
    named_steps: tuple[float, ...] = ()


def line_of(run: Shown, name: str, label: str, style: Style) -> Line:
    """One of a run's curves, with its band and the marks of the advice."""
    analysis, keep, curve = run.analysis, run.keep, run.analysis.curves[name]
    named = [time for event in analysis.events for time in (event.start, event.at, event.end)]
    line = Line(name=name, run=run.index, label=label, unit=analysis.unit, curve=curve, style=style)
    if limits := _band_names(analysis, name):
        low, high = (analysis.curves[limit].values for limit in limits)
        line = replace(line, band=(low, high))
    if keep is not None:
        named += [keep.step, keep.earliest, *([keep.course.best.step] if keep.course else [])]
        if analysis.keep is not None and name == analysis.keep.basis and keep.step in curve.steps:
            line = replace(line, kept=keep.step)
        if analysis.keep is keep and name == keep.basis:
            line = replace(line, tied=tuple(step for step in keep.tied if step != keep.step))
    return replace(line, named_steps=tuple(named))


def drawn_curves(analysis: Analysis) -> list[str]:
    """The curves that get a line of their own, since they are no other curve's band or guide."""
    bands = {limit for name in analysis.curves for limit in _band_names(analysis, name)}
    guides = {id(guide[1]) for name in analysis.curves if (guide := _guide(analysis, name))}
    return [n for n, curve in analysis.curves.items() if n not in bands and id(curve) not in guides]


def _band_names(analysis: Analysis, name: str) -> list[str]:
    """The limits of a measured score. A logged curve that is only named so is no such limit."""
    limits = [f"{name}_low", f"{name}_high"]
    measured = (analysis.quantities.get(one) for one in (name, *limits))
    return limits if all(words and words.origin == Origin.MEASURED for words in measured) else []


def _guide(analysis: Analysis, name: str) -> tuple[str, Curve] | None:
    chance = analysis.curves.get(f"{name}_chance") if _band_names(analysis, name) else None
    return ("chance", chance) if chance else analysis.remarks.guides.get(name)


def guides_of(run: Shown, name: str) -> list[Line]:
    """The level to compare a curve with, such as that of chance, if it has one."""
    if (guide := _guide(run.analysis, name)) is None:
        return []
    (label, curve), unit = guide, run.analysis.unit
    return [
        Line(name="", run=run.index, label=label, unit=unit, curve=curve, style=_GUIDE, guide=True)
    ]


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
    return _across(having, name) if runs[1:] else lone_chart(runs[0], name)


def lone_chart(run: Shown, name: str) -> Chart:
    """One curve, with the step to keep and which way is better."""
    words, line = run.analysis.quantities[name], line_of(run, name, "", line_style(0))
    if run.keep is not None and run.keep.step in line.curve.steps:
        line = replace(line, kept=run.keep.step)
    meaning = words.meaning
    if not meaning and run.keep and name == run.keep.basis:
        meaning = f"{run.analysis.measurements.criterion.better} is better.".capitalize()
    return Chart(words.title, meaning, (0, 0), [line, *guides_of(run, name)])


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
    if len(lines) > MOST_BANDS:
        lines = [replace(line, band=None) for line in lines]
    return Chart(words.title, words.meaning, min(_rank(run.analysis, name) for run in runs), lines)


def _rank(analysis: Analysis, name: str) -> tuple[int, int]:
    """The basis and the loss, then curves that show an event, then the user's, then the telling."""
    if name == main_curve(analysis):
        return 0, 0
    if analysis.keep is not None and name == analysis.keep.basis:
        return 0, 1
    if name == analysis.history.loss_name:
        return 0, 2
    if (companion := analysis.measurements.judge.companion) and name == companion.criterion.metric:
        return 0, 3
    for place, event in enumerate(leading_events(analysis)):
        if name in event.curves[:1]:
            return 1, place
    is_log, origin = analysis.measurements.shapes is None, analysis.quantities[name].origin
    if origin == Origin.CUSTOM or (is_log and name in analysis.measurements.searched):
        return 2, 0
    if name in analysis.remarks.featured:
        return 3, -1
    kind = name[: name.find("/") + 1] or name
    if kind not in _TELLING or (kind == "r2/" and name != f"r2/{featured_latent(analysis)}"):
        return 3, len(_TELLING)
    return 3, _TELLING.index(kind)


def pack_charts(charts: Sequence[Chart], step_lists: StepLists) -> list[dict[str, Any]]:
    """The charts with their readings in full precision, each at its own step."""
    most = _allowance(_lengths(charts))
    return [
        {
            "runs": chart.runs,
            "log": chart.log,
            "lines": [_pack_line(line, most, step_lists) for line in chart.lines],
        }
        for chart in charts
    ]


def is_thinned(charts: Sequence[Chart]) -> bool:
    """Whether some curve is too long for the page to hold all of its readings."""
    return max(_lengths(charts), default=0) > _allowance(_lengths(charts))


def telling_digits(values: Floats, *, exact: bool = True) -> int:
    """The significant digits that tell readings apart.

    Unless they are estimates, whose last digits are noise, those of a final plateau count too.
    """
    parts = [values, values[-max(len(values) // 10, 4) :]] if exact else [values]
    return max(_digits_to_part(part, float(np.ptp(values))) for part in parts)


def _digits_to_part(values: Floats, whole_range: float) -> int:
    """The digits that part the middle half of the values into ten levels or more."""
    low, middle, high = np.sort(values)[np.array([1, 2, 3]) * len(values) // 4]
    spread = (high - low) or np.ptp(values)
    if not spread or not middle:
        return FEWEST_DIGITS
    # A curve that has all but stopped needs no more than can be seen of its whole range.
    finest = max(spread / 10, whole_range / 1000)
    digits = np.floor(np.log10(abs(middle))) - np.floor(np.log10(finest)) + 1
    return int(np.clip(digits, FEWEST_DIGITS, MOST_DIGITS))


def _lengths(charts: Sequence[Chart]) -> list[int]:
    return [len(line.curve.steps) for chart in charts for line in chart.lines]


def _allowance(lengths: list[int]) -> int:
    """The most readings that a line may keep. Short lines leave their share to long ones."""
    left = MOST_READINGS
    for done, length in enumerate(sorted(lengths)):
        if length * (len(lengths) - done) > left:
            return int(np.clip(left // (len(lengths) - done), FEWEST_A_LINE, MOST_A_LINE))
        left -= length
    return MOST_A_LINE


def _pack_line(line: Line, most: int, step_lists: StepLists) -> dict[str, Any]:
    steps, values = line.curve
    kept = np.union1d(_outline(values, most), np.flatnonzero(np.isin(steps, line.named_steps)))
    found = {
        "label": line.label,
        **line.style._asdict(),
        "unit": line.unit,
        "guide": line.guide,
        "level": line.guide and bool(np.all(values == values[0])),
        "digits": telling_digits(values, exact=line.band is None),
        "x": step_lists.place_of(steps[kept]),
        "y": packed(values[kept], "<f8"),
        "tied": np.intersect1d(line.tied, steps[kept]).tolist(),
    }
    if line.kept is not None:
        found["kept"] = line.kept
    if line.band is not None:
        found["low"], found["high"] = (packed(limit[kept], "<f8") for limit in line.band)
    return found


def _outline(values: Floats, most: int) -> Ints:
    """The indices of about `most` readings: the ends, and the extremes of equal stretches."""
    if len(values) <= most:
        return np.arange(len(values))
    length = -(-2 * len(values) // most)
    stretches = np.pad(values, (0, -len(values) % length), mode="edge").reshape(-1, length)
    starts = length * np.arange(len(stretches))
    extremes = [starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)]
    return np.unique(np.concatenate([[0, len(values) - 1], *extremes]))
