"""From a history and a criterion to curves and scores. All callers of the analysis share this."""

import zlib
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from phasescope.analysis.cache import Cache, Loader
from phasescope.analysis.class_courses import ClassCourse, class_courses
from phasescope.analysis.curves import (
    NamedCurve,
    Origin,
    Quantity,
    Role,
    logged_curves,
    named_apart,
)
from phasescope.analysis.judge import Judge
from phasescope.analysis.metrics import DETECTOR_METRICS, METRICS, Metric, affordable_ranking
from phasescope.analysis.sample import Sample
from phasescope.analysis.scoring import RANKED_ROWS, Score, Scorer, scorer_for
from phasescope.analysis.scoring.classes import ClassScorer
from phasescope.analysis.selection import worth_scoring
from phasescope.analysis.shapes import Shapes, with_pairing_checked
from phasescope.core import wording
from phasescope.core.arrays import Floats, to_matrix
from phasescope.core.criterion import Criterion
from phasescope.core.errors import InputError
from phasescope.core.history import Curve, History, LazySnapshots
from phasescope.core.probe import Probe
from phasescope.core.schedule import rate_jumps
from phasescope.transitions import MIN_READINGS, Detection, LogSearch, search_curves

Progress = Callable[[int, int], None]

_SCORED_IN_FULL = 64  # A run with more snapshots than this is scored on a grid.


class Measurements:
    """The curves and scores of one layer of a run, as it stands.

    Give it snapshots with `update` and scalars with `log`, or a whole history with `catch_up`.
    Each attribute is computed on first use, and holds until more is added. The answers depend only
    on what was given, and not on how it was given or how often they were asked for. No snapshot
    is measured twice.

    Args:
        about: Gives the run's name, unit and probe. If it has a store, readings are cached there.
        metrics: The metrics whose curves are wanted.
        criterion: The user's choices, which come before those that the history holds.

    Attributes:
        broken_steps: The steps whose snapshots were not finite.
        cache: The readings of the other snapshots.
        is_growing: Whether more is to come, so that a chosen curve may simply not be there yet.
        judge: What the criterion makes of these measurements.
    """

    def __init__(
        self,
        about: History,
        metrics: Sequence[Metric] = METRICS,
        *,
        criterion: Criterion | None = None,
    ) -> None:
        self.broken_steps: tuple[float, ...] = ()
        self.cache, self.is_growing = Cache(about), False
        self._about, self._metrics, self._users = about, metrics, criterion or Criterion()
        self._scorer: tuple[object, Scorer | None] | None = None
        self.judge = Judge(self)
        self._logged: dict[str, tuple[array[float], array[float]]] = defaultdict(
            lambda: (array("d"), array("d"))
        )

    # Taking in the run

    def update(self, step: float, z: Floats, load: Loader) -> None:
        """Add the N×d snapshot at a later step. It is not held, since `load` fetches it again."""
        self._outdate()
        self.cache.forget_later()
        if self.cache.take(step, load, "", to_matrix(z, finite=False)):
            self.cache.measure_latest(DETECTOR_METRICS, len(self.cache.steps))
            self.cache.thin_out()
        else:
            self.broken_steps += (step,)

    def log(self, step: float, values: Mapping[str, float]) -> None:
        """Add scalars at `step`, which must not lie before an earlier one."""
        self._outdate()
        for name, value in values.items():
            is_new, (steps, readings) = name not in self._logged, self._logged[name]
            if is_new and (earlier := self._about.scalars.get(name)):
                steps.extend(earlier.steps.tolist())
                readings.extend(earlier.values.tolist())
            if steps and steps[-1] == step:
                del steps[-1], readings[-1]
            steps.append(step)
            readings.append(value)

    def end_epoch(self, step: float) -> None:
        """Note that an epoch ended at `step`."""
        self._outdate()
        self._about = replace(self._about, epoch_ends=(*self._about.epoch_ends, step))

    def catch_up(
        self, history: History, progress: Progress | None = None, *, thorough: bool = True
    ) -> None:
        """Take in the run as it now stands, paying only for the snapshots that are new or changed.

        Args:
            history: The same layer with the same probe. Without a store, it may only have grown.
            progress: Called with the number of snapshots taken in and their total.
            thorough: Whether all curves will be wanted. They are then read in the same pass.
        """
        self._outdate()
        self._about, self.broken_steps, count = history, (), len(history.steps)
        self.judge = Judge(self)
        self._logged.clear()
        self.cache.restart()
        for index, step in enumerate(history.steps.tolist()):
            fingerprint = history.store.fingerprint(index) if history.store else ""
            if self.cache.take(step, _loader(history, index), fingerprint):
                self.cache.measure_latest(self._wanted() if thorough else DETECTOR_METRICS, count)
            else:
                self.broken_steps += (step,)
            if progress:
                progress(index + 1, count)
        self.cache.forget_later()

    def save(self) -> None:
        """Cache the readings in the run's store, if it has one and there are new ones."""
        if self._about.store and self.cache.unsaved:
            self.cache.save(self._about.store.folder)

    def _wanted(self) -> list[Metric]:
        """The metrics behind all curves, the scores among them."""
        return [*self._metrics, *([_scoring(scorer)] if (scorer := self.scorer) else [])]

    def _outdate(self) -> None:
        self.judge = self.judge.afresh()
        for name in _DERIVED.intersection(vars(self)):
            delattr(self, name)

    # Curves

    @cached_property
    def history(self) -> History:
        """The run so far, with its finite snapshots only."""
        about, loaders = self._about, list(self.cache.loaders)
        logged = {name: Curve(*map(np.array, columns)) for name, columns in self._logged.items()}
        scalars = {**about.scalars, **logged}
        return replace(
            about,
            steps=np.array(self.cache.steps, dtype=np.float64),
            snapshots=LazySnapshots(len(loaders), lambda index: loaders[index]()),
            scalars=scalars,
            rate_changes=rate_jumps(scalars) if logged else about.rate_changes,
            store=None,
        )

    @property
    def sample(self) -> Sample:
        """The rows that are measured. There must be a snapshot."""
        return self.cache.sample

    @property
    def metrics(self) -> list[Metric]:
        """The metrics that the probe allows."""
        return [metric for metric in self._metrics if metric.applies(self.sample)]

    def grid(self, metric: Metric) -> list[int]:
        """The snapshots at which a metric is read."""
        return self.cache.grid(metric)

    def column(self, metric: Metric, name: str) -> Floats:
        """One value of a metric's readings, at each snapshot of its grid."""
        return self.cache.column(metric, name)

    @cached_property
    def curves(self) -> dict[str, Curve]:
        """The finite readings of every curve that has some: measured, custom and logged."""
        return {name: curve for name, _, curve in self._named if len(curve.steps)}

    @cached_property
    def quantities(self) -> dict[str, Quantity]:
        """How to show each of `curves`."""
        return {name: quantity for name, quantity, curve in self._named if len(curve.steps)}

    @property
    def empty(self) -> list[str]:
        """The titles of the curves that have no finite reading."""
        return [quantity.title for _, quantity, curve in self._named if not len(curve.steps)]

    def key(self, name: str, origin: Origin) -> str | None:
        """Where the curve of this name and origin stands in `curves`, if there is one."""
        keys = (key for key in (name, f"{origin}/{name}") if key in self.quantities)
        return next((key for key in keys if self.quantities[key].origin == origin), None)

    @property
    def loss_key(self) -> str | None:
        """Where the training loss stands in `curves`, if it was logged."""
        return self.key(self.history.loss_name, Origin.LOGGED)

    def metrics_at(self, step: float) -> dict[str, float] | None:
        """What a callback logs of the newest finite snapshot, if that is the one at `step`."""
        if self.cache.steps[-1:] != [step]:
            return None
        values, index = dict[str, float](), len(self.cache.steps) - 1
        for metric in METRICS:
            if metric.instant and metric.applies(self.sample):
                reading = self.cache.reading(metric, index)
                values |= {name: reading.get(name, np.nan) for name in metric.curves(self.sample)}
        if scorer := self.scorer:  # Its interval and its chance level would clutter a dashboard.
            curves = self.score_at(step).curves
            values |= {n: curves[n] for n in curves if scorer.quantity(n).role != Role.CONTEXT}
        return {name: float(value) for name, value in values.items() if np.isfinite(value)}

    @cached_property
    def _named(self) -> list[NamedCurve]:
        measured = []
        if self.shapes is not None:
            measured = [*self._metric_curves(), *self._score_curves(), *self.shapes.curves()]
        return list(named_apart([*measured, *logged_curves(self.history)]))

    def _metric_curves(self) -> Iterator[NamedCurve]:
        drawn = [metric for metric in self.metrics if metric.curves(self.sample)]
        for index in self._details:  # All at once, so that each snapshot is loaded only once.
            for metric in drawn:
                self.cache.reading(metric, index)
        for metric in drawn:
            indices = sorted({*self.grid(metric), *self._details})
            steps, paired = self.history.steps[indices], self.history.paired
            readings = [self.cache.reading(metric, index) for index in indices]
            across = metric.over_time(readings) if metric.over_time and paired else {}
            for name, quantity in metric.curves(self.sample).items():
                if name in across or name in readings[-1]:
                    values = across.get(name) or [one.get(name, np.nan) for one in readings]
                    yield name, quantity, Curve(steps, np.array(values, np.float64))

    def _score_curves(self) -> Iterator[NamedCurve]:
        if scorer := self.scorer:
            steps, scores = np.array([*self.scores]), [*self.scores.values()]
            for name in scores[0].curves:
                values = np.array([score.curves[name] for score in scores])
                yield name, scorer.quantity(name), Curve(steps, values)

    # Sudden changes

    @cached_property
    def shapes(self) -> Shapes | None:
        """The comparisons between snapshots. None for a log of curves alone."""
        return Shapes(self.cache, self.history) if self.cache.steps else None

    @property
    def detection(self) -> Detection:
        """The transitions: of the cloud's shape, or else of the logged curves."""
        return self.curve_search.detection if self.shapes is None else self.shapes.detection

    @cached_property
    def searched(self) -> list[str]:
        """The curves that are searched for steps of their own."""
        quantities = self.quantities
        if self.shapes is not None:
            also = self.loss_key, self.criterion.metric
            return [name for name, what in quantities.items() if what.watched or name in also]
        telling = [name for name, what in quantities.items() if what.role != Role.CONTEXT]
        chosen = telling or list(quantities)
        return [name for name in chosen if len(self.curves[name].steps) >= MIN_READINGS] or chosen

    @cached_property
    def curve_search(self) -> LogSearch:
        """The steps and spikes in those curves."""
        history = self.history
        curves = {name: self.curves[name] for name in self.searched}
        curves = curves or dict(history.scalars) or {"": Curve(*np.zeros((2, 1)))}
        measured = [name for name, what in self.quantities.items() if what.origin != Origin.LOGGED]
        ends = dict.fromkeys(measured, self.shapes.detection.opening_end) if self.shapes else None
        return search_curves(
            curves, history.rate_changes, epoch_ends=history.epoch_ends, opening_ends=ends
        )

    @cached_property
    def _details(self) -> list[int]:
        """Costly metrics are also read at the start, middle and end of each transition."""
        times = [time for t in self.detection.transitions for time in (t.start, t.at, t.end)]
        return [int(np.abs(self.history.steps - time).argmin()) for time in times]

    # Quality

    @property
    def asked(self) -> Criterion:
        """The user's choices, and then the run's own."""
        return self._users.over(self._about.criterion)

    @property
    def criterion(self) -> Criterion:
        """What the run is judged by: what was `asked`, and then our defaults."""
        return self.judge.series.criterion if self.judge.series else Criterion()

    @property
    def scorer(self) -> Scorer | None:
        """What scores the snapshots, if the probe allows. It depends on the first of them."""
        if not self.cache.steps or not self._about.paired:
            return None
        known = self.cache.fingerprints[0], self.asked
        if self._scorer is None or self._scorer[0] != known:
            first = self.cache.snapshot(0).raw
            self._scorer = known, scorer_for(self._about.probe, first, self.asked)
        return self._scorer[1]

    @cached_property
    def scores(self) -> dict[float, Score]:
        """Scores by step, in order: on a grid, where weights are, and near the best."""
        if (scorer := self.scorer) is None:
            return {}
        steps, scores = self.history.steps.tolist(), dict[int, Score]()
        wanted = [*self.grid(_scoring(scorer)), *self._details]
        while wanted:
            scores |= {index: self.score_at(steps[index]) for index in wanted}
            costs = {index: scorer.criterion.sign * one.value for index, one in scores.items()}
            wanted = worth_scoring(self.history.steps, costs, self.history.weight_steps)
        return {steps[index]: scores[index] for index in sorted(scores)}

    @property
    def scores_so_far(self) -> dict[float, Score]:
        """`scores`, but on the grid alone in a live run. The finer search runs the detector."""
        if not self.is_growing or self.scorer is None:
            return self.scores
        grid = (self.cache.steps[index] for index in self.grid(_scoring(self.scorer)))
        return {step: self.score_at(step) for step in grid}

    def score_at(self, step: float, scorer: Scorer | None = None) -> Score:
        """The quality of the snapshot at `step`, by the run's own scorer or one made from it."""
        if (scorer := scorer or self.scorer) is None:
            raise InputError(
                "the probe has no measure of quality; give it labels, or queries and documents"
            )
        steps = self.history.steps
        index = int(np.abs(steps - step).argmin())
        if steps[index] != step:
            raise InputError(
                f"there is no snapshot at {self.history.unit} {wording.step(step)}; "
                f"the nearest is {wording.step(steps[index])}"
            )
        if (key := (scorer.key, scorer.name, index)) not in self._scores:
            self._scores[key] = scorer.score_of(self.cache.reading(_scoring(scorer), index))
        return self._scores[key]

    @cached_property
    def classes(self) -> list[ClassCourse]:
        """Each class's risk over time, with when it was learnt and whether it was lost.

        The scores' sample leaves a class too few rows, so a larger probe is read again, whole.
        """
        if not isinstance(scorer := self.scorer, ClassScorer) or not scorer.classes:
            return []
        steps, metric = self.history.steps, _scoring(scorer)
        indices = steps.searchsorted([*self.scores]).tolist()
        if scorer.examples > len(scorer.rows):
            best = np.argmin([scorer.criterion.sign * one.value for one in self.scores.values()])
            whole = scorer = scorer.on_rows(self.sample.shape[0], RANKED_ROWS)
            metric = Metric(
                name=f"classes/{whole.key}",
                measure=lambda snapshot: whole.measure_classes(snapshot.raw),
                most_readings=lambda sample: affordable_ranking(len(whole.rows) ** 2, sample.width),
            )
            indices = sorted({*self.grid(metric), indices[best]})
        return class_courses({steps[i]: self.cache.reading(metric, i) for i in indices}, scorer)

    @cached_property
    def _scores(self) -> dict[tuple[str, str, int], Score]:
        return {}


_DERIVED = {name for name, part in vars(Measurements).items() if isinstance(part, cached_property)}


def measure(
    history: History,
    criterion: Criterion | None = None,
    metrics: Sequence[Metric] = METRICS,
    *,
    progress: Progress | None = None,
) -> Measurements:
    """The measurements of a whole history, whose rows need not correspond between snapshots."""
    if not len(history.steps) and not history.scalars:
        raise InputError(f"{history.name} holds no snapshots and no curves; record some first")
    history = with_pairing_checked(history)
    measurements = Measurements(history, metrics, criterion=criterion)
    measurements.catch_up(history, progress)
    of_vectors = (criterion or Criterion()).without("metric", "better", "pooling").chosen_by
    series = measurements.judge.series if of_vectors else None
    if of_vectors and (not len(history.steps) or (series and not (series.scorer or series.logged))):
        why = f"is judged by the curve {measurements.criterion.metric!r}"
        raise InputError(
            f"--{next(iter(of_vectors)).replace('_', '-')} applies to embeddings that are scored, "
            f"and {history.name} {why if len(history.steps) else 'holds only curves'}; leave it out"
        )
    return measurements


def snapshot_metrics(
    z: Any, probe: Probe | None = None, criterion: Criterion | None = None
) -> dict[str, float]:
    """The built-in metrics of one N×d snapshot that are defined and cheap enough to log."""
    matrix = to_matrix(z)
    alone = Measurements(History("", probe=probe or Probe()), criterion=criterion)
    alone.update(0, matrix, matrix.view)
    return alone.metrics_at(0) or {}


def _scoring(scorer: Scorer) -> Metric:
    """A scorer as a metric, so that its scores are cached with the other readings."""
    return Metric(
        name=f"score/{scorer.key}",
        measure=lambda snapshot: scorer.measure(snapshot.raw),
        most_readings=lambda sample: _SCORED_IN_FULL,
    )


def _loader(history: History, index: int) -> Loader:
    """Loads a snapshot, and refuses another in its place: the source may hold a new run by now."""
    first: int | None = None

    def load() -> Floats:
        nonlocal first
        z = np.asarray(history.snapshots[index])
        z = z if z.dtype in (np.float32, np.float64) else to_matrix(z, finite=False)
        checksum = zlib.crc32(np.ascontiguousarray(z).data)
        first = checksum if first is None else first
        if checksum != first:
            raise InputError(
                f"{history.name} has changed since it was analysed: it now holds other embeddings "
                f"at {history.unit} {wording.step(history.steps[index])}; analyse it again"
            )
        return z

    return load
