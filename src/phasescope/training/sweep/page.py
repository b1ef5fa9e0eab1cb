"""A sweep's report: one offline page, with a link to each run."""

import base64
import io
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from jinja2 import Template

from phasescope.core.wording import time
from phasescope.report import render_page
from phasescope.training.sweep.charts import draw_curves, draw_timing
from phasescope.training.sweep.outcome import RunTimes
from phasescope.training.sweep.story import findings, headline
from phasescope.training.sweep.summary import Group, Summary, Trial, describe
from phasescope.training.sweep.timing import FEWEST_RUNS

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


class _Chart(NamedTuple):
    title: str
    source: str


def render_report(summary: Summary) -> str:
    """The page, whose links are relative to the sweep's folder."""
    text = files("phasescope.training.sweep").joinpath("page.html").read_text(encoding="utf-8")
    body = Template(text, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        summary=summary,
        groups=summary.in_order(),
        headline=headline(summary),
        findings=findings(summary),
        fewest_runs=FEWEST_RUNS,
        timing=list(_timing_charts(summary)),
        curves=[_curve_chart(group) for group in summary.in_order() if group.order_parameter],
        link=_link,
        time=time,
    )
    return render_page(f"Sweep {summary.folder.resolve().name}", body, styles=[_STYLE])


def _timing_charts(summary: Summary) -> Iterator[_Chart]:
    """Times against the first setting that varies, in a chart for each combination of the rest."""
    if not (varied := summary.varied):
        return
    against, *rest = varied
    series: dict[str, list[Group]] = {}
    for group in summary.in_order():
        if group.trials:
            others = describe({key: group.settings[key] for key in rest})
            series.setdefault(others, []).append(group)
    rule = summary.order_parameter and "R² of {} above {:g}".format(*summary.order_parameter)
    title = f"Transition time against {'α' if against == 'alpha' else against}"
    for others, groups in series.items():
        plain = [group.to_json() for group in groups]
        draw = partial(draw_timing, groups=plain, rule=rule, against=against)
        yield _Chart(f"{title}, at {others}" if others else title, _picture(draw, (4.4, 3.3)))


def _curve_chart(group: Group) -> _Chart:
    outcomes = filter(None, (RunTimes.load(trial.folder) for trial in group.trials))
    return _Chart(group.name, _picture(partial(draw_curves, outcomes=outcomes), (4.0, 2.7)))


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
