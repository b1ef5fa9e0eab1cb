"""How the run's quality went, and which weights to keep."""

from phasescope.analysis.scoring import Scorer
from phasescope.analysis.selection import Course, Selection
from phasescope.analysis.series import Series
from phasescope.core.difference import MARGIN, Difference
from phasescope.core.wording import figure, figures, listing, plural, readings, step

NOT_MEASURED = (
    "Quality was not measured. To measure it, give the probe labels, or queries and documents, "
    "or log a validation curve."
)
FEW_UNITS = 100  # With fewer independent examples, normal intervals cover less than they claim.
NOTHING_TO_KEEP = "No weights can be advised: none are from before the run was damaged."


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
    """The measure from start to best to end, with intervals, or "" if there is none."""
    if keep is None or keep.course is None or keep.series is None:
        return ""
    course, series = keep.course, keep.series
    start, best, end = (
        f"{value} at {_at(keep, reading.step)}"
        for reading, value in zip(
            (course.start, course.best, course.end),
            readings(course.start.value, course.best.value, course.end.value),
            strict=True,
        )
    )
    name = f"The {noun(series)}"
    if course.start.step == course.end.step:
        return f"{name} is {start}, the only reading."
    best_is_first = course.best.value == course.start.value
    if course.loss is None or course.overall is None:
        went = f"was at its best, {start}" if best_is_first else f"went from {start} to {best}"
        if keep.damaged_from is not None:
            return f"{name} {went}. Readings from after the damage do not count."
        return f"{name} {went}. By {_at(keep, course.end.step)} it could not be measured."
    if best_is_first or course.best.step == course.end.step:
        change = course.loss if best_is_first else course.overall
        sentences = [f"{name} went from {start} to {end}: {amount(change)}."]
    else:
        first = "the start" if course.start.step <= 0 else _at(keep, course.start.step)
        sentences = [
            f"{name} went from {start} to its best, {best}, and ended at {end}.",
            f"Against {first}, the end is {amount(course.overall)}.",
            _against_best(keep, course, course.loss),
        ]
    return " ".join([*sentences, *_at_chance(course, series)])


def what_to_keep(keep: Selection | None) -> str:
    """The step to keep and where its weights lie, the steps tied with it, and the basis."""
    if keep is None:
        return NOTHING_TO_KEEP
    where = f" ({keep.path})" if keep.path else ""
    kept = f"{_at(keep, keep.step)}{where}"
    if keep.series is None or keep.course is None:
        latest = "the latest saved weights" if keep.has_weights else "the latest"
        if keep.damaged_from is not None:
            latest += f" before the damage at {_at(keep, keep.damaged_from)}"
        return f"Keep {kept}, {latest}. {NOT_MEASURED}"
    series = keep.series
    basis = f"the {noun(series)} on {source(series)}"
    if not source(series):
        basis = f"the {noun(series)}, where {series.criterion.better} is better"
    sentences = [
        f"Keep {kept}, going by {basis}.",
        _why_not_the_best(keep, keep.course),
        _ties(keep, keep.course),
        _too_easy(keep, series),
        caveat(keep),
    ]
    return " ".join(filter(None, sentences))


def amount(change: Difference) -> str:
    """A difference in words, such as "worse by 0.21 (95% interval: 0.18 to 0.24)"."""
    low, high = change.low, change.high
    if change.effect == "unknown":
        if low == high == 0:
            return "exactly the same"
        size = "not clearly different" if low <= 0 <= high else "about the same"
        return f"{size} (a change of {_signed(change.estimate)}; {_interval(low, high, True)})"
    low, high = sorted((abs(low), abs(high)))
    return f"{change.effect} by {figure(abs(change.estimate))} ({_interval(low, high, False)})"


def _interval(low: float, high: float, signed: bool) -> str:
    if figure(low, 6) == figure(high, 6):
        return "no noise is seen"
    ends = [
        f"+{text}" if signed and value > 0 else text
        for value, text in zip((low, high), figures(low, high), strict=True)
    ]
    return "95% interval: {} to {}".format(*ends)


def _signed(value: float) -> str:
    return f"+{figure(value)}" if value > 0 else figure(value)


def _at(keep: Selection, time: float) -> str:
    return f"{keep.unit} {step(time)}"


def _against_best(keep: Selection, course: Course, loss: Difference) -> str:
    if not keep.last_is_worse:
        return "The end is tied with the best."
    if course.trend == "worse":
        return f"Against the best, it is {amount(loss)}."
    behind = figure(abs(loss.estimate))
    return f"The end is {behind} behind the best, but that shows no lasting decline."


def _at_chance(course: Course, series: Series) -> list[str]:
    if (
        series.scorer is None
        or series.criterion.sign * (course.end.value - series.scorer.chance) < 0
    ):
        return []
    return [f"The end is no better than chance, which is {figure(series.scorer.chance, 3)}."]


def _too_easy(keep: Selection, series: Series) -> str:
    if series.scorer is None or keep.value is None or len(keep.tied) < 2:
        return ""
    perfect = 0 if series.criterion.better == "lower" else 1
    if abs(keep.value - perfect) > MARGIN:
        return ""
    return "The score is all but perfect, so a harder probe might tell them apart."


def _why_not_the_best(keep: Selection, course: Course) -> str:
    sentences = []
    if keep.value is None:
        sentences.append("It was not measured itself, so the readings beside it stand in.")
    if keep.damaged_from is not None and keep.step >= keep.damaged_from:
        damage = _at(keep, keep.damaged_from)
        sentences.append(f"It comes after the damage at {damage}, but beats all earlier weights.")
    if keep.shortfall is not None:
        best = _at(keep, course.best.step)
        if keep.damaged_from is not None and keep.step < keep.damaged_from <= course.best.step:
            damage = _at(keep, keep.damaged_from)
            sentences.append(f"The best reading, at {best}, comes after the damage at {damage}.")
        elif keep.shortfall.effect == "worse":
            where = "where none were saved"
            if course.best.step <= 0:
                where = "so you may prefer the model that training started from"
            sentences.append(
                f"It is the best of the saved weights, but {amount(keep.shortfall)} than {best}, "
                f"{where}."
            )
        else:
            behind = figure(abs(keep.shortfall.estimate))
            sentences.append(f"It is only {behind} behind the best, {best}.")
    return " ".join(sentences)


def _ties(keep: Selection, course: Course) -> str:
    others = [step(one) for one in keep.tied if one != keep.step]
    if not others:
        return ""
    saved = "saved " if keep.has_weights else ""
    units, first, last = plural(keep.unit), step(keep.earliest), step(keep.tied[-1])
    if len(others) == 1:
        tied = f"{keep.unit.capitalize()} {others[0]} is tied with it"
    elif len(others) <= 3:
        tied = f"{units.capitalize()} {listing(others)} are tied with it"
    elif keep.unbroken:
        tied = f"It is tied with all {saved}{units} from {first} to {last}"
    else:
        tied = f"It is tied with {len(others):,} other {saved}{units} from {first} to {last}"
    gained_later = keep.shortfall is not None and keep.shortfall.effect == "worse"
    if keep.earliest == keep.step or gained_later:
        return f"{tied}."
    if keep.earliest == course.start.step:
        return f"{tied}, so the later training brought no gain that this can show."
    return f"{tied}, so training could have stopped at {_at(keep, keep.earliest)}."


def title(series: Series) -> str:
    return series.scorer.title if series.scorer else series.criterion.metric or ""


def noun(series: Series) -> str:
    """The title as it may follow "the", which a curve's bare name may not."""
    return f"logged {title(series)}" if series.logged else title(series)


def source(series: Series) -> str:
    return scored_rows(series.scorer) if series.scorer else "" if series.logged else "the probe"


def scored_rows(scorer: Scorer) -> str:
    if scorer.kind == "retrieval":
        return f"{scorer.queries:,} queries and {scorer.documents:,} documents"
    if scorer.kind == "views":
        return f"{scorer.independent:,} groups"
    among = f" of {scorer.examples:,}" if len(scorer.rows) < scorer.examples else ""
    return f"{len(scorer.rows):,}{among} labelled rows"


def caveat(keep: Selection) -> str:
    if keep.series is None or keep.noise is None:
        return probe_caveat(keep.series.scorer) if keep.series and keep.series.scorer else ""
    why = f"they rest on the curve's own noise of {figure(keep.noise)}"
    if keep.short:
        why = f"the curve is short, and its noise is taken as {figure(keep.noise)}"
    others = [f" --select can choose another curve, such as {peer}." for peer in keep.series.peers]
    return f"Ties and intervals are rough, since {why}." + "".join(others[:1])


def probe_caveat(scorer: Scorer) -> str:
    """The sentences on what a probe cannot show."""
    sentences = []
    if scorer.probe.trained_on:
        sentences.append(
            "The probe is training data, so it measures fit and cannot show overfitting."
        )
    elif scorer.kind == "views":
        sentences.append(
            "This is the training objective on held-out views, and not a downstream score."
        )
    if (count := scorer.independent) < FEW_UNITS:
        sentences.append(f"It rests on only {count} independent examples, so intervals are rough.")
    return " ".join(sentences)
