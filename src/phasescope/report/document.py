"""The report: one page for one run, or for several on one time axis."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from phasescope.analysis import Analysis, verdict, wording
from phasescope.analysis.findings import loss_sentence
from phasescope.analysis.verdict import timing
from phasescope.report.charts import LINE_COLOURS, charts
from phasescope.report.colours import colourings
from phasescope.report.focus import compared_snapshots
from phasescope.report.frames import MOST_FRAMES, MOST_POINTS, Frames
from phasescope.report.packing import pack_cloud, pack_map
from phasescope.report.page import asset, render_page, render_template
from phasescope.transitions import Phase

STYLES = ("verdict", "timeline", "stage", "changes")
SCRIPTS = (
    *("basics", "scale", "clock", "plot", "timeline", "map"),
    *("cloud", "view", "controls", "legend", "stage", "player", "main"),
)
# Time is drawn on a log scale when the last gap between snapshots is this many times the first.
_SPREADING = 20


@dataclass(frozen=True)
class Shown:
    """A run as the page shows it. `frames` is None for a log of curves alone."""

    analysis: Analysis
    colour: str
    frames: Frames | None

    @property
    def titled_phases(self) -> list[tuple[Phase, str]]:
        """Each phase with its own name, or else its number."""
        names = self.analysis.phase_names
        titles = [name.capitalize() or f"Phase {number}" for number, name in enumerate(names, 1)]
        return list(zip(self.analysis.phases, titles, strict=True))


def render_report(analyses: Sequence[Analysis]) -> str:
    """The HTML of the report. Runs share the page's budget of points, so it stays under 15 MB."""
    share = len(analyses) ** -0.5
    runs = [
        Shown(analysis, LINE_COLOURS[index % len(LINE_COLOURS)], _frames(analysis, share))
        for index, analysis in enumerate(analyses)
    ]
    units = {analysis.unit for analysis in analyses}
    unit, drawn = " or ".join(sorted(units)), charts(analyses)
    body = render_template(
        "report.html",
        runs=runs,
        clouds=[run.frames for run in runs if run.frames],
        charts=drawn,
        unit=unit,
        mixed_units=len(units) > 1,
        verdict=verdict,
        timing=timing,
        loss_sentence=loss_sentence,
        compared_snapshots=compared_snapshots,
        resolution=_resolution,
        wording=wording,
    )
    data = {
        "unit": unit,
        "logTime": all(map(_is_log_spaced, analyses)),
        "runs": [_pack_run(run) for run in runs],
        "charts": [asdict(chart) for chart in drawn],
    }
    return render_page(
        " · ".join(analysis.history.name for analysis in analyses),
        body,
        styles=[asset(f"styles/{name}.css") for name in STYLES],
        scripts=[asset(f"scripts/{name}.js") for name in SCRIPTS],
        data=data,
    )


def _frames(analysis: Analysis, share: float) -> Frames | None:
    if analysis.phase_map is None:
        return None
    return Frames.of(analysis, int(share * MOST_FRAMES), int(share * MOST_POINTS))


def _pack_run(run: Shown) -> dict[str, Any]:
    analysis, frames = run.analysis, run.frames
    packed: dict[str, Any] = {
        "unit": analysis.unit,
        "colour": run.colour,
        "transitions": [transition.to_json() for transition in analysis.transitions],
        "phases": [phase.to_json() | {"title": title} for phase, title in run.titled_phases],
    }
    if frames is not None and analysis.phase_map is not None:
        packed["cloud"] = pack_cloud(analysis, frames, colourings(analysis, frames))
        packed["map"] = pack_map(analysis.phase_map)
    return packed


def _is_log_spaced(analysis: Analysis) -> bool:
    gaps = np.diff(analysis.history.steps)
    if len(gaps) < 4 or analysis.history.steps[0] < 0:
        return False
    quarter = len(gaps) // 4
    return bool(np.median(gaps[-quarter:]) > _SPREADING * np.median(gaps[:quarter]))


def _resolution(analysis: Analysis) -> str:
    steps, units = analysis.history.steps, wording.plural(analysis.unit)
    if len(steps) < 2:
        return "There is one snapshot."
    gaps = dict.fromkeys(map(wording.step, np.sort(np.diff(steps))[[0, -1]]))
    return (
        f"There are {len(steps):,} snapshots, from {analysis.unit} {wording.step(steps[0])} to "
        f"{wording.step(steps[-1])}. The gap between them, in {units}, is {' to '.join(gaps)}; "
        "no time can be told more finely."
    )
