"""How the run's quality went, and which weights to keep."""

from collections.abc import Iterator
from itertools import groupby

from phasescope.analysis.course import Blurring, Course
from phasescope.analysis.scoring import Scorer
from phasescope.analysis.selection import Selection
from phasescope.analysis.series import Series
from phasescope.core.difference import MARGIN, Difference
from phasescope.core.probe import Probe
from phasescope.core.wording import figure, figures, listing, plural, quoted, readings, step

FEW_UNITS = 100  # With fewer independent examples, normal intervals cover less than they claim.


_SIMILARITIES = {
    "cosine": "cosine",
    "dot": "dot product",
    "euclidean": "Euclidean distance",
    "hamming": "Hamming distance",
}
_CHOOSERS = {
    "user": "as you chose",
    "model": "as the model declares",
    "trainer": "as the trainer chose",
    "default": "our default",
}


def outcome(keep: Selection | None) -> str:
    """How the run went, with no full stop, or "" if its quality was not compared."""
    if keep is None or keep.series is None or (course := keep.course) is None:
        return ""
    if course.start.step == course.end.step:
        return ""
    if keep.better_by:
        return "The cosine may be the wrong similarity for this model"
    if keep.limit:
        why = "it is too easy" if keep.limit == "ceiling" else "its score is too near chance"
        return f"The probe cannot tell how the run went, since {why}"
    # Views are what training itself optimises, so they say nothing of the model's use.
    subject = "The matching of views" if is_by_views(keep) else "The run"
    # A trainer's first checkpoint or reading comes after some training, and is not its beginning.
    start = "it began" if course.start.step <= 0 else f"it was at {_at(keep, course.start.step)}"
    overall, turn = course.overall, _at(keep, course.good_until)
    if course.trend == "better":
        return f"{subject} got better"
    if course.trend == "no better" and overall and overall.effect == "worse":
        return f"{subject} ended worse than {start}, but that may be chance"
    if course.trend == "no better" and overall:
        return (
            _unsure_gain(keep.series, course, overall) or f"{subject} ended no better than {start}"
        )
    gained = abs(course.gain.estimate) if course.gain.effect == "better" else 0.0
    if overall is not None and overall.effect == "worse" and abs(overall.estimate) > gained:
        return f"{subject} ended worse than {start}"
    if rise := course.blurring:
        which = "the classes" if rise.name is None else f"class {quoted(rise.name, 40)}"
        worse = f"worse at separating {which}, from {_at(keep, rise.sure_from)} on"
        return f"{subject} got {'better, and then ' * bool(gained)}{worse}"
    if gained:
        return f"{subject} got better until {turn}, and then worse"
    return f"{subject} got worse after {turn}"


def is_by_views(keep: Selection | None) -> bool:
    """Whether the only measure is how well views of one thing are matched."""
    return bool(keep and keep.series and keep.series.scorer and keep.series.scorer.kind == "views")


def how_it_went(keep: Selection | None) -> str:
    """The metric from start to end, with an interval, or "" if there is none."""
    if keep is None or (course := keep.course) is None or keep.series is None:
        return ""
    points = course.start, course.best, course.end
    values = readings(*(point.value for point in points))
    start, best, end = (f"{v} at {_at(keep, p.step)}" for v, p in zip(values, points, strict=True))
    metric, peaked = f"The {noun(keep.series)}", course.best.value != course.start.value
    if course.start.step == course.end.step:
        return f"{metric} is {start}, the only reading."
    if course.loss is None or course.overall is None:
        went = f"went from {start} to {best}" if peaked else f"was at its best, {start}"
        if keep.damaged_from is not None:
            return f"{metric} {went}. Readings from after the damage do not count."
        return f"{metric} {went}. By {_at(keep, course.end.step)} it could not be measured."
    if keep.better_by:
        other = _SIMILARITIES[keep.better_by]
        return (
            f"By cosine, which was only our default, the {noun(keep.series)} went from its best, "
            f"{best}, to {end}. By {other} it ends above that best. If the model was trained with "
            f"the {other}, add --similarity {keep.better_by}."
        )
    words = f"{metric} went from {start} to {end}: {amount(course.overall)}."
    if course.blurring:
        return f"{words} {_risk_rose(keep, course.blurring)}"
    if peaked and course.trend == "worse":
        ending = f"It ended at {end}: {amount(course.loss)}."
        words = f"{metric} went from {start} to its best, {best}. {ending}"
    if keep.limit == "ceiling":
        return f"{words} That is all but perfect from the start, so use a harder probe."
    if keep.limit and (scorer := keep.series.scorer):
        return (
            f"{words} Chance is {figure(scorer.chance, 3)}. Either the probe is too small or too "
            "hard for this model, or its answers do not match its rows."
        )
    return words


def criterion(series: Series | None) -> str:
    """What the run is judged by and who chose that, and then what it cannot show."""
    if series is None:
        return (
            "None. To measure quality, give the probe labels, or queries and documents, or log a "
            "validation curve."
        )
    if series.scorer:
        return scored_by(series.scorer)
    who = _CHOOSERS[series.criterion.chosen_by.get("metric", "default")]
    sentences = [
        f"Judged by the {noun(series)} ({who}), where {series.criterion.better} is better."
    ]
    sentences += ["It is taken to come from held-out data."] * series.logged
    sentences.append("Its intervals are rough, since they show only the curve's own noise.")
    sentences += [
        f"--select can choose another curve, such as {peer}." for peer in series.peers[:1]
    ]
    return " ".join(sentences)


def scored_by(scorer: Scorer) -> str:
    """The criterion of a probe and who chose each part, and then what that probe cannot show."""
    chosen = scorer.criterion
    pooling = "CLS" if chosen.pooling == "cls" else chosen.pooling
    parts = {
        "metric": f"by the {scorer.title} on {_scored_rows(scorer)}",
        "similarity": chosen.similarity and f"by {_SIMILARITIES[chosen.similarity]}",
        "pooling": pooling and f"with {pooling} pooling",
        "truncate_dim": chosen.truncate_dim and f"in the first {chosen.truncate_dim:,} dimensions",
        "precision": chosen.precision in ("int8", "binary") and f"as {chosen.precision} vectors",
    }
    stated = [(chosen.chosen_by[name], str(part)) for name, part in parts.items() if part]
    groups = [
        f"{', '.join(part for _, part in group)} ({_CHOOSERS[who]})"
        for who, group in groupby(stated, key=lambda pair: pair[0])
    ]
    sentences = [f"Judged {', '.join(groups)}.", held_out(scorer.probe)]
    if chosen.similarity is None:
        sentences.insert(1, "Each model is compared by its own similarity.")
    if scorer.kind == "views":
        sentences.append("This is the training objective, which can improve as the model worsens.")
        if not scorer.probe.latents:
            sentences.append("A few hundred labelled examples would measure its quality.")
    if (count := scorer.independent) < FEW_UNITS:
        sentences.append(f"It rests on only {count} independent examples, so intervals are rough.")
        if scorer.kind == "retrieval" and count < (scorer.queries or 0):
            sentences.append("Queries that share a document count as one.")
    return " ".join(sentences)


def advice(keep: Selection | None, *, with_path: bool = True) -> list[str]:
    """Sentences on the step to keep: which it is, why it is not the best, and what ties with it."""
    if keep is None:
        return ["No weights can be advised: none are from before the run was damaged."]
    kept = f"Keep {_at(keep, keep.step)}" + f" ({keep.path})" * bool(keep.path and with_path)
    if keep.course is not None:
        return [f"{kept}.", *_reservations(keep, keep.course), *_ties(keep), *_enough(keep)]
    damage = (
        "" if keep.damaged_from is None else f" before the damage at {_at(keep, keep.damaged_from)}"
    )
    return [f"{kept}, the latest{' saved weights' * keep.has_weights}{damage}."]


def amount(change: Difference) -> str:
    """A difference in words, such as "worse by 0.21 (95% interval: 0.18 to 0.24)"."""
    estimate, low, high, effect = change
    if low == high == 0:
        return "exactly the same"
    if effect != "unknown":
        low, high = sorted((abs(low), abs(high)))
    interval = "95% interval: {} to {}".format(*figures(low, high))
    interval = "no noise is seen" if figure(low, 6) == figure(high, 6) else interval
    if effect != "unknown":
        return f"{effect} by {figure(abs(estimate))} ({interval})"
    size = "not clearly different" if low <= 0 <= high else "about the same"
    return f"{size} (a change of {'+' * (estimate > 0)}{figure(estimate)}; {interval})"


def noun(series: Series | None) -> str:
    """The metric as it may follow "the", which a curve's bare name may not."""
    if series is None:
        return "quality"
    metric = f"{'logged ' * series.logged}{series.criterion.metric}"
    return series.scorer.title if series.scorer else metric


def held_out(probe: Probe) -> str:
    """What is known of whether the model was trained on the probe."""
    if probe.trained_on:
        return "The probe is training data, so it cannot show overfitting."
    if probe.leaked is None:
        return "The probe is taken to be held out from training."
    if count := len(probe.leaked):
        return f"It leaves out {count:,} of the probe's examples, which the training data holds."
    return "None of the probe was found in the training data."


def _scored_rows(scorer: Scorer) -> str:
    if scorer.kind == "retrieval":
        return f"{scorer.queries:,} queries and {scorer.documents:,} documents"
    if scorer.kind != "labels":
        return (
            f"{scorer.independent:,} groups"
            if scorer.kind == "views"
            else f"{scorer.examples:,} scored pairs"
        )
    among = f" of {scorer.examples:,}" if len(scorer.rows) < scorer.examples else ""
    return f"{len(scorer.rows):,}{among} labelled examples"


def _unsure_gain(series: Series, course: Course, overall: Difference) -> str:
    """A headline in place of "no better", unless the interval rules out a gain that matters."""
    margin = series.scorer.margin if series.scorer else MARGIN * abs(course.end.value)
    sign, few = series.criterion.sign, "examples" if series.scorer else "readings"
    if max(-sign * overall.low, -sign * overall.high) <= margin:
        return ""
    if -sign * overall.estimate <= margin:
        return "No clear change can be seen"
    moved = f"{'rose' if overall.estimate > 0 else 'fell'} by {figure(abs(overall.estimate))}"
    return f"The {noun(series)} {moved}, but there are too few {few} to be sure"


def _risk_rose(keep: Selection, rise: Blurring) -> str:
    lowest, last = readings(rise.best.value, rise.end.value)
    blurred = "the classes ended less well separated. The"
    if rise.name is not None:
        blurred = f"class {quoted(rise.name)} ended less well separated from the others. Its"
    return (
        f"But {blurred} contrastive risk rose from {lowest} at {_at(keep, rise.best.step)} to "
        f"{last}: {amount(rise.loss)}."
    )


def _reservations(keep: Selection, course: Course) -> Iterator[str]:
    best, damage = _at(keep, course.best.step), keep.damaged_from
    unbeaten = f"no later weights are surely better by the {noun(keep.series)}"
    if keep.better_by:
        yield "That holds only if the cosine is the right similarity."
    elif keep.last_is_worse and course.loss and course.trend != "worse":
        behind = figure(abs(course.loss.estimate))
        yield f"The last reading is {behind} behind the best, which may be the noise of training."
    if keep.value is None:
        yield "It was not measured itself, so the readings beside it stand in."
    if damage is not None and keep.step >= damage:
        why = f"but beats all earlier weights by the {noun(keep.series)}"
        why = why if keep.has_sound else "as do all the saved weights"
        yield f"It comes after the damage at {_at(keep, damage)}, {why}."
    elif course.blurring and keep.step < course.sure_from:
        yield f"It comes before that loss, and {unbeaten}."
    elif damage is not None and (course.trend != "worse" or course.best.step >= damage):
        yield f"It comes before the damage at {_at(keep, damage)}, and {unbeaten}."
    if keep.spared:
        where = listing([f"“{name}”" for name in keep.spared], 3)
        yield f"Some weights that tie with it were passed over, since they are worse in {where}."
    if keep.shortfall and keep.shortfall.effect == "worse":
        why = "where none were saved"
        if course.best.step <= 0:
            why = "so you may prefer the model that training started from"
        behind = amount(keep.shortfall)
        yield f"It is the best of the saved weights, but {behind} than {best}, {why}."


def _ties(keep: Selection) -> Iterator[str]:
    others, units = [step(one) for one in keep.tied if one != keep.step], plural(keep.unit)
    if not others:
        return
    tied = f"{units if others[1:] else keep.unit} {listing(others)}"
    if len(others) > 3:
        tied = f"{len(others):,} other {units}, between {others[0]} and {others[-1]}"
    if keep.by_risk:
        yield f"By the {noun(keep.series)} it cannot be told from {tied}."
        yield "Of those, it separates the classes best: its contrastive risk is the lowest."
    else:
        yield f"It cannot be told from {tied}."


def _enough(keep: Selection) -> Iterator[str]:
    """A tie may hide a real loss, so stopping is advised only where that is ruled out."""
    is_blind = keep.limit or keep.better_by or is_by_views(keep)
    is_short = keep.shortfall is not None and keep.shortfall.effect == "worse"
    if keep.enough is None or keep.series is None or is_blind or is_short:
        return
    scorer = keep.series.scorer
    as_good = f"surely as good, to within {f'{scorer.margin:g}' if scorer else f'{MARGIN:.1%}'}"
    if keep.enough <= 0:
        yield f"The model that training started from is {as_good}."
    else:
        yield f"Training could have stopped at {_at(keep, keep.enough)}, which is {as_good}."


def _at(keep: Selection, time: float) -> str:
    return f"{keep.unit} {step(time)}"
