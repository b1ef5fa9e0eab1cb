"""Why a run was poor, where its evidence shows that. docs/guide/causes.md has the rules in words.

Many faults make a probe's score fall, so the fall alone names none of them. Each rule asks for a
second fact that the other causes would not bring about.
"""

from collections.abc import Iterator
from itertools import chain, permutations
from typing import Literal, NamedTuple

import numpy as np

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.comparison import may_be_same
from phasescope.analysis.course import Course
from phasescope.analysis.curves import Origin
from phasescope.analysis.events import Event
from phasescope.analysis.events.event import Move
from phasescope.analysis.gap import Gap
from phasescope.analysis.selection import Selection
from phasescope.analysis.series import TRIMMED, CurveSeries, Series
from phasescope.core.criterion import Criterion
from phasescope.core.curve_names import is_held_out
from phasescope.core.difference import MARGIN, Difference, Effect
from phasescope.core.schedule import is_warming_up, learning_rate, rate_rise

MANY_WRONG = 0.05  # Most data has a few wrong rows. From this share on, they explain a poor run.
LITTLE = 1 / 3  # One change is small beside another if it is under this share of it.
LAST_PART = 1 / 4  # The end of a run is this share of its steps.
BRISK = 0.4  # A run that ends at this share of its mean pace is too short. Sound ones are slower.

Kind = Literal[
    "learning rate",
    "wrong labels",
    "forgetting",
    "memorising",
    "overfitting",
    "shortcut",
    "too short",
]


class Cause(NamedTuple):
    """The cause of a poor run, in numbers.

    Attributes:
        kind: What it is.
        sign: Which evidence showed it. The rule that finds it names the sign and the moves.
        start, end: The steps over which that evidence was taken.
        moves: What the telling quantities did between them.
        classes: The classes that it is about, the most telling first.
    """

    kind: Kind
    sign: str
    start: float
    end: float
    moves: tuple[Move, ...] = ()
    classes: tuple[str, ...] = ()


def cause_of(run: Analysis) -> Cause | None:
    """The first cause that the evidence shows. None for a sound run, and where it is not known."""
    found, keep = _rate(run), run.keep
    if keep and (course := keep.course) and shows_quality(keep):
        found = chain(found, *(rule(run, course) for rule in _RULES))
    return next(found, None)


def is_poor(run: Analysis) -> bool:
    """Whether the run was damaged, or surely got worse on any probe."""
    if run.keep is None or run.keep.damaged_from is not None:
        return True
    others = (one for one in run.layers.values() if not _same_rows(one, run))
    return any(one.keep and one.keep.trend == "worse" for one in (run, *others))


def shows_quality(keep: Selection) -> bool:
    """Whether the course is that of held-out quality, by a measure that can see it."""
    if keep.series is None or keep.limit or keep.better_by:
        return False
    if scorer := keep.series.scorer:
        return scorer.kind != "views" and not scorer.probe.trained_on
    return keep.series.logged and is_held_out(keep.basis or "")


def harm(run: Analysis) -> Event | None:
    """The sudden event with which a poor run went wrong: its first damage, or else a setback."""
    events = [event for event in run.events if event.lasting and is_poor(run)]
    since = run.keep.course.good_until if run.keep and run.keep.course else np.inf
    damaging = (event for event in events if any(one.damage for one in event.findings()))
    # Memorising reshapes the cloud too, so a transition alone is no sign that something broke.
    sudden = (event for event in events if event.cause or event.findings("step", "local"))
    setbacks = (event for event in sudden if event.effect == "worse" and event.end > since)
    return next(damaging, None) or next(setbacks, None)


def _rate(run: Analysis) -> Iterator[Cause]:
    """The sign "peak": training broke just as the rate reached a new height. That is the move.

    In a warm-up every step is at a new height, so there the loss must also have run away.
    """
    event, rate = harm(run), learning_rate(run.history.scalars)
    for one in event.findings() if event else ():
        if rate and (one.kind == "diverged" or one.cause == "rate change"):
            # Weights take a while to run away, so the rate may have risen a little earlier.
            since, until = rate.steps.searchsorted([(1 - TRIMMED) * one.start, one.end], "right")
            earlier, then = np.split(rate.values[:until], [max(since - 1, 1)])
            is_peak = len(then) > 0 and then.max() > earlier.max()
            if is_peak and (
                not is_warming_up(rate, rate.steps[max(since - 1, 1)]) or _ran_away(run)
            ):
                move = Move("rate", float(earlier[-1]), float(then.max()))
                yield Cause("learning rate", "peak", one.start, one.end, (move,))


def _ran_away(run: Analysis) -> bool:
    """Whether the loss went on to many times the height of its first jump. Bad data only jumps."""
    rises = (one.levels for one in run.findings("diverged") if one.levels)
    return any(abs(jumped) < LITTLE * last for _, jumped, last in rises)


def _knocked_out(run: Analysis, course: Course) -> Iterator[Cause]:
    """The sign "start": the first steps ruined even the training rows, which then recovered.

    So the objective suits the model, and its first steps were too long. The move is of those rows.
    """
    gap = _gap(run)
    if gap and gap.steps[2:] and course.trend == "worse" and not _is(course.gain, "better"):
        first, second, *_, last = gap.steps
        fall, net = (gap.training.change(first, to, broken=True) for to in (second, last))
        if _is(fall, "worse") and _is(net, "worse") and _gain(gap.training, second, last):
            yield Cause(
                "learning rate",
                "start",
                first,
                second,
                (Move("", *gap.training.move(first, second)),),
            )


def _merged(run: Analysis, course: Course) -> Iterator[Cause]:
    """The sign "merged": two classes that were apart suddenly became one, and no other lost."""
    labels, lost = run.history.probe.labels, {c.name for c in run.classes if c.lost_at is not None}
    for one in run.findings("local"):
        names = tuple(labels.names[code] for code in one.classes) if labels else ()
        if one.sign == "merged" and lost and lost <= set(names):
            yield Cause("wrong labels", "merged", one.start, one.end, classes=names)


def _suspects(run: Analysis, course: Course) -> Iterator[Cause]:
    """The sign "suspects": many training rows look wrong. That explains no sudden harm.

    A weak model doubts sound rows too. So the training rows must also do worse than the probe,
    before they were learnt or in spite of it, or else gain while the probe gets worse.
    """
    if run.training_data is None or not (gap := _gap(run)) or harm(run):
        return
    is_memorised = course.trend == "worse" and _gain(gap.training, course.best.step, gap.steps[-1])
    ends = gap.at(gap.steps[0]), gap.at(gap.steps[-1])
    # The luck of two samples makes small lags, but wrong rows cost about their share.
    lags = any(_is(end, "worse") and abs(end.estimate) > MANY_WRONG for end in ends)
    found = run.training_data.suspects if lags or is_memorised else None
    if found and found.share >= MANY_WRONG:
        yield Cause("wrong labels", "suspects", course.start.step, course.end.step)


def _lost_classes(run: Analysis, course: Course) -> Iterator[Cause]:
    """Some classes lost while the others held. The moves are the mean risks of the two groups.

    The sign is "absent" if the training rows lack the first group, and otherwise "lost".
    """
    is_lost = np.array([one.lost_at is not None for one in run.classes])
    is_ruined = course.loss is None or run.collapsed_at is not None
    has_lost = course.trend == "worse" or (harm(run) and is_lost.any())
    if is_ruined or not has_lost or not run.classes:
        return
    start, end = min(course.best.step, course.good_until), float(run.history.steps[-1])
    names, gap = np.array([one.name for one in run.classes]), _gap(run)
    before, after = np.array([np.interp([start, end], c.steps, c.risks) for c in run.classes]).T
    losses, groups = after - before, {}
    if gap and (trained := gap.training.history.probe.labels):
        groups["absent"] = ~np.isin(names, trained.names)
    # Memorising hurts the hard classes first, but it does so slowly, and after a gain.
    may_memorise = _is(course.gain, "better") and not harm(run)
    # Classes that the model never knew have little to lose, so that they held is no evidence.
    scorer = run.measurements.scorer
    knows_others = scorer and (after[~is_lost] - scorer.by(metric="risk").halfway).sum() < 0
    if knows_others and not may_memorise and not (gap and _gain(gap.training, start, end)):
        groups["lost"] = is_lost
    for sign, group in groups.items():
        lost, others = losses[group].sum(), losses[~group].sum()
        # Any harm spares the easy classes, so each group's loss is set against its own risk too.
        in_proportion = others * before[group].sum() < LITTLE * lost * before[~group].sum()
        if lost > 0 and others < LITTLE * lost and in_proportion:
            moves = tuple(
                Move(name, float(before[rows].mean()), float(after[rows].mean()))
                for name, rows in ((sign, group), ("held", ~group))
            )
            worst = names[group][np.argsort(-losses[group], kind="stable")]
            yield Cause("forgetting", sign, start, end, moves, tuple(worst.tolist()))


def _overfitted(run: Analysis, course: Course) -> Iterator[Cause]:
    """The probe gained and then lost, while training went on fitting its own rows better.

    The sign "gap" is that those rows show it. With only the sign "loss", wrong labels or a slow
    shortcut look just like memorising, so the cause is the wider one of overfitting. The moves are
    of that fit, and of the probe. A loss from the very start may be forgetting, and does not count.
    """
    # Only the risk may show the loss. That of one class has other causes, such as its labels.
    turn = course.blurring if course.blurring and course.blurring.name is None else course
    has_turned = _is(course.gain, "better") and _is(turn.loss, "worse")
    if course.trend != "worse" or not has_turned or harm(run):
        return
    (start, best), (end, last), gap = turn.best, turn.end, _gap(run)
    seen = gap.training if gap else _loss(run)
    if seen and (fit := _gain(seen, start, end)):
        lost = Move("" if turn is course else "risk", best, last)
        kind: Kind = "memorising" if gap else "overfitting"
        yield Cause(kind, "gap" if gap else "loss", start, end, (fit, lost))


def _learnt_by_heart(run: Analysis, course: Course) -> Iterator[Cause]:
    """The sign "perfect": the training rows began level with the probe, and are now all right.

    The probe has stalled far behind them. The moves are of those rows, and of the probe.
    """
    if not (gap := _gap(run)) or harm(run):
        return
    seen, first, last = gap.training, gap.steps[0], gap.steps[-1]
    perfect = (step for step in gap.steps if seen.scorer.limit(seen.score_at(step)) == "ceiling")
    since, fit = next(perfect, last), _gain(seen, first, last)
    has_stalled = is_poor(run) or not _gain(gap.held_out, since, last)
    if fit and since <= (1 - LAST_PART) * last and has_stalled:
        ahead = gap.at(last)
        is_far = _is(ahead, "better") and ahead.estimate / (fit.after - fit.before) > LITTLE
        if is_far and not _is(gap.at(first), "better"):
            yield Cause(
                "memorising",
                "perfect",
                first,
                last,
                (fit, Move("", *gap.held_out.move(first, last))),
            )


def _lost_probe(run: Analysis, course: Course) -> Iterator[Cause]:
    """The sign "probe": one probe lost what it had at the start, while another gained or held.

    The moves are theirs, and bear their names. Two layers of one probe are no such pair.
    """
    if harm(run) or not is_poor(run):
        return
    courses = {
        name: own
        for name, layer in run.layers.items()
        if layer.keep and (own := layer.keep.course) and not layer.history.probe.trained_on
    }
    for (name, lost), (other, won) in permutations(courses.items(), 2):
        is_loss = lost.trend == "worse" and _is(lost.overall, "worse")
        is_other = not _same_rows(run.layers[name], run.layers[other])
        if is_loss and is_other and (_is(won.overall, "better") or _has_held(won, lost)):
            loss = Move(name, lost.start.value, lost.end.value)
            gain = Move(other, won.start.value, won.end.value)
            yield Cause("forgetting", "probe", lost.start.step, lost.end.step, (loss, gain))


def _has_held(course: Course, lost: Course) -> bool:
    """Whether one probe's change is surely small beside another's loss."""
    if course.overall is None or lost.overall is None or _is(course.overall, "worse"):
        return False
    return max(-course.overall.low, course.overall.high) < LITTLE * abs(lost.overall.estimate)


def _shortcut(run: Analysis, course: Course) -> Iterator[Cause]:
    """The sign "easier": the loss plunged just as the embeddings got worse. That is the move.

    A loss falls ever more slowly, so it has plunged if it fell far, and faster than until then.
    Memorising can do that as an epoch begins, or while the training rows gain.
    """
    event, loss, gap = harm(run), _loss(run), _gap(run)
    if not event or not loss or event.logged or event.cause or event.findings("diverged"):
        return
    began, start, end = course.start.step, min(one.start for one in event.findings()), event.end
    if (fall := _gain(loss, start, end)) and not (gap and _gain(gap.training, start, end)):
        earlier, now = loss.curve.values[0] - fall.before, fall.before - fall.after
        if now > LITTLE * earlier and now * (start - began) > abs(earlier) * (end - start):
            yield Cause("shortcut", "easier", start, end, (fall,))


def _too_short(run: Analysis, course: Course) -> Iterator[Cause]:
    """The sign "rising": the run's gain was still under way at its end. The move is the probe's.

    Most sound runs creep upwards there, so the last part must surely have been worth training. Its
    pace is set against the mean pace, which is known only if the run was measured from its start.
    One low reading can feign that pace, so twice as long a stretch must have it too.
    """
    series, (began, first), (end, last) = run.measurements.judge.series, course.start, course.end
    if series is None or course.trend != "better" or began > 0 or is_poor(run):
        return
    steps, values = series.curve
    places = steps.searchsorted(end - np.array([1, 2]) * LAST_PART * (end - began))
    rate = learning_rate(run.history.scalars)
    rise = rate and rate_rise(rate, steps[places[1]], end)
    if (rise and rise.is_restart) or any(event.effect == "worse" for event in run.events):
        return  # To recover from a setback is brisk too.
    gained, taken = (last - values[places]) / (last - first), (end - steps[places]) / (end - began)
    since = float(steps[places[0]])
    if (gained > BRISK * taken).all() and (late := series.change(since, end)):
        margin = series.scorer.margin if series.scorer else MARGIN * abs(last)
        if _is(late, "better") and min(abs(late.low), abs(late.high)) > margin:
            yield Cause("too short", "rising", since, end, (Move("", *series.move(since, end)),))


_RULES = (
    _merged,
    _suspects,
    _knocked_out,
    _lost_classes,
    _overfitted,
    _lost_probe,
    _learnt_by_heart,
    _shortcut,
    _too_short,
)


def _same_rows(first: Analysis, second: Analysis) -> bool:
    return may_be_same(first.history.probe, second.history.probe)


def _gap(run: Analysis) -> Gap | None:
    return run.training_data.gap if run.training_data else None


def _loss(run: Analysis) -> Series | None:
    curve = run.curve(run.history.loss_name, Origin.LOGGED)
    return curve and CurveSeries(Criterion.by("default", metric="loss", better="lower"), curve)


def _is(change: Difference | None, effect: Effect) -> bool:
    return change is not None and change.effect == effect


def _gain(series: Series, start: float, end: float) -> Move | None:
    """What a series did between two steps, if it surely got better."""
    return Move("", *series.move(start, end)) if _is(series.change(start, end), "better") else None
