"""A sweep's report, one offline page with a link to each run, and its two charts."""

import base64
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from jinja2 import Template

from phasescope.core.wording import time
from phasescope.report.page import render_page
from phasescope.training.sweep.groups import SweepGroup, SweepSummary, Trial
from phasescope.training.sweep.sentences import describe, describe_median, findings, headline
from phasescope.training.sweep.timing import FEWEST_RUNS, RunTimes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STYLE = """
.charts { display: grid; gap: 18px; margin-top: 12px; align-items: start; }
.charts { grid-template-columns: repeat(auto-fill, minmax(min(100%, 340px), 1fr)); }
.charts.wide { grid-template-columns: repeat(auto-fill, minmax(min(100%, 480px), 1fr)); }
.charts img { display: block; width: 100%; max-width: 520px; }
main > section.first { margin-top: 22px; }
details { margin-top: 10px; }
@media screen and (prefers-color-scheme: dark) {
  .charts img { filter: invert(1) hue-rotate(180deg) brightness(1.3); mix-blend-mode: screen; }
}
"""
GroupJson = Mapping[str, Any]
"""A group as `SweepGroup.to_json` gives it, so that `summary.json` is enough for a chart."""

# The two rules' marks stand this many points to the left and to the right of their setting.
_SIDESTEP = 4
_MOST_LEVEL = 4  # The labels of more settings stand upright, or they might run together.
_MOST_NAMED = 10  # With more seeds than colours, all curves get the same.


class _Chart(NamedTuple):
    title: str
    source: str


def render_sweep(summary: SweepSummary) -> str:
    """The page, whose links are relative to the sweep's folder."""
    text = (
        files("phasescope.training.sweep").joinpath("sweep_page.html").read_text(encoding="utf-8")
    )
    body = Template(text, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        summary=summary,
        groups=summary.in_order(),
        headline=headline(summary),
        findings=findings(summary),
        fewest_runs=FEWEST_RUNS,
        timing=list(_timing_charts(summary)),
        curves=[_curve_chart(group) for group in summary.in_order() if group.order_parameter],
        describe=describe,
        describe_median=describe_median,
        link=_link,
        time=time,
    )
    return render_page(f"Sweep {summary.folder.resolve().name}", body, styles=[_STYLE])


def _timing_charts(summary: SweepSummary) -> Iterator[_Chart]:
    """Times against the first setting that varies, in a chart for each combination of the rest."""
    if not (varied := summary.varied):
        return
    against, *rest = varied
    series: dict[str, list[SweepGroup]] = {}
    for group in summary.in_order():
        if group.trials:
            others = describe({key: group.settings[key] for key in rest})
            series.setdefault(others, []).append(group)
    rule = summary.order_parameter and "R² of {} above {:g}".format(*summary.order_parameter)
    title = f"Transition time against {'α' if against == 'alpha' else against}"
    for others, groups in series.items():
        plain = [group.to_json() for group in groups]
        draw = partial(draw_timing, groups=plain, rule=rule, against=against)
        yield _Chart(f"{title}, at {others}" if rest else title, _picture(draw, (4.4, 3.3)))


def _curve_chart(group: SweepGroup) -> _Chart:
    outcomes = {one.seed: times for one in group.trials if (times := RunTimes.load(one.folder))}
    draw = partial(draw_curves, outcomes=outcomes.values(), seeds=[*outcomes])
    return _Chart(describe(group.settings), _picture(draw, (4.0, 2.7)))


def _picture(draw: Callable[["Axes"], None], inches: tuple[float, float]) -> str:
    """A PNG as an address. Unlike an SVG, it stays small however many runs it shows."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=inches, layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    draw(axes)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=180)
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"


def _link(trial: Trial) -> str:
    page = "report.html" if (trial.folder / "report.html").exists() else ""
    return quote(f"runs/{trial.folder.name}/{page}", safe="/=")


def draw_timing(
    axes: "Axes", groups: Sequence[GroupJson], rule: str | None, against: str = "alpha"
) -> None:
    """Transition time against a setting: each run, and each median with its 95% interval.

    `rule` names the R² rule in the legend. Without one, only the detector's times are drawn.
    """
    from matplotlib.ticker import LogLocator, NullLocator

    values = [g["alpha"] if against == "alpha" else g["settings"][against] for g in groups]
    on_scale = all(type(value) in (int, float) and value > 0 for value in values)
    places = values if on_scale else list(range(len(values)))
    placed = sorted(zip(places, groups, strict=True), key=lambda pair: pair[0])
    axes.set(xscale="log" if on_scale else "linear", yscale="log")
    _draw_rule(axes, placed, by_r2=False, label="detector", joined=on_scale)
    if rule:
        with_rule = [(place, group) for place, group in placed if group["r2_rule"]]
        _draw_rule(axes, with_rule, by_r2=True, label=rule, joined=on_scale)
    if any(line.get_marker() == "^" for line in axes.lines):
        axes.plot([], [], "^", color="0.5", fillstyle="none", label="ended without one")
    axes.set(xlabel="α" if against == "alpha" else against, ylabel="epoch of the transition")
    axes.set_xticks(places, [str(value).removesuffix(".0") for value in values])
    axes.tick_params("x", rotation=90 * (len(values) > _MOST_LEVEL))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.tick_params(labelsize="small")
    axes.margins(x=0.12)
    axes.autoscale_view()
    low, high = axes.get_ylim()
    axes.set_ylim(low / 1.3, high * 1.3)  # Wide enough for two ticks, however close the runs are.
    ticks = (1, 2, 5) if high > 4 * low else (1, 1.5, 2, 3, 4, 5, 7)
    axes.yaxis.set(major_locator=LogLocator(subs=ticks), minor_locator=NullLocator())
    axes.yaxis.set_major_formatter("{x:g}")
    # Above the axes, where it can cover nothing.
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, borderaxespad=0)


def _draw_rule(
    axes: "Axes",
    placed: Sequence[tuple[float, GroupJson]],
    *,
    by_r2: bool,
    label: str,
    joined: bool,
) -> None:
    from matplotlib.transforms import ScaledTranslation

    key, colour, side = ("passage", "C1", 1) if by_r2 else ("transition", "C0", -1)
    sidestep = ScaledTranslation(side * _SIDESTEP / 72, 0, axes.figure.dpi_scale_trans)

    def plot(xs: Sequence[float], ys: Sequence[float], form: str, **style: Any) -> None:
        if ys:
            # The shift comes after the plot call, which sets the limits from unshifted points.
            (line,) = axes.plot(xs, ys, form, color=colour, **style)
            line.set_transform(axes.transData + sidestep)

    medians = []
    for x, group in placed:
        trials, timing = group["trials"], group["r2_rule"] if by_r2 else group
        seen = [trial[key] for trial in trials if trial[key] is not None]
        unseen = [trial["end"] for trial in trials if trial[key] is None]
        plot([x] * len(seen), seen, ".", alpha=0.45, markeredgewidth=0)
        plot([x] * len(unseen), unseen, "^", fillstyle="none")
        if timing["low"] is not None:
            top = timing["high"] or max(trial["end"] for trial in trials)
            plot([x, x], [timing["low"], top], "-" if timing["high"] else ":")
        medians.append(timing["median"] or float("nan"))
    plot([x for x, _ in placed], medians, "o-" if joined else "o", label=label)


def draw_curves(axes: "Axes", outcomes: Iterable[RunTimes], seeds: Sequence[int] = ()) -> None:
    """The order parameter's R² in each run, with a dot where the detector puts the transition."""
    from numpy import interp

    named = 0 < len(seeds) <= _MOST_NAMED
    for place, outcome in enumerate(outcomes):
        if not outcome.order_parameter:
            continue
        if not axes.lines:
            axes.axhline(outcome.order_parameter[1], color="0.5", linestyle=":", linewidth=1)
            axes.set(xlabel="epoch", ylabel=f"R² of {outcome.order_parameter[0]}", ylim=(0, 1))
        colour, label = (f"C{place}", f"seed {seeds[place]}") if named else ("C1", None)
        axes.plot(outcome.steps, outcome.r2, color=colour, alpha=0.7, lw=0.8, label=label)
        if outcome.transition is not None:
            level = interp(outcome.transition, outcome.steps, outcome.r2)
            axes.plot(
                outcome.transition, level, "o", color=colour if named else "C0", ms=3.5, zorder=3
            )
    if named and axes.lines:
        axes.legend(fontsize="x-small", frameon=False, ncols=1 + (len(seeds) > 5))
