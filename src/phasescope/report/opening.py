"""The figures and pictures of one run's first screen."""

from typing import NamedTuple

import numpy as np

from phasescope.analysis import Analysis
from phasescope.core import wording
from phasescope.report.focus import compared_snapshots, main_curve, opens_with_clouds


class Milestone(NamedTuple):
    """A reading of the quality curve that the advice turns on. `tone` is a class in the styles."""

    title: str
    step: float
    value: str
    tone: str


def milestones(analysis: Analysis) -> list[Milestone]:
    """The first reading, the one to keep, the best and the last, in time order and each once."""
    keep = analysis.keep
    if keep is None or keep.course is None or keep.basis != main_curve(analysis):
        return []
    start, best, end = keep.course.start, keep.course.best, keep.course.end
    named = [
        ("keep", keep.step, np.nan if keep.value is None else keep.value),
        ("start", *start),
        ("best", *best),
        ("last", *end),
    ]
    values = {step: value for _, step, value in named if np.isfinite(value)}
    found = []
    for step, text in zip(values, wording.readings(*values.values()), strict=True):
        roles = [role for role, at, _ in named if at == step]
        title = " · ".join(roles).capitalize()
        worse = step == end.step and keep.trend == "worse"
        found.append(Milestone(title, step, text, "good" if "keep" in roles else "bad" * worse))
    return sorted(found, key=lambda milestone: milestone.step)


def opening_stills(analysis: Analysis) -> tuple[tuple[int, int], list[str]] | None:
    """The two snapshots that the first screen shows and their titles, if it shows any."""
    if not opens_with_clouds(analysis):
        return None
    pair = compared_snapshots(analysis)
    if pair[0] == pair[1]:
        return None
    titles = ["Before", "After"] if analysis.events else ["Early", "At the end"]
    if analysis.events and analysis.ranked_events[0].kind == "spike":
        titles[1] = "During the spike"
    for side, step in enumerate(analysis.history.steps[list(pair)]):
        for phase, name in zip(analysis.phases, analysis.phase_names, strict=True):
            if name and phase.start <= step <= phase.end:
                titles[side] += f": {name}"
    return pair, titles


def subtitle(analysis: Analysis, examples: int, width: int) -> str:
    """What was recorded, in a few words."""
    probe, count = analysis.history.probe, len(analysis.history.steps)
    facts = [f"{count:,} snapshot{'s' * (count != 1)}", f"{examples:,} examples"]
    if probe.retrieval is not None:
        facts[1:] = [
            f"{probe.retrieval.queries:,} queries",
            f"{probe.retrieval.documents:,} documents",
        ]
    if probe.labels is not None:
        facts.append(f"{len(probe.labels.names):,} classes")
    return " · ".join([*facts, f"{width:,} dimension{'s' * (width != 1)}"])
