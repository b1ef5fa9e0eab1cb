"""How the run's quality went, and which weights to keep."""

from collections.abc import Iterator

from phasescope.analysis.scoring import Scorer
from phasescope.analysis.selection import Course, Selection
from phasescope.analysis.series import Series
from phasescope.core.difference import Difference
from phasescope.core.wording import figure, figures, listing, plural, readings, step

FEW_UNITS = 100  # With fewer independent examples, normal intervals cover less than they claim.


def outcome(keep: Selection | None) -> str:
    """How the run went, with no full stop, or "" if its quality was not compared."""
    if keep is None or (course := keep.course) is None or course.start.step == course.end.step:
        return ""
    turn = _at(keep, course.good_until)
    # A trainer's first checkpoint or reading comes after some training, and is not its beginning.
    start = "it began" if course.start.step <= 0 else f"it was at {_at(keep, course.start.step)}"
    if course.trend == "better":
        return "The run got better"
    if course.trend == "no better":
        return f"The run ended no better than {start}"
    gained = abs(course.gain.estimate) if course.gain.effect == "better" else 0.0
    overall = course.overall
    if overall is not None and overall.effect == "worse" and abs(overall.estimate) > gained:
        return f"The run ended worse than {start}"
    if gained:
        return f"The run got better until {turn}, and then worse"
    return f"The run got worse after {turn}"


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
        why = "could not be measured" if keep.damaged_from is None else "no longer counts"
        return f"{metric} {went}. By {_at(keep, course.end.step)} it {why}."
    if peaked and course.trend == "worse":
        ending = f"It ended at {end}: {amount(course.loss)}."
        return f"{metric} went from {start} to its best, {best}. {ending}"
    return f"{metric} went from {start} to {end}: {amount(course.overall)}."


def criterion(keep: Selection | None) -> str:
    """What the run is judged by, and what that cannot show."""
    if keep is None or (series := keep.series) is None:
        return (
            "Quality was not measured. To measure it, give the probe labels, or queries and "
            "documents, or log a validation curve."
        )
    if series.scorer:
        return scored_by(series.scorer)
    others = [f" --select can choose another curve, such as {peer}." for peer in series.peers[:1]]
    return (
        f"Judged by the {noun(series)}, where {series.criterion.better} is better. Intervals are "
        "rough, since they rest on the curve's own noise."
    ) + "".join(others)


def advice(keep: Selection | None, *, with_path: bool = True) -> list[str]:
    """Sentences on the step to keep: which it is, why it is not the best, and what ties with it."""
    if keep is None:
        return ["No weights can be advised: none are from before the run was damaged."]
    kept = f"Keep {_at(keep, keep.step)}" + f" ({keep.path})" * bool(keep.path and with_path)
    if keep.course is not None:
        return [f"{kept}.", *_reservations(keep, keep.course), *_ties(keep)]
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


def scored_by(scorer: Scorer) -> str:
    """The criterion of a probe, and what that probe cannot show."""
    sentences = [f"Judged by the {scorer.title} on {_scored_rows(scorer)}."]
    if scorer.probe.trained_on:
        sentences.append("The probe is training data, so it cannot show overfitting.")
    elif scorer.kind == "views":
        sentences.append("This is the training objective, and no downstream score.")
    if (count := scorer.independent) < FEW_UNITS:
        sentences.append(f"It rests on only {count} independent examples, so intervals are rough.")
    return " ".join(sentences)


def _scored_rows(scorer: Scorer) -> str:
    if scorer.kind == "retrieval":
        return f"{scorer.queries:,} queries and {scorer.documents:,} documents"
    if scorer.kind == "views":
        return f"{scorer.independent:,} groups"
    among = f" of {scorer.examples:,}" if len(scorer.rows) < scorer.examples else ""
    return f"{len(scorer.rows):,}{among} labelled rows"


def _reservations(keep: Selection, course: Course) -> Iterator[str]:
    best, damage = _at(keep, course.best.step), keep.damaged_from
    if keep.value is None:
        yield "It was not measured itself, so the readings beside it stand in."
    if damage is not None and keep.step >= damage:
        yield f"It comes after the damage at {_at(keep, damage)}, but beats all earlier weights."
    elif damage is not None and keep.shortfall and course.best.step >= damage:
        yield f"The best reading, at {best}, comes after the damage at {_at(keep, damage)}."
    elif keep.shortfall and keep.shortfall.effect == "worse":
        why = "where none were saved"
        if course.best.step <= 0:
            why = "so you may prefer the model that training started from"
        behind = amount(keep.shortfall)
        yield f"It is the best of the saved weights, but {behind} than {best}, {why}."


def _ties(keep: Selection) -> Iterator[str]:
    others, units = [step(one) for one in keep.tied if one != keep.step], plural(keep.unit)
    if len(others) > 3:
        count = f"{len(others):,} other {units}"
        yield f"It cannot be told from {count}, between {others[0]} and {others[-1]}."
    elif others:
        yield f"It cannot be told from {units if others[1:] else keep.unit} {listing(others)}."


def _at(keep: Selection, time: float) -> str:
    return f"{keep.unit} {step(time)}"
