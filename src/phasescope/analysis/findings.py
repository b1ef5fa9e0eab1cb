"""The details of a verdict: a sentence or two on each further question that this run allows."""

from collections.abc import Callable

import numpy as np

from phasescope.analysis import words
from phasescope.analysis.analysis import Analysis
from phasescope.analysis.changes import Change
from phasescope.analysis.conservation import Conservation
from phasescope.analysis.curves import latent_title
from phasescope.analysis.events import PhaseTransition
from phasescope.analysis.events.detected import went
from phasescope.analysis.rule import READINGS
from phasescope.analysis.series import CurveSeries
from phasescope.core.curve_names import is_rate
from phasescope.core.history import Curve
from phasescope.core.wording import figure, figures, listing, step, with_article
from phasescope.transitions import State
from phasescope.transitions.forecast import describe_forecast, forecast

# A learning rate below this share of its peak has run out.
_SPENT = 0.01


def findings(analysis: Analysis) -> dict[str, str]:
    """The answers that this run allows, by label."""
    answers = {label: answer(analysis) for label, answer in _QUESTIONS.items()}
    return {label: answer for label, answer in answers.items() if answer}


def loss_sentence(change: Change) -> str:
    """Whether watching the training loss would have shown a transition."""
    if change.loss is None:
        return ""
    if change.loss_stepped:
        return f"It shows the transition too: it {went(change.loss)}."
    return f"Across the transition it {went(change.loss)}, but by itself it shows no step there."


def dissenting_curves(analysis: Analysis) -> list[str]:
    """The peers of a logged basis that surely went the other way from start to end."""
    keep = analysis.keep
    if keep is None or keep.series is None or keep.course is None or keep.course.overall is None:
        return []
    opposite = {"better": "worse", "worse": "better"}.get(keep.course.overall.effect)
    found = []
    for name in keep.series.peers:
        if (curve := analysis.logged(name)) is not None:
            change = CurveSeries(keep.series.criterion, curve).change(*curve.steps[[0, -1]])
            found += [name] if change and change.effect == opposite else []
    return found


def _other_curves(analysis: Analysis) -> str:
    names = dissenting_curves(analysis)
    return f"From start to end, {listing(names)} went the other way." if names else ""


def _other_layers(analysis: Analysis) -> str:
    """How each further layer or probe did, from its start to the step that is kept."""
    keep, sentences = analysis.keep, []
    for name, layer in list(analysis.layers.items())[1:]:
        steps, basis = layer.history.steps, layer.scorer
        if keep is None or basis is None or keep.step not in steps or len(steps) < 2:
            continue
        until = keep.step if keep.step > steps[0] else steps[-1]
        before, after = layer.score_at(steps[0]), layer.score_at(until)
        change = basis.change(before, after)
        first, then = figures(before.value, after.value, digits=3)
        sentences.append(
            f"In “{name}”, the {basis.title} went from {first} at the start to {then} at "
            f"{analysis.unit} {step(until)}: {words.amount(change)}."
        )
    return "\n".join(sentences)


def _who_lost(analysis: Analysis) -> str:
    keep, basis = analysis.keep, analysis.scorer
    if keep is None or basis is None or not keep.last_is_worse or analysis.collapsed_at is not None:
        return ""
    named = analysis.history.probe.ids is not None or not analysis.classes
    return words.rows_sentence(analysis.worse, basis) if named else ""


def _classes(analysis: Analysis) -> str:
    sentences = [words.classes_sentence(analysis.classes, analysis.unit)]
    if accuracy := analysis.measured("knn_accuracy"):
        last = f"{analysis.unit} {step(accuracy.steps[-1])}"
        sentences.append(f"At {last}, kNN accuracy is {accuracy.values[-1]:.1%}.")
    if analysis.polyhedron:
        sentences.append(f"Their means are the corners of {with_article(analysis.polyhedron)}.")
    return " ".join(filter(None, sentences))


def _loss(analysis: Analysis) -> str:
    change = analysis.main_change
    told = any(isinstance(e, PhaseTransition) and e.change is change for e in analysis.events)
    sentences = [loss_sentence(change)] if change and told and analysis.phase_map else []
    loss, chance = analysis.logged("probe_loss"), analysis.logged("chance_loss")
    if loss and chance:
        where = analysis.history.probe.meanings.get("groups", "the probe")
        highest, end, level = figures(loss.values.max(), loss.values[-1], chance.values[-1])
        fell = "" if highest == end else f"peaks at {highest} and "
        sentences.append(f"On {where} it {fell}ends at {end}; chance is {level}.")
    return " ".join(filter(None, sentences))


def _conservation(analysis: Analysis) -> str:
    if (share := analysis.logged("conserved_share")) is None:
        return ""
    baselines = analysis.logged("state_persistence"), analysis.logged("linear_persistence")
    return Conservation.of(share, *baselines).words()


def _rule(analysis: Analysis) -> str:
    if (rule := analysis.rule) is None:
        return ""
    subject = f"R² of {rule.latent}, averaged over {READINGS} readings,"
    if rule.at is None:
        return (
            f"{subject} never passed {rule.level:g}; its best reading was {figure(rule.best, 3)}."
        )
    return f"{subject} first passed {rule.level:g} at {analysis.unit} {step(rule.at)}."


def _forecast(analysis: Analysis) -> str:
    """A coming jump in a latent or in accuracy. Its absence is news for the order parameter."""
    sentences = []
    for name, curve, chance in _scores_to_forecast(analysis):
        is_main = analysis.rule is not None and name == analysis.rule.latent
        if is_main or forecast(*curve, chance=chance):
            title = latent_title(name, analysis.history.probe)
            sentence = describe_forecast(title, *curve, unit=analysis.unit, chance=chance)
            sentences += [sentence[0].upper() + sentence[1:]] if sentence else []
    return " ".join(sentences)


def _scores_to_forecast(analysis: Analysis) -> list[tuple[str, Curve, float]]:
    """Each score with its name and its level at chance, if the run could still go on."""
    probe, keep = analysis.history.probe, analysis.keep
    if _rate_has_run_out(analysis) or keep is None or keep.damaged_from is not None:
        return []
    scores = [(name, analysis.measured(f"r2/{name}"), 0.0) for name in probe.latents]
    if probe.labels is not None:
        shares = np.bincount(probe.labels.codes) / len(probe.labels)
        scores.append(("The labelling", analysis.measured("knn_accuracy"), float(shares.max())))
    return [(name, curve, chance) for name, curve, chance in scores if curve is not None]


def _state(analysis: Analysis) -> str:
    if analysis.keep is None or analysis.keep.damaged_from is not None:
        return ""
    if analysis.state == State.IN_TRANSITION:
        if _rate_has_run_out(analysis):
            return "A change was still under way when the learning rate ran out."
        return "A change is still under way. Train on before you judge it."
    if any(forecast(*curve, chance=chance) for _, curve, chance in _scores_to_forecast(analysis)):
        return ""  # However still the shape stands, it is not expected to stay so.
    sentences: dict[str, str] = {
        State.SETTLED: "The shape has stopped moving.",
        State.DRIFTING: "The shape is still changing, smoothly.",
    }
    return sentences.get(analysis.state, "")


def _cautions(analysis: Analysis) -> str:
    if not analysis.history.paired:
        return "Rows do not correspond between snapshots, so many kinds of change cannot be seen."
    return ""


def _rate_has_run_out(analysis: Analysis) -> bool:
    rates = [curve.values for name, curve in analysis.curves.items() if is_rate(name)]
    return bool(rates) and all(rate[-1] <= _SPENT * rate.max() for rate in rates)


_QUESTIONS: dict[str, Callable[[Analysis], str]] = {
    "Other layers": _other_layers,
    "Other curves": _other_curves,
    "The classes": _classes,
    "Who lost": _who_lost,
    "The loss": _loss,
    "Conservation": _conservation,
    "The paper's rule": _rule,
    "Forecast": _forecast,
    "Where it stands": _state,
    "Caution": _cautions,
}
