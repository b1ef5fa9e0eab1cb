"""A curve as a line in a chart, with its band, its marks and the levels to compare it with."""

from dataclasses import dataclass, replace

import numpy as np

from phasescope.analysis import Analysis
from phasescope.analysis.curves import Origin
from phasescope.core.arrays import Floats
from phasescope.core.history import Curve
from phasescope.report.shown import Shown, Style

_GUIDE = Style("var(--muted)", "2 4")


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
    attached = {
        other
        for name in analysis.curves
        for other in (*_band_names(analysis, name), _chance_name(analysis, name))
    }
    return [name for name in analysis.curves if name not in attached]


def _band_names(analysis: Analysis, name: str) -> list[str]:
    """The limits of a measured score. A logged curve that is only named so is no such limit."""
    limits = [f"{name}_low", f"{name}_high"]
    measured = (analysis.quantities.get(one) for one in (name, *limits))
    return limits if all(words and words.origin == Origin.MEASURED for words in measured) else []


def _chance_name(analysis: Analysis, name: str) -> str | None:
    chance = "chance_loss" if name == "probe_loss" else f"{name}_chance"
    known = name == "probe_loss" or _band_names(analysis, name)
    return chance if known and chance in analysis.curves else None


def guides_of(run: Shown, name: str) -> list[Line]:
    """The level of chance or the paper's threshold, where the curve has one."""
    analysis, rule = run.analysis, run.analysis.rule
    if chance := _chance_name(analysis, name):
        return [replace(line_of(run, chance, "chance", _GUIDE), guide=True)]
    if rule is None or name != f"r2/{rule.latent}":
        return []
    level = Curve(analysis.curves[name].steps[[0, -1]], np.full(2, rule.level))
    line = line_of(run, name, f"the paper's threshold for {rule.latent}", _GUIDE)
    return [replace(line, curve=level, guide=True)]
