"""The details of a verdict: a sentence or two on each further question that this run allows."""

from collections.abc import Callable

import numpy as np

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.curves import Origin
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.scoring import Scorer
from phasescope.analysis.scoring.rank_metrics import REVERSE
from phasescope.analysis.series import CurveSeries
from phasescope.core.curve_names import is_rate
from phasescope.core.wording import figure, figures, listing, quoted, readings, step
from phasescope.report.text import training_data
from phasescope.report.text.causes import why
from phasescope.report.text.quality import amount, how_it_went, noun
from phasescope.transitions import State

# These two bear on the advice, so a page shows them beside it.
TRAINERS_CHOICE, CAUTION = "The trainer's best", "Caution"
LOST = "What it lost"  # So does a sure loss on any further layer or probe.
_SPENT = 0.01  # A learning rate below this share of its peak has run out.


def findings(run: Analysis) -> dict[str, str]:
    """The answers that this run allows, by label, each followed by any remark under that label."""
    answers = {LOST: _other_layers(run, losing=True), **why(run)}
    answers |= {label: answer(run) for label, answer in _QUESTIONS.items()}
    for label, remark in run.remarks.findings.items():
        answers[label] = f"{answers.get(label, '')} {remark}".strip()
    return {label: answer for label, answer in answers.items() if answer}


def dissenting_curves(run: Analysis) -> list[str]:
    """The peers of a logged criterion that surely went the other way from start to end."""
    keep = run.keep
    if keep is None or keep.series is None or keep.course is None or keep.course.overall is None:
        return []
    opposite, found = {"better": "worse", "worse": "better"}.get(keep.course.overall.effect), []
    for name in keep.series.peers:
        if (curve := run.curve(name, Origin.LOGGED)) is not None:
            change = CurveSeries(keep.series.criterion, curve).change(*curve.steps[[0, -1]])
            found += [name] if change and change.effect == opposite else []
    return found


def can_go_on(run: Analysis) -> bool:
    """Whether the run is sound, and its learning rate has not run out."""
    rates = [curve.values for name, curve in run.curves.items() if is_rate(name)]
    is_spent = bool(rates) and all(rate[-1] <= _SPENT * rate.max() for rate in rates)
    return run.keep is not None and run.keep.damaged_from is None and not is_spent


def _other_layers(run: Analysis, *, losing: bool = False) -> str:
    """How the further layers or probes did: those with a sure loss, or else the rest."""
    lines = []
    for name, layer in [*run.layers.items()][1:]:
        words, is_loss = _course(run, layer.measurements, layer.measurements.scorer)
        if not is_loss and layer.keep and layer.keep.trend == "worse":
            whole = how_it_went(layer.keep)
            words, is_loss = whole[0].lower() + whole[1:], True
        lines += [f"In “{name}”, {words}"] if words and is_loss == losing else []
    return "\n".join(lines)


def _other_direction(run: Analysis) -> str:
    """Retrieval the other way round, which training in one direction may neglect."""
    other = run.measurements.judge.companion
    if other is None or other.scorer is None or other.scorer.kind != "retrieval":
        return ""
    way = (
        "documents to queries" if other.scorer.name.startswith(REVERSE) else "queries to documents"
    )
    course, _ = _course(run, run.measurements, other.scorer)
    return course and f"From {way}, {course}"


def _course(run: Analysis, measured: Measurements, scorer: Scorer | None) -> tuple[str, bool]:
    """How a score went up to the step that is kept, or else to the end, and if that is a loss."""
    keep, steps = run.keep, measured.history.steps
    if keep is None or scorer is None or keep.step not in steps or len(steps) < 2:
        return "", False
    until = keep.step if keep.step > steps[0] else steps[-1]
    before, after = measured.score_at(steps[0], scorer), measured.score_at(until, scorer)
    first, then = figures(before.value, after.value, digits=3)
    change = scorer.change(before, after)
    words = (
        f"the {scorer.title} went from {first} at the start to {then} at {run.unit} {step(until)}: "
        f"{amount(change)}."
    )
    return words, change.effect == "worse"


def _towers(run: Analysis) -> str:
    names = "query_rank", "document_rank", "tower_gap"
    if len(curves := [*filter(None, (run.curve(name, Origin.MEASURED) for name in names))]) < 3:
        return ""
    queries, documents, gap = (curve.values[-1] for curve in curves)
    return (
        f"At the end, the queries use about {queries:,.0f} directions and the documents "
        f"{documents:,.0f}. The gap between their mean directions is {figure(gap)}."
    )


def _trainers_choice(run: Analysis) -> str:
    """Where the trainer itself kept other weights as its best."""
    keep, best = run.keep, run.history.trainers_best
    if keep is None or best is None or best == keep.step:
        return ""
    words = f"The trainer kept {run.unit} {step(best)} as its best."
    if keep.series is None or (curve := run.curves.get(keep.basis or "")) is None:
        return words
    if best in keep.tied:
        return f"{words} That cannot be told from our choice, so either will do."
    if best not in curve.steps:
        return words
    costs, place = keep.series.criterion.sign * curve.values, np.searchsorted(curve.steps, best)
    value = f"Its {noun(keep.series)} is {figure(curve.values[place], 3)}"
    if costs[place] == costs.max():
        return (
            f"{words} {value}, the worst of the run; check which way the trainer takes as better."
        )
    return f"{words} {value}" + (
        "." if keep.value is None else f", against {figure(keep.value, 3)}."
    )


def _other_curves(run: Analysis) -> str:
    names = dissenting_curves(run)
    return f"From start to end, {listing(names)} went the other way." if names else ""


def _classes_lost(run: Analysis) -> str:
    courses, unit = run.classes, run.unit
    if not (lost := [course for course in courses if course.lost_at is not None]):
        return ""
    named = [
        "“{}” (risk {} to {}, from {} {})".format(
            one.name, *readings(one.risks.min(), one.risks[-1]), unit, step(one.lost_at or 0)
        )
        for one in sorted(lost, key=lambda course: -course.loss.estimate)[:3]
    ]
    # Other classes may have lost too, with too few rows to show it.
    count = "All" if len(lost) == len(courses) else f"At least {len(lost):,} of the"
    most = ", most of all" if len(lost) > len(named) else ":"
    return f"{count} {len(courses):,} classes lost ground{most} {listing(named)}."


def _who_lost(run: Analysis) -> str:
    probe, declined = run.history.probe, run.keep and run.keep.last_is_worse
    # Beside the classes that lost, rows with no names of their own would add nothing.
    if not declined or run.collapsed_at is not None or (run.classes and probe.ids is None):
        return ""
    named = []
    for row in run.worse[:3]:
        values = f"score {row.before:.2f} to {row.after:.2f}"
        if probe.retrieval:
            values = f"rank {row.rank_before:,} to {row.rank_after:,}"
        named.append(f"{quoted(row.name)} ({values})")
    one, many = ("query", "queries") if probe.retrieval else ("example", "examples")
    subject = f"The {many} that lost most are" if named[1:] else f"The {one} that lost most is"
    return f"{subject} {listing(named)}." if named else ""


def _cautions(run: Analysis) -> str:
    if not run.history.paired:
        return "Rows do not correspond between snapshots, so many kinds of change cannot be seen."
    if run.state == State.IN_TRANSITION and can_go_on(run):
        return "A change is still under way. Train on before you judge it."
    return ""


_QUESTIONS: dict[str, Callable[[Analysis], str]] = {
    training_data.LEAKS: training_data.leaks,
    TRAINERS_CHOICE: _trainers_choice,
    "Other direction": _other_direction,
    "The towers": _towers,
    "Other layers": _other_layers,
    "Other curves": _other_curves,
    "The classes": _classes_lost,
    "Who lost": _who_lost,
    training_data.GAP: training_data.gap,
    training_data.SUSPECTS: training_data.suspects,
    training_data.DUPLICATES: training_data.duplicates,
    CAUTION: _cautions,
}
