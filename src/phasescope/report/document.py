"""The report: one page for one run, or for several on one time axis."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.comparison import RunComparison, compare
from phasescope.analysis.events import ranked
from phasescope.core import wording
from phasescope.report import text
from phasescope.report.charts import Chart, is_thinned, lone_chart, main_chart, pack_charts
from phasescope.report.clouds import pack_cloud, pack_map
from phasescope.report.examples import pack_names
from phasescope.report.focus import compared_snapshots, main_curve, opens_with_clouds
from phasescope.report.frames import Frames
from phasescope.report.lists import Listing, pack_lists
from phasescope.report.page import (
    PAGE_BYTES,
    StepLists,
    asset,
    file_name,
    render_page,
    render_template,
    size_of,
    without_folders,
)
from phasescope.report.panels import Panel, measure_title, panels, places, rival_label
from phasescope.report.recipes import Recipes
from phasescope.report.shown import Shown
from phasescope.report.text import Verdict, verdict
from phasescope.report.training import TrainingCard, training_cards

STYLES = ("verdict", "standings", "timeline", "stage", "lists", "findings")
SCRIPTS = (
    *("basics", "lists", "numbers", "scale", "clock", "plot", "lines", "charts", "events"),
    *("classes", "map", "layout", "cloud", "lens", "view", "controls", "legend", "catalogue"),
    *("examples", "player", "stage", "figure", "links", "main"),
)
# The findings that follow the advice on the first screen, in order, each with its CSS class.
_BESIDE_ADVICE = {
    text.LOST: "caution",
    text.CAUSE: "",
    text.NEXT_STEP: "",
    text.LEAKS: "caution",
    text.TRAINERS_CHOICE: "caution",
    text.CAUTION: "caution",
    text.CRITERION: "quiet",
}
# Time is drawn on a log scale when the gaps between snapshots still grow this many times over the
# last quarter. A run that is only recorded more densely at its start keeps a linear scale.
_SPREADING = 3
_FEWEST_NAME_BYTES, _LIST_BYTES = 500_000, 1_500_000
_MOST_BENEATH = 2


def _milestones(analysis: Analysis) -> list[tuple[float, str, str, str]]:
    """The step, title, value and CSS class of the first, kept, best and last reading."""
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
    for step, reading in zip(values, wording.readings(*values.values()), strict=True):
        roles = [role for role, at, _ in named if at == step]
        title = " · ".join(roles).capitalize()
        worse = step == end.step and keep.trend == "worse"
        found.append((step, title, reading, "good" if "keep" in roles else "bad" * worse))
    return sorted(found)


def _opening_stills(analysis: Analysis) -> tuple[tuple[int, int], list[str]] | None:
    """The two snapshots that the first screen shows and their titles, if it shows any."""
    if not opens_with_clouds(analysis):
        return None
    pair = compared_snapshots(analysis)
    if pair[0] == pair[1]:
        return None
    titles = ["Before", "After"] if analysis.events else ["Early", "At the end"]
    if analysis.events and ranked(analysis.events)[0].kind == "spike":
        titles[1] = "During the spike"
    for side, step in enumerate(analysis.history.steps[list(pair)]):
        for phase, name in analysis.phases:
            if name and phase.start <= step <= phase.end:
                titles[side] += f": {name}"
    return pair, titles


def _subtitle(analysis: Analysis, examples: int, width: int) -> str:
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


def render_report(analyses: Sequence[Analysis], by_recipe: RunComparison | None = None) -> str:
    """The HTML of the report. Runs and layers share the page's budget, so it stays under 15 MB.

    Given a comparison of some or all of the runs by recipe, it opens with that.
    """
    recipes = Recipes(by_recipe) if by_recipe and by_recipe.recipes else None
    several = len(analyses) > 1
    comparison = compare(analyses) if several else None
    named = comparison.runs if comparison else {analyses[0].history.name: analyses[0]}
    parts = panels(named, comparison, [*map(recipes.style_of, analyses)] if recipes else None)
    runs, first = parts[0].runs, analyses[0]
    main = main_chart(runs)
    cards = training_cards(runs)
    beneath = {} if several else _beneath(parts, cards)
    own = filter(None, [main, *beneath, *(card.gap for card in cards)])
    charts = [*dict.fromkeys(own), *(chart for panel in parts for chart in panel.charts)]
    listings = [listing for card in cards for listing in card.listings]
    verdicts = {run: verdict(run.analysis) for run in runs}
    body = render_template(
        "report.html",
        several=several,
        runs=runs,
        panels=parts,
        comparison=comparison,
        recipes=recipes,
        text=text,
        places=places,
        measure_title=measure_title,
        rival_label=rival_label,
        verdicts=verdicts,
        details={run: _details(verdicts[run], any(x.run is run for x in cards)) for run in runs},
        beside_advice=_BESIDE_ADVICE,
        main=main,
        beneath=beneath,
        training_cards=cards,
        listings=listings,
        tables=[table for panel in parts for table in panel.row_tables],
        milestones=[] if several else _milestones(first),
        opening_stills=_opening_stills(first),
        chart_places={chart: place for place, chart in enumerate(charts)},
        thinned=is_thinned(charts),
        without_folders=without_folders,
        file_name=file_name,
    )
    frames = None if several else runs[0].frames
    return render_page(
        " · ".join(recipes.comparison.seeds if recipes else named),
        body,
        styles=[asset(f"styles/{name}.css") for name in STYLES],
        scripts=[asset(f"scripts/{name}.js") for name in SCRIPTS],
        data=_data(parts, charts, listings, PAGE_BYTES - len(body.encode())),
        subtitle=_subtitle(first, frames.available, frames.width) if frames else "",
    )


def _beneath(parts: list[Panel], cards: list[TrainingCard]) -> dict[Chart, Shown | None]:
    """What the main chart leaves out of the first screen's story, with whose events go on it.

    That is each curve by which a layer or probe got worse, and the gap of a run that did.
    """
    found = dict[Chart, Shown | None]()
    for panel in parts:
        (layer,), keep = panel.runs, panel.runs[0].analysis.keep
        name = "risk" if keep and keep.course and keep.course.blurring else keep and keep.basis
        is_main = panel is parts[0] and name == main_curve(layer.analysis)
        if keep and keep.trend == "worse" and name and not is_main:
            chart = lone_chart(layer, name)
            title = f"{chart.title} · {panel.title}" if parts[1:] else chart.title
            found[replace(chart, title=title)] = layer if layer.index else None
    for card in cards:
        if card.gap and card.run.keep and card.run.keep.trend != "better":
            found[card.gap] = None
    return dict([*found.items()][:_MOST_BENEATH])


def _details(words: Verdict, has_training_card: bool) -> dict[str, str]:
    """The findings that have no place of their own on the page."""
    placed = [text.WHAT_HAPPENED, text.WHAT_TO_KEEP, *_BESIDE_ADVICE]
    placed += [text.GAP, text.SUSPECTS, text.DUPLICATES] * has_training_card
    return {label: finding for label, finding in words.findings.items() if label not in placed}


def _data(
    parts: list[Panel], charts: list[Chart], listings: list[Listing], room: int
) -> dict[str, Any]:
    step_lists = StepLists()
    runs = [run for panel in parts for run in panel.runs]
    data = {
        "unit": " or ".join(sorted({run.analysis.unit for run in runs})),
        "time": _time_axis(runs),
        "runs": [_pack_run(run, panel, step_lists) for panel in parts for run in panel.runs],
        "charts": pack_charts(charts, step_lists),
        "tables": [table.packed() for panel in parts for table in panel.row_tables],
        "lists": pack_lists(listings, _LIST_BYTES),
        "stepLists": list(step_lists.places),
    }
    return data | {"names": _names(runs, max(room - size_of(data), _FEWEST_NAME_BYTES))}


def _names(runs: list[Shown], room: int) -> list[dict[str, Any]]:
    """Each probe's names once, with the runs that have them. Queries and drawn rows come first."""
    sharing: dict[object, list[tuple[Shown, Frames]]] = {}
    for run in runs:
        if run.frames:
            probe = run.analysis.history.probe
            sharing.setdefault((probe.ids, probe.keys), []).append((run, run.frames))
    found = []
    for done, (_, group) in enumerate(sorted(sharing.items(), key=lambda one: size_of(one[0]))):
        probe = group[0][0].analysis.history.probe
        queries = np.arange(probe.retrieval.queries if probe.retrieval else 0)
        first = np.unique(np.concatenate([queries, *(frames.rows for _, frames in group)]))
        names = pack_names(probe, first, room // (len(sharing) - done))
        found.append(names | {"runs": [run.index for run, _ in group]})
        room -= size_of(names)
    return found


def _pack_run(run: Shown, panel: Panel, step_lists: StepLists) -> dict[str, Any]:
    analysis = run.analysis
    packed: dict[str, Any] = {
        "index": run.index,
        "name": run.name,
        "layer": analysis.history.layer,
        "unit": analysis.unit,
        "colour": run.style.colour,
        "sameRows": [other.index for other in run.same_rows],
        "kept": None if run.keep is None else run.keep.step,
        "events": [entry.packed(analysis) for entry in run.entries],
        "phases": [phase.to_json() | {"title": title} for phase, title in run.phases],
        "classNames": run.class_names,
    }
    if run.frames is not None:
        packed["cloud"] = pack_cloud(run, run.frames)
    if run.catalogue is not None:
        packed["catalogue"] = run.catalogue.packed(step_lists)
    if run in panel.mapped and (shapes := analysis.measurements.shapes):
        packed["map"] = pack_map(shapes.phase_map, run.share)
    if run in panel.with_classes and run.class_picture is not None:
        packed["classes"] = run.class_picture.packed(step_lists)
    return packed


def _time_axis(runs: list[Shown]) -> dict[str, Any]:
    """It spans all that was recorded, readings that were not finite too. It opens on the advice."""
    histories = [run.analysis.history for run in runs]
    logged = [curve.steps for history in histories for curve in history.scalars.values()]
    events = [event.end for run in runs for event in run.analysis.events]
    steps = np.concatenate([events, *(history.steps for history in histories), *logged])
    log = steps.min() >= 0 and all(is_log_spaced(run.analysis) for run in runs)
    keep, alone = runs[0].keep, all(run.name == runs[0].name for run in runs)
    return {
        "first": float(steps.min()),
        "last": float(steps.max()),
        "log": bool(log),
        # On a log scale, step 0 stands a little before the next one.
        "floor": float(steps[steps > 0].min()) / 2 if log else 0,
        "opensAt": keep.step if keep and alone else float(steps.max()),
    }


def is_log_spaced(analysis: Analysis) -> bool:
    """Whether the run's time is best drawn on a logarithmic scale."""
    steps = analysis.history.steps
    if len(steps) < 8:
        return False
    gaps = np.diff(steps)
    quarter = len(gaps) // 4
    earlier, later = gaps[-2 * quarter : -quarter], gaps[-quarter:]
    return bool(np.median(later) > _SPREADING * np.median(earlier))


def notebook_html(analysis: Analysis) -> str:
    """The whole report in a frame, followed by the verdict as plain HTML.

    A notebook that is not trusted removes frames. The plain verdict shows only then.
    """
    return render_template("notebook.html", page=render_report([analysis]), words=verdict(analysis))
