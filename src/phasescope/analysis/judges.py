"""Three ways to judge a run: by its snapshots' scores, by one curve, or by damage alone."""

from collections.abc import Callable
from typing import Any

import numpy as np

from phasescope.analysis import quality
from phasescope.analysis.quality import Difference, Keep, Measure, Score, Span
from phasescope.analysis.quality.differences import MARGIN, wavering
from phasescope.analysis.quality.logged import NoisyCurve
from phasescope.analysis.quality.score import NORMAL_95
from phasescope.analysis.rises import bad_from
from phasescope.analysis.scores import Scores
from phasescope.core.arrays import Floats
from phasescope.core.history import Curve, History


class Judge:
    """Says what a stretch of the run did to its quality, and which weights to keep.

    This one has no measure of quality, so it can only avoid damage.
    """

    measure: Measure | None = None

    def __init__(self, history: History) -> None:
        self._history = history

    def change(self, start: float, end: float) -> Difference | None:
        """From the last reading up to `start` to the first from `end` on, if there are both."""
        return None

    def change_by_damage(self, start: float, end: float) -> Difference | None:
        """The same, where the run is known to have broken, so that no loss is put down to noise."""
        return self.change(start, end)

    def spans(self) -> list[Span]:
        """The lasting gains and losses."""
        return []

    def keep(self, damaged_from: float | None, ruled_out_from: float | None) -> Keep | None:
        """The advice.

        Args:
            damaged_from: Weights from this step on are advised only if they prove better.
            ruled_out_from: Weights from this step on are never advised, whatever they score.
        """
        history = self._history
        steps = history.steps
        if not len(steps):
            steps = np.unique(np.concatenate([[], *(c.steps for c in history.scalars.values())]))
        return quality.advise_without_measure(steps, **self._terms(damaged_from))

    def _terms(self, damaged_from: float | None) -> dict[str, Any]:
        history = self._history
        return {
            "weight_steps": history.weight_steps,
            "checkpoints": history.checkpoints,
            "unit": history.unit,
            "damaged_from": damaged_from,
        }


class ScoreJudge(Judge):
    """Judges by paired comparisons of the snapshots' own scores."""

    measure: Measure

    def __init__(
        self,
        history: History,
        scores: Scores,
        scored: Callable[[], dict[int, Score]],
        broken_steps: tuple[float, ...],
    ) -> None:
        super().__init__(history)
        self.measure = scores.basis
        self._scores, self._scored, self._broken_steps = scores, scored, broken_steps

    def change(self, start: float, end: float) -> Difference | None:
        """A loss has no known effect if healthy training has such setbacks too."""
        change = self.change_by_damage(start, end)
        if change is None or change.effect != "worse":
            return change
        steps, scored = self._history.steps, self._scored()
        earlier = np.array([score.value for at, score in scored.items() if steps[at] <= start])
        if abs(change.estimate) <= MARGIN + wavering(earlier) or self._is_upheaval(start):
            return change._replace(effect="unknown")
        return change

    def change_by_damage(self, start: float, end: float) -> Difference | None:
        if (around := _around(self._history.steps, start, end)) is None:
            return None
        before, after = map(self._scores.at, around)
        return quality.paired_change(before, after, self.measure)

    def spans(self) -> list[Span]:
        scored = self._scored()
        steps = self._history.steps[list(scored)]
        spans = quality.lasting_changes(steps, list(scored.values()), self.measure)
        return [s for s in spans if s.change.effect == "better" or not self._is_upheaval(s.start)]

    def keep(self, damaged_from: float | None, ruled_out_from: float | None) -> Keep | None:
        by_step: dict[float, Score | None] = dict.fromkeys(self._broken_steps)
        for index, score in self._scored().items():
            step = float(self._history.steps[index])
            by_step[step] = score if ruled_out_from is None or step < ruled_out_from else None
        steps = sorted(by_step)
        scores = [by_step[step] for step in steps]
        return quality.advise(steps, scores, self.measure, **self._terms(damaged_from))

    def _is_upheaval(self, start: float) -> bool:
        """Whether a loss from `start` on began in the run's opening, and has not outlasted it."""
        over, latest = self._scores.opening_end(self._history), self._history.steps[-1]
        if start >= over:
            return False
        since = self.change_by_damage(start, latest)
        return latest <= over or since is None or since.effect != "worse"


class CurveJudge(Judge):
    """Judges by one curve, such as a logged validation score, and by that curve's own noise."""

    measure: Measure

    def __init__(self, history: History, measure: Measure, curve: Curve) -> None:
        super().__init__(history)
        missing = ~np.isfinite(curve.values)
        counts = ~missing | (np.arange(len(missing)) >= bad_from(missing))
        self.measure, self._curve = measure, Curve(curve.steps[counts], curve.values[counts])

    def change(self, start: float, end: float) -> Difference | None:
        steps, values = (column[np.isfinite(self._curve.values)] for column in self._curve)
        if (around := _around(steps, start, end)) is None:
            return None
        before, after = around
        noisy = NoisyCurve(values, self.measure.sign)
        radius = NORMAL_95 * float(noisy.errors(before)[after])
        estimate = float(values[after] - values[before])
        return Difference.of(estimate, radius, self.measure.sign, noisy.margin)

    def spans(self) -> list[Span]:
        return quality.lasting_changes_in_curve(self._curve, self.measure)

    def keep(self, damaged_from: float | None, ruled_out_from: float | None) -> Keep | None:
        steps, values = self._curve
        if ruled_out_from is not None:
            values = np.where(steps < ruled_out_from, values, np.nan)
        terms = self._terms(damaged_from)
        return quality.advise_from_curve(Curve(steps, values), self.measure, **terms)


def _around(steps: Floats, start: float, end: float) -> tuple[int, int] | None:
    before = int(np.searchsorted(steps, start, side="right")) - 1
    after = int(np.searchsorted(steps, end))
    return (before, after) if 0 <= before < after < len(steps) else None
