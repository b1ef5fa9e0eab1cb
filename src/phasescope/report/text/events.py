"""The words for an event: its sentences, its part in a headline, and its title on a page."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from phasescope.analysis.curves import Origin, Role, latent_title
from phasescope.analysis.events import Damage, Event, layer_of
from phasescope.analysis.events.damage import PARTIAL
from phasescope.analysis.events.sudden import farthest_classes
from phasescope.analysis.measurements import Measurements
from phasescope.core.wording import (
    figure,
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
from phasescope.transitions import VERIFIED_EVIDENCE

_CAUSES = {
    "rate change": "The learning rate jumped at the same time.",
    "epoch boundary": "That is where a new epoch began.",
    "regular interval": "Such jumps recur evenly, as at epochs or in a schedule.",
}


def told(event: Event, layers: Sequence[Measurements], phase_names: Sequence[str] = ()) -> Event:
    """The event with its `words` and `certainty`. `phase_names` are the first layer's."""
    measured = layer_of(event, layers)
    sentences = [KIND_WORDS[event.kind].sentences(event, measured)]
    if event.kind == "transition" and measured is layers[0]:
        number = sum(other.at < event.at for other in measured.detection.transitions)
        before, after, *_ = *phase_names[number:], "", ""
        if before and after and before != after:
            sentences.append(f"It turned {shape_called(before)} into {shape_called(after)}.")
    if event.kind != "local" and event.damage != Damage.CERTAIN:
        sentences.append(_who_moved(event, layers))
    if event.transition:
        sentences.append(_CAUSES.get(event.cause, ""))
        sentences.append(
            "It was still under way at the last reading." * event.transition.unfinished
        )
    if event.kind == "local":  # Its own words say who moved, and not what that did.
        sentences += [told(part, layers).words for part in event.findings("step")[:1]]
    words = f"In “{event.layer}”: " * bool(event.layer) + " ".join(filter(None, sentences))
    return replace(event, words=words, certainty=_certainty(event, measured.history.unit))


def damage_headline(event: Event, measured: Measurements) -> str:
    """The headline of a run that a collapse or a divergence has damaged."""
    unit = measured.history.unit
    if event.kind == "collapse":
        subject = f"“{event.layer}”" if event.layer else "The representation"
        return (
            f"{subject} {'partly ' * (event.sign in PARTIAL)}collapsed at {unit} {step(event.at)}"
        )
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
            return f"a {'partial ' * (event.sign in PARTIAL)}collapse at {unit} {step(event.at)}"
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
    last = figures(*event.levels[::2])[1]
    return (
        f"{_between(event, measured)}, the training loss rose from about {before} to {risen}. "
        f"It was still about {last} in the last readings."
    ) + "".join(
        f" The learning rate rose from {figure(rate.before)} to {figure(rate.after)}."
        for rate in event.moves
    )


def _break(event: Event, measured: Measurements, layer: str = "") -> str:
    if not event.logged:
        return f"the embeddings{f' of “{layer}”' * bool(layer)} hold NaN"
    name = "the loss" if event.curves[0] == measured.history.loss_name else event.curves[0]
    return f"{name} is {'exactly 0' if event.sign == 'zero' else 'NaN'}"


def _collapse(event: Event, measured: Measurements) -> str:
    counts = (f"{level:,.0f}" for level in event.levels)
    fell = "fell from {} to {}".format(
        *(counts if event.sign in PARTIAL else figures(*event.levels))
    )
    what = {
        "point": "all embeddings became equal",
        "size": f"the cloud's radius {fell}",
        "direction": "all embeddings came to point the same way",
        "rank": f"the directions in use {fell}",
        "units": f"the units that still vary {fell}",
        "logged": f"{event.curves[0]} {fell}, as it does in a collapse",
    }[event.sign]
    unit = measured.history.unit
    words = f"By {unit} {step(event.at)}, {what}."
    if event.sign == "point" and not event.levels[0]:
        words = "From the first snapshot on, all embeddings were equal."
    return words + f" The run had recovered by {unit} {step(event.end)}." * (not event.lasting)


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
        # A smaller change of R² only refines what the model knew.
        if name in latents and abs(after - before) >= 0.25:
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
    what = who_did_what(event, measured)
    return f"{_between(event, measured)}, {what}, much faster than the rest."


def _step(event: Event, measured: Measurements) -> str:
    curve = _curve(event.curves[0], measured)
    return f"{_between(event, measured)}, {curve} suddenly {went(*event.levels)}."


def _spike(event: Event, measured: Measurements) -> str:
    at, end = (f"{measured.history.unit} {step(moment)}" for moment in (event.at, event.end))
    if event.sign == "not finite":
        return f"At {at} the embeddings held NaN. They were finite again by {end}."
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
    if event.sign == "decline" and event.change and measured.scorer:
        best, now = readings(*event.levels)
        return (
            f"Since {unit} {step(event.at)} the {measured.scorer.title} has been behind its best, "
            f"{best} at {unit} {step(event.start)}. Its latest snapshots, up to {unit} "
            f"{step(event.end)}, average {now}: {amount(event.change)}."
        )
    before, after = figures(*event.levels, digits=3)
    metric = noun(measured.series) if measured.series else "quality"
    did = "improved" if event.effect == "better" else "got worse"
    return f"{_between(event, measured)}, the {metric} {did}, from {before} to {after}."


def _certainty(event: Event, unit: str) -> str:
    """When a sudden change happened, and how sure that is. No odds go past what was verified."""
    if (found := event.transition) is None:
        return ""
    low, high = times(*found.interval)
    runs = int(10 ** min(found.evidence, VERIFIED_EVIDENCE))
    digit = 10 ** (len(str(runs)) - 1)
    return (
        f"It was half done at {unit} {time(found.at)} (95% interval: {low} to {high}). "
        f"Noise alone shows so clear a change in at most 1 run in {runs // digit * digit:,}."
    )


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
