"""Which curves share a chart, which charts come first, and how each is scaled."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from phasescope.analysis import Analysis
from phasescope.arrays import Floats
from phasescope.history import Curve
from phasescope.report.focus import featured_latent

LINE_COLOURS = ("#2557c7", "#0f9384", "#9254c8", "#b9870b", "#c93d73", "#4f9a2e", "#66738a")
GUIDE_COLOUR = "#858c9b"
MOST_LINES = 8
MOST_CHARTS = 120
FEWEST_FIRST, MOST_FIRST = 3, 6
# A chart is a few hundred pixels wide; longer curves keep the extremes of this many stretches.
STRETCHES = 600
# Positive curves whose largest value is this many times their smallest get a logarithmic scale.
_WIDE_RANGE = 10

_FIRST = (
    *("conserved_share", "r2/", "knn_accuracy", "shape_distance"),
    *("risk", "probe_loss", "singular_value/"),
)
_GUIDES = ("chance_loss", "risk_chance")
_BAND = ("risk_low", "risk_high")


@dataclass
class Chart:
    """Lines on one pair of axes. `first` charts show at once, and the others on request."""

    title: str
    meaning: str
    rank: int
    first: bool = False
    log: bool = False
    lines: list[dict[str, Any]] = field(default_factory=list)


def charts(analyses: Sequence[Analysis]) -> list[Chart]:
    """One run gets a chart for each family of curves; several get one for each curve."""
    found: dict[tuple[bool, str], Chart] = {}
    for run, analysis in enumerate(analyses):
        for name in sorted(analysis.curves, key=partial(_rank, analysis)):
            words = analysis.quantities[name]
            if name in _BAND or (name in _GUIDES and len(analyses) > 1):
                continue
            shared = len(analyses) == 1 and bool(words.family)
            title = words.family if shared else words.title
            rank = _rank(analysis, name)
            chart = found.setdefault((shared, title), Chart(title, words.meaning, rank))
            chart.log |= "loss" in name.lower()
            if len(analyses) > 1:
                chart.lines.append(_line(analysis, name, analysis.history.name, run))
            elif len(chart.lines) < MOST_LINES:
                colour = sum(not line["guide"] for line in chart.lines)
                chart.lines += [_line(analysis, name, words.member, colour)]
                chart.lines += _rule_line(analysis, name)
    ordered = sorted(found.values(), key=lambda chart: chart.rank)[:MOST_CHARTS]
    for place, chart in enumerate(ordered):
        values = np.concatenate([line["y"] for line in chart.lines])
        chart.log = bool(chart.log and values.max() > _WIDE_RANGE * values.min() > 0)
        chart.first = place < (MOST_FIRST if chart.rank < len(_FIRST) else FEWEST_FIRST)
        chart.lines.sort(key=lambda line: line["guide"])
    return ordered


def rounded(values: Floats, digits: int = 5) -> list[float]:
    """Values with no more significant digits than a chart can show, to keep the page small."""
    return [float(f"{value:.{digits}g}") for value in values.tolist()]


def _rank(analysis: Analysis, name: str) -> int:
    """The loss, the user's own metrics and curves that step; then the telling built-in ones."""
    if name == "loss":
        return -2
    if name in analysis.found_in or name in analysis.custom:
        return -1
    if name in analysis.searched or (name == "ari" and analysis.curve_steps[name]):
        return 0
    if name.startswith("r2/") and name != f"r2/{featured_latent(analysis)}":
        return len(_FIRST)
    kind = name[: name.find("/") + 1] or name
    return _FIRST.index(kind) if kind in _FIRST else len(_FIRST)


def _line(analysis: Analysis, name: str, label: str, colour: int) -> dict[str, Any]:
    curve, guide = _thinned(analysis.curves[name]), name in _GUIDES
    line = {
        "label": label,
        "colour": GUIDE_COLOUR if guide else LINE_COLOURS[colour % len(LINE_COLOURS)],
        "guide": guide,
        "x": curve.steps.tolist(),
        "y": rounded(curve.values),
    }
    if name == "risk" and name not in analysis.custom and _BAND[0] in analysis.curves:
        low, high = (rounded(analysis.curves[limit].values) for limit in _BAND)
        line |= {"low": low, "high": high}
    return line


def _rule_line(analysis: Analysis, name: str) -> list[dict[str, Any]]:
    rule = analysis.rule
    if rule is None or name != f"r2/{rule.latent}":
        return []
    ends = analysis.curves[name].steps[[0, -1]].tolist()
    label = f"the paper's rule for {rule.latent}"
    return [
        {"label": label, "colour": GUIDE_COLOUR, "guide": True, "x": ends, "y": [rule.level] * 2}
    ]


def _thinned(curve: Curve) -> Curve:
    if len(curve.steps) <= 2 * STRETCHES:
        return curve
    kept = {0, len(curve.steps) - 1}
    for rows in np.array_split(np.arange(len(curve.steps)), STRETCHES):
        kept |= {rows[curve.values[rows].argmin()], rows[curve.values[rows].argmax()]}
    return Curve(curve.steps[sorted(kept)], curve.values[sorted(kept)])
