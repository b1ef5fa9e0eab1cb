"""The details of a verdict: a sentence or two on each further question that this run allows."""

from collections.abc import Callable, Sequence

import numpy as np

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.curves import Origin, latent_title
from phasescope.analysis.events.moves import levels_across, loss_showed
from phasescope.analysis.series import ClassCourse, CurveSeries
from phasescope.core.curve_names import is_rate
from phasescope.core.wording import figures, listing, plural, quoted, readings, step, times
from phasescope.report.text.events import went
from phasescope.report.text.quality import amount
from phasescope.transitions import State, forecast


def findings(run: Analysis) -> dict[str, str]:
    """The answers that this run allows, by label, each followed by any remark under that label."""
    answers = {label: answer(run) for label, answer in _QUESTIONS.items()}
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
    """Whether the run is sound and its learning rate has not run out, so a forecast makes sense."""
    return run.keep is not None and run.keep.damaged_from is None and not _rate_has_run_out(run)


def _other_layers(run: Analysis) -> str:
    """How each further layer or probe did, from its start to the step that is kept."""
    keep, sentences = run.keep, []
    for name, layer in list(run.layers.items())[1:]:
        steps, scorer = layer.history.steps, layer.measurements.scorer
        if keep is None or scorer is None or keep.step not in steps or len(steps) < 2:
            continue
        until = keep.step if keep.step > steps[0] else steps[-1]
        before, after = layer.measurements.score_at(steps[0]), layer.measurements.score_at(until)
        first, then = figures(before.value, after.value, digits=3)
        sentences.append(
            f"In “{name}”, the {scorer.title} went from {first} at the start to {then} at "
            f"{run.unit} {step(until)}: {amount(scorer.change(before, after))}."
        )
    return "\n".join(sentences)


def _other_curves(run: Analysis) -> str:
    names = dissenting_curves(run)
    return f"From start to end, {listing(names)} went the other way." if names else ""


def _classes(run: Analysis) -> str:
    sentences = [_classes_lost(run.classes, run.unit) or _classes_learnt(run.classes, run.unit)]
    if accuracy := run.curve("knn_accuracy", Origin.MEASURED):
        last = f"{run.unit} {step(accuracy.steps[-1])}"
        sentences.append(f"At {last}, kNN accuracy is {accuracy.values[-1]:.1%}.")
    return " ".join(filter(None, sentences))


def _classes_lost(courses: Sequence[ClassCourse], unit: str) -> str:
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


def _classes_learnt(courses: Sequence[ClassCourse], unit: str) -> str:
    learnt = {one.name: one.learnt_at for one in courses if one.learnt_at is not None}
    if len(set(learnt.values())) < 2:
        return ""
    first, last = min(learnt.values()), max(learnt.values())
    early, late = (
        listing([f"“{name}”" for name, at in learnt.items() if at == time], 3)
        for time in (first, last)
    )
    return (
        f"Most of the gain came first for {early}, by {unit} {step(first)}, "
        f"and last for {late}, by {unit} {step(last)}."
    )


def _who_lost(run: Analysis) -> str:
    probe, declined = run.history.probe, run.keep and run.keep.last_is_worse
    # Beside the classes that lost, rows with no names of their own would add nothing.
    if not declined or run.collapsed_at is not None or (run.classes and probe.ids is None):
        return ""
    named = []
    for row in run.worse[:3]:
        values = "risk {} to {}".format(*readings(row.before, row.after))
        if probe.retrieval:
            values = f"rank {1 / row.before:,.0f} to {1 / row.after:,.0f}"
        named.append(f"{quoted(row.name)} ({values})")
    one, many = ("query", "queries") if probe.retrieval else ("example", "examples")
    subject = f"The {many} that lost most are" if named[1:] else f"The {one} that lost most is"
    return f"{subject} {listing(named)}." if named else ""


def _loss(run: Analysis) -> str:
    """Whether watching the training loss would have shown the main transition."""
    main, measured = run.main_transition, run.measurements
    found = main.transition if main and not main.logged else None
    is_told = any(event.transition is found for event in run.events)
    if found is None or not is_told or (showed := loss_showed(measured, found)) is None:
        return ""
    did = went(*levels_across(run.curves[measured.loss_key or ""], found))
    if showed:
        return f"It shows the transition too: it {did}."
    return f"Across the transition it {did}, but by itself it shows no step there."


def _forecast(run: Analysis) -> str:
    """A coming jump in a latent or in accuracy."""
    probe, sentences = run.history.probe, []
    scores = [(latent_title(name, probe), f"r2/{name}", 0.0) for name in probe.latents]
    if probe.labels is not None:
        shares = np.bincount(probe.labels.codes) / len(probe.labels)
        scores.append(("the labelling", "knn_accuracy", float(shares.max())))
    for title, name, chance in scores if can_go_on(run) else ():
        curve = run.curve(name, Origin.MEASURED)
        if curve and (coming := forecast(*curve, chance=chance)):
            earliest, latest = times(*coming.interval)
            sentences.append(
                f"{title[0].upper()}{title[1:]} is being learnt; a jump is likely between "
                f"{plural(run.unit)} {earliest} and {latest}."
            )
    return " ".join(sentences)


def _state(run: Analysis) -> str:
    if run.keep is None or run.keep.damaged_from is not None:
        return ""
    if run.state == State.IN_TRANSITION:
        if _rate_has_run_out(run):
            return "A change was still under way when the learning rate ran out."
        return "A change is still under way. Train on before you judge it."
    if _forecast(run):
        return ""  # However still the shape stands, it is not expected to stay so.
    sentences: dict[str, str] = {
        State.SETTLED: "The shape has stopped moving.",
        State.DRIFTING: "The shape is still changing, smoothly.",
    }
    return sentences.get(run.state, "")


def _cautions(run: Analysis) -> str:
    if not run.history.paired:
        return "Rows do not correspond between snapshots, so many kinds of change cannot be seen."
    return ""


def _rate_has_run_out(run: Analysis) -> bool:
    """Whether the learning rate is down to a hundredth of its peak."""
    rates = [curve.values for name, curve in run.curves.items() if is_rate(name)]
    return bool(rates) and all(rate[-1] <= rate.max() / 100 for rate in rates)


_QUESTIONS: dict[str, Callable[[Analysis], str]] = {
    "Other layers": _other_layers,
    "Other curves": _other_curves,
    "The classes": _classes,
    "Who lost": _who_lost,
    "The loss": _loss,
    "Forecast": _forecast,
    "Where it stands": _state,
    "Caution": _cautions,
}
