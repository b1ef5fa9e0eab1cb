"""The criterion over time: what a stretch of the run did to it, and whether it has declined.

Two kinds of noise can feign a change. The probe's rows may be unlucky, which is sampling error
(`ties.py`), and training itself wavers, which is run noise (`level.py`). A change must exceed both.
Snapshots' scores show the first by their influences, and a logged curve shows only the second.
`Series` hides which it is.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from phasescope.analysis.level import FEWEST_READINGS, Level
from phasescope.analysis.scoring import Score, Scorer
from phasescope.analysis.ties import NoisyValues, PairedScores, Values
from phasescope.core.arrays import Bools, Floats
from phasescope.core.criterion import Criterion
from phasescope.core.curve_names import our_prefix
from phasescope.core.difference import MARGIN, NORMAL_95, Difference
from phasescope.core.history import Curve, History
from phasescope.core.schedule import after_warmup, learning_rate
from phasescope.transitions.transient import FIRST_GAPS

TRIMMED = 0.1  # A span leaves out the flat stretches that hold this share of it at either end.
PATIENCE = 2  # One bad snapshot may be a spike from which a live run recovers.
_DENSE_GAPS = 16  # A callback takes a snapshot at each of so many first steps.


class Span(NamedTuple):
    """A stretch over which quality rose or fell and stayed so. It was half done at `at`."""

    start: float
    at: float
    end: float
    before: float
    after: float
    change: Difference


@dataclass(frozen=True, eq=False)
class Readings:
    """The steps that have a reading, which of them count, and the values and level of those.

    Where snapshots were dropped to save room, `unthinned` is the level with their scores too.
    """

    steps: Floats
    usable: Bools
    values: Values
    level: Level
    unthinned: Level | None = None

    @property
    def times(self) -> Floats:
        """The step of each of the values."""
        return self.steps[self.usable]

    @cached_property
    def tied(self) -> Bools:
        """Which of the values cannot be told from the best."""
        everyone = range(len(self.times))
        return np.isin(everyone, self.values.tied(everyone))

    def spans(self) -> list[Span]:
        """The lasting gains and losses, in order."""
        spans = (self._span(*turns) for turns in pairwise(self.level.turns()))
        return [span for span in spans if span.change.effect != "unknown"]

    def _span(self, first: int, last: int) -> Span:
        """The change between two of the values, without the flat stretches at its ends."""
        level = self.level.steady[first : last + 1]
        done = (level - level[0]) / (level[-1] - level[0])
        end = int(np.argmax(done >= 1 - TRIMMED))
        start = int(np.flatnonzero(done[:end] <= TRIMMED)[-1])
        if self.values.difference(first + start, first + end, first + end).effect == "unknown":
            start, end = 0, last - first
        places = first + np.array([start, start + np.argmax(done[start:] >= 0.5), end])
        began, halfway, ended = self.times[places].tolist()
        before, _, after = self.values.values[places].tolist()
        change = self.values.difference(first + start, first + end, picked=first + end)
        return Span(began, halfway, ended, before, after, change)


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

    def readings(self, damaged_from: float, ruled_out_from: float) -> Readings | None:
        """The readings to choose weights by, if any count. None from `ruled_out_from` on do."""
        if damaged_from == ruled_out_from == np.inf:
            return self._whole
        return self._read(damaged_from, ruled_out_from)

    def spans(self) -> list[Span]:
        """The lasting gains and losses, in order."""
        return [] if self._whole is None else self._whole.spans()

    @property
    def curve(self) -> Curve:
        """The readings that count. It is empty if none does."""
        run = self._whole
        return Curve(run.times, run.values.values) if run else Curve(np.empty(0), np.empty(0))

    def move(self, start: float, end: float) -> tuple[float, float]:
        """The readings that are nearest to two steps."""
        steps, values = self.curve
        before, after = (float(values[np.abs(steps - step).argmin()]) for step in (start, end))
        return before, after

    @cached_property
    def _whole(self) -> Readings | None:
        return self._read(np.inf, np.inf)

    @abstractmethod
    def _read(self, damaged_from: float, ruled_out_from: float) -> Readings | None:
        """`readings`, with their level fitted afresh."""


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
        if broken or change.effect != "worse" or (run := self._whole) is None:
            return change
        is_noise = abs(change.estimate) <= NORMAL_95 * math.sqrt(2) * run.level.noise
        if (is_noise and len(run.steps) >= FEWEST_READINGS) or self._is_transient(start):
            return change._replace(effect="unknown")
        return change

    def spans(self) -> list[Span]:
        spans = super().spans()
        return [s for s in spans if s.change.effect == "better" or not self._is_transient(s.start)]

    def _read(self, damaged_from: float, ruled_out_from: float) -> Readings | None:
        steps = np.sort([*self.scores(), *self.broken_steps])
        scores = {at: score for at, score in self.scores().items() if at < ruled_out_from}
        if not scores:
            return None
        paired = PairedScores([*scores.values()], self.criterion.sign, self.scorer.margin)
        error = float(paired.errors(paired.best)[-1])
        level = Level(np.array([*scores]), paired.costs, paired.margin, error)
        unthinned = self._unthinned(np.array([*scores]), paired, error)
        return Readings(steps, np.isin(steps, [*scores]), paired, level, unthinned)

    def _unthinned(self, steps: Floats, values: Values, error: float) -> Level | None:
        """The level of the scores that the recorder noted, if they are by this same criterion."""
        name = our_prefix(self.history.layer) + self.scorer.name
        if (noted := self.history.scalars.get(name)) is None:
            return None
        _, ours, theirs = np.intersect1d(steps, noted.steps, return_indices=True)
        if not len(ours) or not np.allclose(values.values[ours], noted.values[theirs], atol=1e-6):
            return None
        counts = np.isfinite(noted.values) & (noted.steps <= steps[-1])
        times, first = np.unique(np.r_[steps, noted.steps[counts]], return_index=True)
        costs = np.r_[values.costs, values.sign * noted.values[counts]][first]
        return Level(times, costs, values.margin, error)

    def transient_end(self) -> float:
        """The step up to which a loss of quality is no bad sign, which may be still to come.

        Random weights keep something of the inputs' own structure. Training often tears that down
        before it builds its own, as the learning rate comes to its peak. The answer is −∞ for a
        model that began trained, and for a run that logs no warm-up of its rate.
        """
        rate, began = learning_rate(self.history.scalars), float(self.history.steps[0])
        if rate is None or not self._began_untrained():
            return -np.inf
        return after_warmup(rate, min(began, rate.steps[0]))

    def is_settling(self, loss: Span) -> bool:
        """Whether a live loss may be no more than the transient, so that it is no news yet.

        A run from scratch need not log its warm-up, or have one, and its first steps often gain a
        little and then overshoot. A loss of no more than random weights had is no news either,
        until the run has had the readings and the steps to turn, or once it has turned.
        """
        if loss.end <= self.transient_end():
            return True
        if not self._began_untrained():
            return False
        steps = self.history.steps
        is_early = self.history.unit == "step" and loss.end - steps[0] < FIRST_GAPS
        if (gain := self.change(steps[0], loss.start)) and gain.effect == "better":
            return is_early and _is_dense_start(steps)
        return is_early or len(steps) < FEWEST_READINGS or self._has_turned(loss)

    def _has_turned(self, loss: Span) -> bool:
        """Whether a loss ends surely above its low point."""
        run = self.curve
        since = run.steps >= loss.start
        low = run.steps[since][np.argmax(self.criterion.sign * run.values[since])]
        back = self.change(low, loss.end)
        return back is not None and back.effect == "better"

    def _began_untrained(self) -> bool:
        """The risk tells, where there is one, since random weights keep many neighbours right."""
        first = self.score_at(float(self.history.steps[0])).curves
        scorer = self.scorer.by(metric="risk") if "risk" in first else self.scorer
        return scorer.criterion.sign * (first[scorer.name] - scorer.halfway) > 0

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

    def change(self, start: float, end: float, *, broken: bool = False) -> Difference | None:
        if (run := self._whole) is None:
            return None
        around = _around(run.times, start, end)
        return run.values.difference(*around) if around else None

    def _read(self, damaged_from: float, ruled_out_from: float) -> Readings | None:
        steps, values = self._curve
        usable, sound = np.isfinite(values) & (steps < ruled_out_from), steps < damaged_from
        # A collapse or an overflow can make a loss look better than ever, so that proves nothing.
        lowest = values[usable & sound].min(initial=np.inf)
        if self.criterion.better == "lower" and (values[usable & ~sound] < lowest).any():
            usable &= sound
        if not usable.any():
            return None
        sign, values = self.criterion.sign, values[usable]
        margin = MARGIN * float(np.median(np.abs(values)) or np.abs(values).max() or 1)
        level = Level(steps[usable], sign * values, margin)
        # A few readings may lie on a line by chance, so their noise is taken as 1% or more.
        noise = max(level.noise, 2 * margin) if len(values) < FEWEST_READINGS else level.noise
        return Readings(steps, usable, NoisyValues(values, sign, margin, noise), level)

    def decline(self) -> Span | None:
        """The loss since the best level, if a live run is now surely behind that."""
        run = self._whole
        if run is None or len(run.level.costs) < FEWEST_READINGS:
            return None
        if not run.level.stays_behind(PATIENCE):
            return None
        best, last = run.level.best, len(run.level.costs) - 1
        began, since, now = run.times[[best, last + 1 - PATIENCE, last]].tolist()
        before, after = run.values.values[[best, last]].tolist()
        change = run.values.difference(best, last, picked=last)
        return Span(began, since, now, before, after, change) if change.effect == "worse" else None


def _around(steps: Floats, start: float, end: float) -> list[int] | None:
    before = int(np.searchsorted(steps, start, side="right")) - 1
    after = int(np.searchsorted(steps, end))
    return [before, after] if 0 <= before < after < len(steps) else None


def _is_dense_start(steps: Floats) -> bool:
    """Whether snapshots began one step apart, and have spread out as a callback's do.

    Those that stay one apart may well be epochs.
    """
    gaps = np.diff(steps)
    return bool(gaps[0] == 1 and (len(gaps) <= _DENSE_GAPS or gaps.max() > 1))


def bad_from(bad: Bools) -> int:
    """Where a last stretch of bad readings begins that is longer than any that they got over.

    Without one, it is their number. Some logs write NaN in each row where a curve was not computed.
    """
    good = np.flatnonzero(~bad)
    first = int(good.max(initial=-1)) + 1
    return first if len(bad) - first >= np.diff(good, prepend=-1).max(initial=1) else len(bad)
