"""The words for an event: its sentences, its part in a headline, and its title on a page."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from phasescope.analysis.curves import Origin, Role, latent_title
from phasescope.analysis.events import Damage, Event, layer_of
from phasescope.analysis.events.damage import HELD, PARTIAL
from phasescope.analysis.events.sudden import farthest_classes, is_slight, lacks_a_phase
from phasescope.analysis.measurements import Measurements
from phasescope.core.schedule import learning_rate
from phasescope.core.wording import (
    figures,
    listing,
    named,
    plural,
    readings,
    shape_called,
    step,
    time,
    times,
)
from phasescope.report.text.quality import amount, noun

_CAUSES = {
    "epoch boundary": "That is where a new epoch began.",
    "regular interval": "Such jumps recur evenly, as at epochs or in a schedule.",
}
_TOWERS = {"query_rank": "queries", "document_rank": "documents"}
_LEARNT = 0.25  # A smaller change of R² only refines what the model knew.
# A change of fewer than this share of the rows says little about the model. A row counts as moved
# if it went this share of the farthest one's way.
_FEW_ROWS, _MOVED = 0.01, 0.1


def told(event: Event, layers: Sequence[Measurements], phase_names: Sequence[str] = ()) -> Event:
    """The event with its `words` and `certainty`. `phase_names` are the first layer's.

    It tells the cause where that is known, the gravest sign, and what became of quality.
    """
    measured = layer_of(event, layers)
    sentences = [_rate_change(event, measured), KIND_WORDS[event.kind].sentences(event, measured)]
    if event.kind == "transition" and measured is layers[0]:
        number = sum(other.at < event.at for other in measured.detection.transitions)
        before, after, *_ = *phase_names[number:], "", ""
        if before and after and before != after:
            sentences.append(f"It turned {shape_called(before)} into {shape_called(after)}.")
    if event.kind == "local":  # Its own words say who moved, and not what that did.
        steps = [one for one in event.findings("step") if not event.impact]
        sentences += [_step(one, layer_of(one, layers)) for one in steps[:1]]
    elif event.kind != "collapse" and (collapses := event.findings("collapse")):
        sentences.append(_collapse(collapses[0], layer_of(collapses[0], layers)))
    elif event.damage != Damage.CERTAIN:
        sentences.append(_who_moved(event, layers))
    sentences += [_impact(event, measured), _CAUSES.get(event.cause, "")]
    if event.transition and event.transition.unfinished:
        sentences.append("It was still under way at the last reading.")
    words = f"In “{event.layer}”: " * bool(event.layer) + " ".join(filter(None, sentences))
    return replace(event, words=words, certainty=_certainty(event, measured.history.unit))


def damage_headline(event: Event, measured: Measurements) -> str:
    """The headline of a run that a collapse or a divergence has damaged."""
    unit = measured.history.unit
    if event.kind == "collapse":
        subject = f"“{event.layer}”" if event.layer else "The representation"
        if towers := _towers(event):
            subject = f"The {towers}" + f" of {subject}" * bool(event.layer)
        return f"{subject} {'partly ' * (event.sign in PARTIAL)}collapsed {_when(event, measured)}"
    if event.levels:
        return (
            f"The training loss got worse: it rose after {unit} {step(event.start)} and stayed up"
        )
    return f"The run broke: {_break(event, measured, event.layer)} from {unit} {step(event.at)}"


def mention(event: Event, measured: Measurements) -> str:
    """A phrase such as "a phase transition at epoch 130", or "" if it makes no headline."""
    unit = measured.history.unit
    when = f"at {unit} {time(event.at)}"
    match event.kind:
        case "diverged":
            return f"a lasting rise of the loss after {unit} {step(event.start)}"
        case "collapse" if event.effect != "better":
            return f"a {'partial ' * (event.sign in PARTIAL)}collapse {_when(event, measured)}"
        case _ if lacks_a_phase(event, measured):
            return ""
        case "transition" | "local" | "step" | "spike" if event.effect == "worse":
            return f"a setback {when}"
        case _ if event.cause or is_slight(event, measured) or _is_of_few_rows(event, measured):
            return ""
        case "transition":
            if event.transition and event.transition.unfinished:
                when = f"under way since {unit} {step(event.start)}"
            return f"{'a sudden change' if event.logged else 'a phase transition'} {when}"
        case "local":
            return f"a local transition {when}"
        case "step":
            return f"a step in {_curve(event.curves[0], measured)} {when}"
    return ""


def went(before: float, after: float) -> str:
    """What a curve did, as in "rose from about 0.1 to 0.8". Both are levels, not readings."""
    first, second = figures(before, after)
    if first == second:
        return f"stayed at {second}"
    return f"{'rose' if after > before else 'fell'} from about {first} to {second}"


def who_did_what(event: Event, measured: Measurements) -> str:
    """A local transition in a clause, such as "classes 3 and 8 parted"."""
    if not event.classes:
        return f"{len(event.rows):,} of the {len(measured.sample.rows):,} examples moved"
    return f"{_classes(event.classes, measured)} {event.sign}"


def _divergence(event: Event, measured: Measurements) -> str:
    if not event.levels:
        return f"From {measured.history.unit} {step(event.at)} on, {_break(event, measured)}."
    before, risen = figures(*event.levels[:2])
    rose = f"the training loss rose from about {before} to {risen}"
    return f"{_between(event, measured)}, {rose}, and it stayed up."


def _break(event: Event, measured: Measurements, layer: str = "") -> str:
    if not event.logged:
        return f"the embeddings{f' of “{layer}”' * bool(layer)} are not finite"
    name = "the loss" if event.curves[0] == measured.history.loss_name else event.curves[0]
    return f"{name} is {'exactly 0' if event.sign == 'zero' else event.sign}"


def _collapse(event: Event, measured: Measurements) -> str:
    before, after, last = event.levels
    if event.sign == "point" and not before:
        return "From the first snapshot on, all embeddings were equal."
    fell = "fell from {} to {}".format(*figures(before, after))
    count = f"fell from {before:,.0f} to {after:,.0f}"
    # The mean cosine of rows whose directions have the spread s is 1 − s².
    cosines = f"{1 - before**2:z.2f} to {1 - last**2:.4f}"
    rows = _towers(event) or "embeddings"
    narrowed = f"all {rows} came to point the same way: their mean cosine went from {cosines}"
    what = {
        "point": "all embeddings became equal",
        "size": f"the cloud's radius {fell}",
        "direction": narrowed,
        "narrow": narrowed,
        "rank": f"the directions that the {rows} use {count}",
        "units": f"the units that still vary {count}",
        "logged": f"{event.curves[0]} {fell}",
    }[event.sign]
    unit, partial = measured.history.unit, "partial " * (event.sign in PARTIAL)
    words = f"There was a {partial}collapse {_when(event, measured)}, in which {what}."
    return words + f" The run had recovered by {unit} {step(event.end)}." * (not event.lasting)


def _when(collapse: Event, measured: Measurements) -> str:
    """A collapse that went on over many snapshots has no one moment."""
    unit, steps = measured.history.unit, measured.history.steps
    if np.count_nonzero((collapse.start < steps) & (steps < collapse.at)) > HELD:
        return f"between {unit}s {step(collapse.start)} and {step(collapse.at)}"
    return f"at {unit} {step(collapse.at)}"


def _towers(collapse: Event) -> str:
    """The side of a retrieval probe that collapsed, or both, or "" for the cloud as a whole."""
    if collapse.curves[0] not in _TOWERS:
        return ""
    return listing([name for curve, name in _TOWERS.items() if curve in collapse.curves])


def _transition(event: Event, measured: Measurements) -> str:
    if not event.logged:
        reshaped = f"{_between(event, measured)}, the embeddings changed shape."
        return f"{reshaped} {_what_moved(event, measured)}".strip()
    did = "rose" if event.transition and event.transition.direction > 0 else "fell"
    return (
        f"{_between(event, measured)}, {_curve(event.curves[0], measured)} "
        f"{went(*event.levels) if event.levels else did}, much faster than its trend."
    )


def _what_moved(event: Event, measured: Measurements) -> str:
    probe = measured.history.probe
    latents = {measured.key(f"r2/{name}", Origin.MEASURED): name for name in probe.latents}
    for name, before, after in event.moves:
        if event.impact and name == event.impact.name:
            return ""
        if name in latents and abs(after - before) >= _LEARNT:
            verb, latent = "learnt" if after > before else "lost track of", latents[name]
            return f"The model {verb} {latent_title(latent, probe)}: R² {went(before, after)}."
        if measured.quantities[name].role != Role.DETAIL and name != measured.loss_key:
            return f"With it, {_curve(name, measured)} {went(before, after)}."
    return ""


def _who_moved(event: Event, layers: Sequence[Measurements]) -> str:
    """A local finding knows most: not just who moved, but what they did."""
    for part in event.findings("local"):
        return f"Meanwhile, {who_did_what(part, layer_of(part, layers))}."
    for part in event.findings("transition"):
        measured = layer_of(part, layers)
        if codes := [*farthest_classes(measured.history.probe, part.distances)][:3]:
            return f"C{_classes(codes, measured)[1:]} moved most."
    return ""


def _local(event: Event, measured: Measurements) -> str:
    if event.findings("transition"):
        return f"{_between(event, measured)}, the embeddings began to change shape."
    what = who_did_what(event, measured)
    return f"{_between(event, measured)}, {what}, much faster than the rest."


def _step(event: Event, measured: Measurements) -> str:
    curve = _curve(event.curves[0], measured)
    return f"{_between(event, measured)}, {curve} suddenly {went(*event.levels)}."


def _spike(event: Event, measured: Measurements) -> str:
    at, end = (f"{measured.history.unit} {step(moment)}" for moment in (event.at, event.end))
    if event.sign == "not finite":
        return f"At {at} the embeddings were not finite, but by {end} they were again."
    what = "the embeddings jumped to another shape"
    if event.levels:
        verb = "jumped" if event.levels[1] > event.levels[0] else "dropped"
        before, peak = figures(*event.levels)
        what = f"{_curve(event.curves[0], measured)} {verb} from {before} to {peak}"
    if event.lasting:
        return f"At {at} {what}, too near the end to tell whether it recovers."
    return f"At {at} {what}, and had recovered by {end}."


def _gradual(event: Event, measured: Measurements) -> str:
    unit = measured.history.unit
    metric = noun(measured.judge.series_by(event.curves[0]))
    if event.sign == "decline" and event.change:
        best, now = readings(*event.levels)
        return (
            f"Since {unit} {step(event.at)} the {metric} has been behind its best, "
            f"{best} at {unit} {step(event.start)}. By {unit} {step(event.end)} "
            f"it stood at {now}: {amount(event.change)}."
        )
    before, after = figures(*event.levels, digits=3)
    did = "improved" if event.effect == "better" else "got worse"
    return f"{_between(event, measured)}, the {metric} {did}, from {before} to {after}."


def _rate_change(event: Event, measured: Measurements) -> str:
    """The change of the learning rate with which a happening began, if there is one."""
    history = measured.history
    if not (causes := [one for one in event.findings() if one.cause == "rate change"]):
        return ""
    rate = learning_rate(history.scalars)
    began = min(history.rate_changes, key=lambda at: abs(at - causes[0].start), default=None)
    if causes[0].kind == "diverged":  # The rate may have risen over a short warm-up.
        return "The learning rate rose from {} to {}.".format(*figures(*causes[0].moves[0][1:]))
    if rate is None or began is None or began not in rate.steps[:-1]:
        return "The learning rate changed suddenly."
    place = int(np.searchsorted(rate.steps, began))
    before, after = rate.values[place : place + 2]
    return "After {} {}, the learning rate {} from {} to {}.".format(
        history.unit,
        step(began),
        "jumped" if after > before else "dropped",
        *figures(before, after),
    )


def _impact(event: Event, measured: Measurements) -> str:
    """What a sudden event did to quality, where that was measured."""
    if event.impact is None:
        is_unclear = event.change is not None and event.change.effect == "unknown"
        return f"The {noun(measured.judge.series)} shows no clear change there." * is_unclear
    name, before, after, at, last = event.impact
    if event.levels and event.kind != "collapse" and event.curves[0] == name:
        # Its own sentence has the readings.
        return f"That is a change for the {event.effect}." if event.transition else ""
    is_made_good = event.effect == "worse" and abs(last - before) < abs(after - before) / 2
    first, then, *end = readings(before, after, *[last] * is_made_good)
    curve = _curve(name, measured)
    words = f"By {measured.history.unit} {step(at)}, {curve} had gone from {first} to {then}"
    return f"{words}, and in the end it was back at {end[0]}." if end else f"{words}."


def _is_of_few_rows(event: Event, measured: Measurements) -> bool:
    if event.distances is not None:
        moved = np.count_nonzero(event.distances > _MOVED * event.distances.max())
        return bool(moved < _FEW_ROWS * len(event.distances))
    return bool(event.rows) and len(event.rows) < _FEW_ROWS * len(measured.sample.rows)


def _certainty(event: Event, unit: str) -> str:
    """When a sudden change happened, and how sure that time is."""
    if (found := event.transition) is None:
        return ""
    low, high = times(*found.interval)
    return f"It was half done at {unit} {time(found.at)} (95% interval: {low} to {high})."


def _between(event: Event, measured: Measurements) -> str:
    return f"Between {plural(measured.history.unit)} {step(event.start)} and {step(event.end)}"


def _classes(codes: Sequence[int], measured: Measurements) -> str:
    labels = measured.history.probe.labels
    names = [named(labels.names[code]) for code in codes if labels]
    return f"{'classes' if names[1:] else 'class'} {listing(names, 3)}"


def _curve(name: str, measured: Measurements) -> str:
    """A curve's title as it stands within a sentence. Users' own names are left as they are."""
    title, meaning, *_, origin = measured.quantities[name]
    if origin == Origin.CUSTOM or not meaning:
        return title
    return f"the {title[0].lower() + title[1:] if title[1].islower() else title}"


class KindWords(NamedTuple):
    """What a kind of event is called, what that means, and the sentences for one such event."""

    noun: str
    meaning: str
    sentences: Callable[[Event, Measurements], str]


KIND_WORDS = {
    "diverged": KindWords(
        "divergence", "Values stopped being finite, or the loss rose and stayed up.", _divergence
    ),
    "collapse": KindWords(
        "collapse", "In a collapse, the embeddings lose much of what tells them apart.", _collapse
    ),
    "transition": KindWords(
        "transition",
        "A transition is a lasting change that is much faster than the drift before and after it.",
        _transition,
    ),
    "local": KindWords(
        "local transition",
        "A local transition is a sudden, lasting change of some examples while the rest hold.",
        _local,
    ),
    "step": KindWords(
        "step",
        "One curve changed suddenly and stayed so, with no transition of the whole cloud.",
        _step,
    ),
    "spike": KindWords(
        "spike", "A spike is a brief excursion, after which the run goes back to its trend.", _spike
    ),
    "gradual": KindWords(
        "gradual change", "Quality changed and stayed so, but at no one moment.", _gradual
    ),
}
