"""The main chart as a figure for a paper or a slide."""

import io
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phasescope.analysis.analysis import Analysis
from phasescope.core.errors import InputError
from phasescope.core.wording import step
from phasescope.report.charts import Line, main_chart
from phasescope.report.document import is_log_spaced
from phasescope.report.page import without_middle
from phasescope.report.panels import panels

FORMATS = ("svg", "pdf", "png")
_LINE, _GUIDE = "#2557c7", "#5d6576"
_TONES = {"good": "#16794f", "bad": "#c0271f", "neutral": "#c2620a"}
# Text stays text, which an editor can change, and a dollar in a user's name starts no formula.
_STYLE: Any = {"svg.fonttype": "none", "pdf.fonttype": 42, "text.parse_math": False, "font.size": 9}


def render_figure(analysis: Analysis, suffix: str) -> bytes:
    """The first screen's chart, with its band, its events and the step to keep."""
    if (form := suffix.lower().lstrip(".")) not in FORMATS:
        raise InputError(
            f"a figure cannot be saved as {suffix!r}; end its name in .svg, .pdf or .png"
        )
    panel = panels({analysis.history.name: analysis}, None)[0]
    if (chart := main_chart(panel.runs)) is None:
        raise InputError(f"{analysis.history.name} has no curve to draw")
    with mpl.rc_context(_STYLE):
        figure, file = Figure(figsize=(6.4, 3.6), layout="constrained"), io.BytesIO()
        axes = figure.subplots()
        axes.spines[["top", "right"]].set_visible(False)
        for line in chart.lines:
            _draw(axes, line, analysis.unit)
        for _, entry in panel.entries:
            if entry.leading and entry.own:
                event, label = entry.event, f"{entry.title}, {entry.when(analysis.unit)}"
                lowest, alpha = (0.985, 0.6) if event.kind == "gradual" else (0, 0.15)
                colour = _TONES[entry.tone]
                axes.axvspan(event.start, event.end, lowest, color=colour, alpha=alpha, label=label)
        if is_log_spaced(analysis):
            axes.set_xscale("symlog", linthresh=np.abs(analysis.history.steps[1:]).min() or 1)
        if chart.log:
            axes.set_yscale("log")
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_scale() != "linear":
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
        title = " · ".join(filter(None, [analysis.history.name, panel.title]))
        axes.set(xlabel=analysis.unit, ylabel=without_middle(chart.title, 45))
        axes.set_title(without_middle(title, 70), loc="left")
        if axes.get_legend_handles_labels()[0]:
            figure.legend(loc="outside lower center", ncols=2, frameon=False)
        figure.savefig(file, format=form, dpi=200)
    return file.getvalue()


def _draw(axes: Axes, line: Line, unit: str) -> None:
    steps, values = line.curve
    if line.guide:  # As on the page, it does not stretch the scale.
        low, high = axes.get_ylim()
        if ((low <= values) & (values <= high)).any():
            axes.plot(steps, values, ":", color=_GUIDE, label=line.label, scaley=False)
        return
    axes.plot(steps, values, "-" if len(steps) > 1 else "o", color=_LINE)
    if line.band is not None:
        axes.fill_between(steps, *line.band, color=_LINE, alpha=0.18, lw=0, label="95% interval")
    good, tied, kept = _TONES["good"], np.isin(steps, line.tied), steps == line.kept
    if tied.any():
        axes.plot(steps[tied], values[tied], ".", color=good, label="Tied with the best")
    if line.kept is not None:
        label = f"Keep {unit} {step(line.kept)}"
        axes.plot(steps[kept], values[kept], "o", color=good, mfc="white", mew=2, ms=8, label=label)
