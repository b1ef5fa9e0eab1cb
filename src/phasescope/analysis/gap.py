"""The generalization gap: one measure on training rows and on held-out rows, over time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from phasescope.analysis.measurements import Measurements
from phasescope.analysis.sample import example_rows
from phasescope.analysis.scoring import MOST_ROWS, Score, Scorer, can_score, scorer_for
from phasescope.analysis.series import ScoreSeries
from phasescope.core.arrays import Ints
from phasescope.core.criterion import Criterion
from phasescope.core.difference import NORMAL_95, Difference
from phasescope.core.history import History, LazySnapshots
from phasescope.core.probe import Probe, Retrieval

MOST_STEPS = 48


@dataclass(frozen=True, eq=False)
class Gap:
    """The run's metric on a fixed sample of training rows, and on the probe.

    A search gets harder as its pool grows, so the larger of the two is cut to the other's size.
    The held-out values may therefore differ from those of the verdict.

    Attributes:
        training, held_out: The two series, which have the same steps.
    """

    training: ScoreSeries
    held_out: ScoreSeries

    @property
    def steps(self) -> list[float]:
        return list(self.training.scores())

    def at(self, step: float) -> Difference:
        """The training rows' score minus the probe's. It is "better" if they are surely ahead."""
        seen, unseen = self.training.score_at(step), self.held_out.score_at(step)
        error = math.hypot(*(float(np.linalg.norm(one.influence)) for one in (seen, unseen)))
        return self._difference(seen.value - unseen.value, NORMAL_95 * error)

    @property
    def growth(self) -> Difference:
        """The training rows' change over all steps minus the probe's.

        Either set of rows may be the easier by its kind or by luck. That shows at every step, so
        only this part of the gap can be put down to training.
        """
        seen, unseen = (
            one.scorer.change(one.score_at(self.steps[0]), one.score_at(self.steps[-1]))
            for one in (self.training, self.held_out)
        )
        radius = math.hypot(seen.high - seen.estimate, unseen.high - unseen.estimate)
        return self._difference(seen.estimate - unseen.estimate, radius)

    def _difference(self, estimate: float, radius: float) -> Difference:
        scorer = self.training.scorer
        return Difference.of(estimate, radius, scorer.criterion.sign, scorer.margin)

    def to_json(self) -> dict[str, Any]:
        sides = {"training": self.training, "held_out": self.held_out}
        return {
            "metric": self.training.scorer.name,
            "steps": self.steps,
            **{
                name: [
                    {"value": score.value, "low": score.low, "high": score.high}
                    for score in series.scores().values()
                ]
                for name, series in sides.items()
            },
            "difference": [self.at(step)._asdict() for step in self.steps],
        }


def gap_of(measured: Measurements, sample: History, wanted: Sequence[float] = ()) -> Gap | None:
    """The gap at steps that both have, if the training sample can be scored as the probe is.

    Of a long run it takes evenly spread steps, and those that are `wanted`.
    """
    scorer, probe = measured.scorer, measured.history
    if scorer is None or probe.probe.trained_on or not can_score(sample.probe, scorer.name):
        return None
    shared = np.intersect1d(probe.steps, sample.steps)
    spread = np.linspace(0, len(shared) - 1, min(len(shared), MOST_STEPS)).round().astype(int)
    steps = [
        step
        for step in np.union1d(shared[spread], np.intersect1d(shared, wanted)).tolist()
        if np.isfinite(sample.snapshots[int(sample.steps.searchsorted(step))]).all()
    ]
    if not steps:
        return None
    size = min(_pool_size(sample), _pool_size(probe), MOST_ROWS)
    training, held_out = (_series(one, steps, size, scorer.criterion) for one in (sample, probe))
    return Gap(training, held_out) if training and held_out else None


class _Pool(NamedTuple):
    """Some rows of a snapshot, and the probe that they make up."""

    rows: Ints
    probe: Probe


def _pool_size(history: History) -> int:
    if task := history.probe.retrieval:
        return task.documents
    return len(example_rows(history.probe, len(history.snapshots[0])))


def _series(
    history: History, steps: list[float], size: int, criterion: Criterion
) -> ScoreSeries | None:
    places, whole = history.steps.searchsorted(steps).tolist(), history.snapshots
    rows, probe = _Pool(np.arange(len(whole[0])), history.probe)
    if (task := probe.retrieval) and (task.documents > size or task.shortlist is not None):
        rows, probe = _smaller_search(probe, task, size)
    snapshots = LazySnapshots(len(steps), lambda index: whole[places[index]][rows])
    scorer: Scorer | None = scorer_for(probe, snapshots[0], criterion, size)
    if scorer is None or scorer.name != criterion.metric:
        return None
    scores: dict[float, Score] = dict(zip(steps, map(scorer.score, snapshots), strict=True))
    pool = replace(history, steps=np.array(steps), snapshots=snapshots, probe=probe)
    return ScoreSeries(scorer, pool, scores.__getitem__, lambda: scores, ())


def _smaller_search(probe: Probe, task: Retrieval, size: int) -> _Pool:
    """A fixed sample of `size` documents, in which right answers come before distractors.

    Every query ranks them all, since training rows have no shortlists.
    """
    shuffled = np.random.default_rng(0).permutation(task.documents)
    answers = task.relevant[~np.isin(task.relevant[:, 0], probe.left_out), 1]
    documents = np.sort(shuffled[np.argsort(~np.isin(shuffled, answers), kind="stable")][:size])

    def among(pairs: Ints) -> Ints:
        kept = pairs[np.isin(pairs[:, 1], documents)]
        return np.column_stack([kept[:, 0], documents.searchsorted(kept[:, 1])])

    grades = task.grades[np.isin(task.relevant[:, 1], documents)]
    smaller = Retrieval(task.queries, size, among(task.relevant), grades, among(task.itself))
    rows = np.r_[np.arange(task.queries), task.queries + documents]
    return _Pool(rows, replace(probe.take(rows), retrieval=smaller, leaked=probe.leaked))
