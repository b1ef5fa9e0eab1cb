"""The criterion over time, and every test of whether it got worse.

Two kinds of noise can feign a change. The probe's rows may be unlucky, which is sampling error, and
training itself wavers, which is run noise. Snapshots' scores show the first by their influences,
and a logged curve shows only the sum of both, by its roughness. `Series` hides which it is.
docs/guide/choosing.md has the methods.
"""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phasescope.analysis.scoring import Score, Scorer
from phasescope.analysis.ties import PairedScores, Values
from phasescope.core.arrays import Bools, Floats
from phasescope.core.criterion import Criterion
from phasescope.core.curve_names import is_rate
from phasescope.core.difference import ALPHA, MARGIN, Difference, normal_quantile
from phasescope.core.history import Curve, History
from phasescope.risk.sample import SMALL_CLASS


class Span(NamedTuple):
    """A stretch over which quality rose or fell and stayed so. It was half done at `at`."""

    start: float
    at: float
    end: float
    before: float
    after: float
    change: Difference


class Readings(NamedTuple):
    """The steps that have a reading, which of them count, and the values of those, in order."""

    steps: Floats
    usable: Bools
    values: Values

    def has_sunk(self) -> bool:
        """Whether the level ends behind its best. The best reading itself is a lucky one."""
        levels = _Levels.of(self.values.costs)
        return bool(levels.means[-1] - levels.means.min() > self.values.margin + levels.noise)


class Series(ABC):
    """The value of the criterion through a run.

    Attributes:
        criterion: The metric, and which way it is better.
        scorer: What scored the snapshots. None if the metric is a curve without scores.
        logged: Whether that curve came with the run.
        peers: Logged curves of the same kind that had as good a claim to be chosen.
    """

    criterion: Criterion
    scorer: Scorer | None = None
    logged = False
    peers: tuple[str, ...] = ()

    @abstractmethod
    def change(self, start: float, end: float, *, broken: bool = False) -> Difference | None:
        """From the last reading up to `start` to the first from `end` on, if there are both.

        Where the run is known to have `broken`, no loss is put down to run noise.
        """

    @abstractmethod
    def spans(self) -> list[Span]:
        """The lasting gains and losses, in order."""

    @abstractmethod
    def readings(self, damaged_from: float, ruled_out_from: float) -> Readings | None:
        """The readings to choose weights by, if any count. None from `ruled_out_from` on do."""


@dataclass(eq=False)
class ScoreSeries(Series):
    """The scores of snapshots, which are compared in pairs.

    Attributes:
        history: The run, with its finite snapshots only.
        score_at: Scores the snapshot at a step.
        scores: Gives the scores of the snapshots that are worth scoring, by step and in order.
        broken_steps: The steps whose snapshots were not finite.
    """

    scorer: Scorer = field()
    history: History
    score_at: Callable[[float], Score]
    scores: Callable[[], Mapping[float, Score]]
    broken_steps: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        self.criterion = self.scorer.criterion

    def change(self, start: float, end: float, *, broken: bool = False) -> Difference | None:
        if (around := _around(self.history.steps, start, end)) is None:
            return None
        change = self.scorer.change(*map(self.score_at, self.history.steps[around].tolist()))
        if broken or change.effect != "worse":
            return change
        earlier = np.array([score.value for at, score in self.scores().items() if at <= start])
        if abs(change.estimate) <= MARGIN + _run_noise(earlier) or self._is_transient(start):
            return change._replace(effect="unknown")
        return change

    def spans(self) -> list[Span]:
        steps, scores = zip(*self.scores().items(), strict=True)

        def error(before: int, after: int) -> float:
            return float(np.linalg.norm(scores[after].influence - scores[before].influence))

        curve = Curve(np.array(steps), np.array([score.value for score in scores]))
        spans = _spans(curve, error, self.scorer.margin, self.criterion.sign)
        return [s for s in spans if s.change.effect == "better" or not self._is_transient(s.start)]

    def readings(self, damaged_from: float, ruled_out_from: float) -> Readings | None:
        steps = np.sort([*self.scores(), *self.broken_steps])
        scores = {at: score for at, score in self.scores().items() if at < ruled_out_from}
        if not scores:
            return None
        paired = PairedScores([*scores.values()], self.criterion.sign, self.scorer.margin)
        return Readings(steps, np.isin(steps, [*scores]), paired)

    def transient_end(self) -> float:
        """The step up to which a loss of quality is no bad sign, which may be still to come.

        Random weights keep something of the inputs' own structure. Training often tears that down
        before it builds its own, as the learning rate comes to its peak. The answer is −∞ for a
        model that began trained, and for a run that logs no warm-up of its rate.
        """
        scalars, began = self.history.scalars, float(self.history.steps[0])
        rate = next((curve for name, curve in scalars.items() if is_rate(name)), None)
        if rate is None:
            return -np.inf
        untrained = self.criterion.sign * (self.score_at(began).value - self.scorer.halfway) > 0
        return _after_warmup(rate, min(began, rate.steps[0])) if untrained else -np.inf

    def _is_transient(self, start: float) -> bool:
        """Whether a loss from `start` on began in the run's transient, and has not outlasted it."""
        over, latest = self.transient_end(), self.history.steps[-1]
        if start >= over:
            return False
        since = self.change(start, latest, broken=True)
        return latest <= over or since is None or since.effect != "worse"


class CurveSeries(Series):
    """One curve, such as a logged validation score, which is compared through its own noise."""

    def __init__(
        self, criterion: Criterion, curve: Curve, peers: Sequence[str] = (), *, logged: bool = True
    ) -> None:
        self.criterion, self.peers, self.logged = criterion, tuple(peers), logged
        finite = np.isfinite(curve.values)
        counts = finite | (np.arange(len(finite)) >= bad_from(~finite))
        self._curve = Curve(curve.steps[counts], curve.values[counts])
        self._finite = Curve(curve.steps[finite], curve.values[finite])

    def change(self, start: float, end: float, *, broken: bool = False) -> Difference | None:
        if (around := _around(self._finite.steps, start, end)) is None:
            return None
        return NoisyValues(self._finite.values, self.criterion.sign).difference(*around)

    def spans(self) -> list[Span]:
        if not len(self._finite.steps):
            return []
        noisy = NoisyValues(self._finite.values, self.criterion.sign)
        return _spans(self._finite, noisy.local_error, noisy.margin, noisy.sign)

    def readings(self, damaged_from: float, ruled_out_from: float) -> Readings | None:
        steps, values = self._curve
        usable, sound = np.isfinite(values) & (steps < ruled_out_from), steps < damaged_from
        # A collapse or an overflow can make a loss look better than ever, so that proves nothing.
        lowest = values[usable & sound].min(initial=np.inf)
        if self.criterion.better == "lower" and (values[usable & ~sound] < lowest).any():
            usable &= sound
        if not usable.any():
            return None
        return Readings(steps, usable, NoisyValues(values[usable], self.criterion.sign))


def _around(steps: Floats, start: float, end: float) -> list[int] | None:
    before = int(np.searchsorted(steps, start, side="right")) - 1
    after = int(np.searchsorted(steps, end))
    return [before, after] if 0 <= before < after < len(steps) else None


def bad_from(bad: Bools) -> int:
    """Where a last stretch of bad readings begins that is longer than any that they got over.

    Without one, it is their number. Some logs write NaN in each row where a curve was not computed.
    """
    good = np.flatnonzero(~bad)
    first = int(good.max(initial=-1)) + 1
    return first if len(bad) - first >= np.diff(good, prepend=-1).max(initial=1) else len(bad)


WARMUPS = 2  # Momentum carries the transient past the warm-up, so as long again is allowed.


def _after_warmup(rate: Curve, origin: float) -> float:
    steps, values = (column[rate.values > 0] for column in rate)
    if not len(steps):
        return -np.inf
    peaks = steps[np.diff(np.maximum.accumulate(values), prepend=0) > 0]
    ends = origin + WARMUPS * (peaks - origin)
    ends[0] = steps[:2][-1]  # It takes a second reading to see a rise.
    # A new peak that comes after the transient is over does not start it again.
    last = int(np.argmax(np.r_[peaks[1:] > ends[:-1], True]))
    return float(ends[last]) if last else -np.inf


# Run noise

# The best of many readings lies about 2 deviations above their trend, and another may lie 2 below.
DEVIATIONS = 4
FEWEST_FOR_RUN_NOISE = 8
WINDOW = 3  # A run's level is the mean of this many readings, once it has FEWEST_TO_AVERAGE.
FEWEST_TO_AVERAGE = 16
FEWEST_READINGS = 6  # With fewer, a curve's roughness cannot be measured at all.
SHORT = 16  # With fewer, the bend of a curve would pass for roughness.
ASSUMED_NOISE = 0.01  # Of the curve's level, where it has too few readings to show its noise.
NEARBY = 10  # The noise is measured on this many readings to either side of the best.


class NoisyValues(Values):
    """Readings with independent errors of one size, `noise`, which the curve's roughness shows."""

    def __init__(self, values: Floats, sign: int) -> None:
        level = float(np.sort(np.abs(values))[(len(values) - 1) // 2])
        super().__init__(values, sign, MARGIN * level)
        self.short = len(values) < SHORT
        if self.short:
            least = ASSUMED_NOISE * level
            if len(values) >= FEWEST_READINGS:
                least = min(least, _jitter(values))
            self.noise = max(least, _zigzag(self.costs))
        else:
            self.noise = self._noise_near(int(self.costs.argmin()))

    def errors(self, one: int) -> Floats:
        return np.where(np.arange(len(self.values)) == one, 0.0, 2**0.5 * self.noise)

    def local_error(self, one: int, other: int) -> float:
        """The error of a difference far from the best, where the curve may be much rougher."""
        return math.hypot(*(max(self._noise_near(at), self.noise) for at in (one, other)))

    def tied(self, among: Sequence[int]) -> list[int]:
        behind = self.costs - self.costs[list(among)].min()
        allowed = max(self.critical(among[0], among) * 2**0.5 * self.noise, self.margin)
        return [one for one in among if behind[one] <= allowed]

    def critical(self, one: int, among: Sequence[int]) -> float:
        return normal_quantile(ALPHA / max(len(among) - 1, 1))

    def _noise_near(self, place: int) -> float:
        if self.short:
            return self.noise
        start = max(0, min(place - NEARBY, len(self.values) - 2 * NEARBY - 1))
        return _jitter(self.values[start : start + 2 * NEARBY + 1])


class _Levels(NamedTuple):
    """A run's readings, each averaged with the `window` − 1 after it, and the noise of those."""

    means: Floats
    window: int
    noise: float

    @classmethod
    def of(cls, values: Floats) -> "_Levels":
        window = WINDOW if len(values) >= FEWEST_TO_AVERAGE else 1
        means = sliding_window_view(values, window).mean(axis=1)
        return cls(means, window, _run_noise(values) / window**0.5)


def _run_noise(values: Floats) -> float:
    """How far apart the later readings of a run lie by the noise of training alone.

    Such differences are real, and matter for the choice of weights, but they are no decline.
    """
    if len(values) < FEWEST_FOR_RUN_NOISE:
        return 0.0
    # The steep start of learning would pass for noise, so its readings are left out.
    return DEVIATIONS * _jitter(values[-max(len(values) // 2, FEWEST_FOR_RUN_NOISE - 2) :])


def _jitter(values: Floats) -> float:
    """The standard deviation of a curve about its local trend, unmoved by a few jumps."""
    bends = np.sort(np.abs(np.diff(values, 2)))
    return float(bends[(len(bends) - 1) // 2]) / (0.6745 * 6**0.5) if len(bends) else 0.0


def _valley(costs: Floats) -> Floats:
    """The nearest curve that only falls to the lowest of the costs, and only rises after it."""
    from scipy.optimize import isotonic_regression  # Slow to import, and seldom needed.

    best = int(costs.argmin())
    before, after = (isotonic_regression(side).x for side in (costs[best::-1], costs[best:]))
    return np.concatenate([before[:0:-1], after])


def _zigzag(costs: Floats) -> float:
    """The scatter about the nearest curve that only falls to the best and only rises after it."""
    from scipy.special import stdtrit  # Slow to import, and seldom needed.

    fit = _valley(costs)
    squares, freedom = np.sum((costs - fit) ** 2), max(int(np.sum(np.diff(fit) == 0)), 1)
    # A scatter that rests on few readings is uncertain, for which Student's t allows.
    caution = float(stdtrit(freedom, 1 - ALPHA)) / normal_quantile(ALPHA)
    return caution * math.sqrt(squares / freedom)


# Lasting gains and losses

TRIMMED = 0.1  # A span leaves out the flat stretches that hold this share of it at either end.


def _spans(
    curve: Curve, error: Callable[[int, int], float], margin: float, sign: int
) -> list[Span]:
    steps, values = curve
    critical = normal_quantile(ALPHA / max(len(steps) * (len(steps) - 1), 2))  # Any pair, any way.
    margin += _run_noise(values)

    def change(before: int, after: int) -> Difference:
        estimate = float(values[after] - values[before])
        return Difference.of(estimate, critical * error(before, after), sign, margin)

    def is_clear(before: int, after: int) -> bool:
        lasted = abs(steady[after] - steady[before]) > margin
        return bool(lasted) and change(before, after).effect != "unknown"

    steady, spans = _without_spikes(values), []
    for first, last in pairwise(_turns(steady, is_clear)):
        done = (steady[first : last + 1] - steady[first]) / (steady[last] - steady[first])
        end = first + int(np.argmax(done >= 1 - TRIMMED))
        start = first + int(np.flatnonzero(done[: end - first] <= TRIMMED)[-1])
        if not is_clear(start, end):
            start, end = first, last
        if is_clear(start, end):
            at = start + int(np.argmax(done[start - first :] >= 0.5))
            began, halfway, ended = steps[[start, at, end]].tolist()
            before, after = values[[start, end]].tolist()
            spans.append(Span(began, halfway, ended, before, after, change(start, end)))
    return spans


def _without_spikes(values: Floats) -> Floats:
    """The running median of three. In a very short run, each reading stands for a long stretch."""
    if len(values) < FEWEST_READINGS:
        return values
    medians = np.sort([values[:-2], values[1:-1], values[2:]], axis=0)[1]
    return np.concatenate([values[:1], medians, values[-1:]])


def _turns(values: Floats, is_clear: Callable[[int, int], bool]) -> list[int]:
    """The lows and highs, in turn, between which the curve clearly rose or fell."""
    turns, low, high, rising = [], 0, 0, None
    for now in range(1, len(values)):
        low = now if values[now] < values[low] else low
        high = now if values[now] > values[high] else high
        for origin, rises in ((low, True), (high, False)):
            if rising is not rises and is_clear(origin, now):
                turns.append(origin)
                low, high, rising = now, now, rises
                break
    return turns if rising is None else [*turns, high if rising else low]


# Classes that were learnt and lost

LEARNT = 0.8  # A class is learnt once it has made this share of its whole gain.


@dataclass(frozen=True, eq=False)
class ClassCourse:
    """One class through a run.

    Attributes:
        name: The class.
        rows: How many of its rows were scored. With four or fewer, nothing is claimed of it.
        steps: The steps that have a score.
        risks: Its risk at each.
        learnt_at: When it had made most of its gain. None if it never surely gained.
        best_at: The step of its lowest risk.
        lost_at: From when it stayed over half of its loss behind its best. None if not lost.
        loss: From its best to the end, each an average of three readings in a long run. The
            interval holds for all classes and steps together.
    """

    name: str
    rows: int
    steps: Floats
    risks: Floats
    learnt_at: float | None
    best_at: float
    lost_at: float | None
    loss: Difference

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "rows": self.rows,
            "start": float(self.risks[0]),
            "best": float(self.risks.min()),
            "end": float(self.risks[-1]),
            "learnt_at": self.learnt_at,
            "best_at": self.best_at,
            "lost_at": self.lost_at,
            "loss": self.loss._asdict(),
        }


def class_courses(scores: Mapping[float, Score], scorer: Scorer) -> list[ClassCourse]:
    """The course of each class that has a risk, in the order of `scorer.classes`."""
    if scorer.codes is None or not scores:
        return []
    steps = np.array([*scores])
    risks = np.array([score.by_class for score in scores.values()]).T  # classes × steps
    influences = np.array([score.class_influence for score in scores.values()])  # steps × rows
    rated = np.flatnonzero(np.isfinite(risks[:, 0]))
    # A Bonferroni correction for every class, and for its best step having been picked.
    critical = normal_quantile(ALPHA / (len(rated) * max(len(steps) - 1, 2)))
    return [
        _course(
            scorer.classes[code], steps, risks[code], influences[:, scorer.codes == code], critical
        )
        for code in rated
    ]


def _course(
    name: str, steps: Floats, risks: Floats, influences: Floats, critical: float
) -> ClassCourse:
    rows, levels = influences.shape[1], _Levels.of(risks)
    width = _student(critical, rows - 1) * (rows / max(rows - 2, 1))
    margin, peak, window = MARGIN + levels.noise, int(levels.means.argmin()), levels.window
    start, best, end = slice(1), slice(peak, peak + window), slice(-window, None)

    def change(before: slice, after: slice) -> Difference:
        error = np.linalg.norm(influences[after].mean(axis=0) - influences[before].mean(axis=0))
        radius = min(width * float(error), 1.0) if rows > SMALL_CLASS else 1.0
        return Difference.of(float(risks[after].mean() - risks[before].mean()), radius, 1, margin)

    gain, loss = change(start, best), change(best, end)
    learnt_at = lost_at = None
    if gain.effect == "better":
        learnt_at = float(steps[np.argmax(risks <= risks[0] + LEARNT * gain.estimate)])
    last_good = np.flatnonzero(risks < risks[best].mean() + abs(loss.estimate) / 2 + 1e-12)[-1]
    if loss.effect == "worse" and last_good + 1 < len(steps):
        lost_at = float(steps[last_good + 1])
    best_at = float(steps[risks.argmin()])
    return ClassCourse(name, rows, steps, risks, learnt_at, best_at, lost_at, loss)


def _student(normal: float, freedom: int) -> float:
    """Student's quantile for the same tail as a normal one, by Wallace's approximation (1959).

    SciPy has the exact one, but would take longer to import than a short analysis takes in all.
    """
    scaled = normal * (8 * freedom + 3) / (8 * freedom + 1)
    return float(np.sqrt(freedom * np.expm1(scaled**2 / freedom)))


# The live test

PATIENCE = 2  # One bad snapshot may be a spike from which the run recovers.
RECENT = 40  # The size of a run's setbacks is read from this many readings.
# The best level is the mean of a stretch: a quarter of a short run, so that a brief peak counts.
LEVEL_SHARE = 0.25
SHORTEST_LEVEL, LONGEST_LEVEL = 2, 8
# A setback often spans two snapshots and seldom three, so a call on two needs twice as much.
SELDOM_SPANNED, HASTE = 3, 2.0


class Decline(NamedTuple):
    """A run has been behind its score of `best_step` at every look from `since` to `step`.

    `value` is the mean over its latest `snapshots`.
    """

    step: float
    since: float
    value: float
    best_step: float
    best_value: float
    change: Difference
    snapshots: int


class DeclineTest:
    """Looks at one score after another, and allows for all of the looks together.

    Each look weighs the latest `PATIENCE` scores together, and then one more, since a slow decline
    shows in several snapshots before it is sure in any. Look t is tested at the level
    α/(t(t + 1)), and these sum to α over a run of any length. That is no strict bound, since the
    best was picked for its score. benchmarks/tied_set.py measures the rate.

    Attributes:
        costs: Those of the scores so far.
        ongoing: The decline, for as long as the run stays surely worse than its best.
    """

    def __init__(self, scorer: Scorer) -> None:
        self.costs: list[float] = []
        self.ongoing: Decline | None = None
        self._scorer, self._sign = scorer, scorer.criterion.sign
        self._best: tuple[float, Score] | None = None
        self._latest = deque[tuple[float, Score]](maxlen=PATIENCE + 1)

    def update(self, step: float, score: Score) -> Decline | None:
        """Take the next snapshot's score, and return `ongoing`."""
        self._latest.append((step, score))
        self.costs.append(self._sign * score.value)
        if self._best is None or self.costs[-1] <= self._sign * self._best[1].value:
            self._best = step, score
        found = self._over(PATIENCE, *self._best) or self._over(PATIENCE + 1, *self._best)
        if found and self.ongoing:
            found = found._replace(since=self.ongoing.since)
        self.ongoing = found
        return found

    def _over(self, count: int, best_step: float, best: Score) -> Decline | None:
        """The decline that the latest `count` snapshots show, if any."""
        if len(self.costs) <= count:
            return None
        steps, scores = zip(*list(self._latest)[-count:], strict=True)
        # One spike could carry the mean, so each score must be behind by a single test of its own.
        if any(self._scorer.change(best, score).effect != "worse" for score in scores):
            return None
        looks = len(self.costs) - 1
        tail = ALPHA / (looks * (looks + 1))
        value = float(np.mean([score.value for score in scores]))
        influence = np.mean([score.influence - best.influence for score in scores], axis=0)
        radius = normal_quantile(tail) * float(np.linalg.norm(influence))
        change = Difference.of(value - best.value, radius, self._sign)
        if change.effect != "worse" or not _is_beyond_setbacks(np.array(self.costs), count, tail):
            return None
        return Decline(steps[-1], steps[0], value, best_step, best.value, change, count)


def _is_beyond_setbacks(costs: Floats, count: int, tail: float) -> bool:
    """Whether the last `count` costs lie above the best level by more than the run wavers.

    Setbacks have long tails, so they are taken to be exponential. Then `count` of them in a row
    exceed x times their scale with the probability exp(−count·x), which is set to `tail`.
    """
    earlier, latest = costs[:-count], costs[-count:]
    stretch = min(max(int(LEVEL_SHARE * len(earlier)), SHORTEST_LEVEL), LONGEST_LEVEL, len(earlier))
    level = sliding_window_view(earlier, stretch).mean(axis=1).min()
    # A run that is on its way back is credited with as much recovery again.
    behind = latest.min() - level - (latest.max() - latest[-1])
    scale, caution = _setback_scale(costs[-RECENT:]), 1.0
    if count < SELDOM_SPANNED:
        # A run that has only improved so far has no scatter, but its pace varies all the same.
        scale, caution = max(scale, _run_noise(earlier[-RECENT:]) / DEVIATIONS), HASTE
    return bool(behind > caution * (MARGIN + scale * -math.log(tail) / count))


def _setback_scale(costs: Floats) -> float:
    """The scatter about the valley. One spike may at most double it, or it would hide a fault."""
    residuals = costs - _valley(costs)
    calm = np.delete(costs, residuals.argmax())
    return float(min(residuals.std(), 2 * np.std(calm - _valley(calm))))
