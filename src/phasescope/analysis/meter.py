"""Takes the readings of a run's snapshots: each at most once, and costly ones on a grid."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from phasescope.analysis.ledger import Ledger
from phasescope.analysis.metrics import METRICS, Metric, Reading
from phasescope.analysis.quality import Basis, Score, basis_for
from phasescope.analysis.sample import Sample
from phasescope.analysis.snapshot import Snapshot
from phasescope.core.arrays import Floats, to_matrix
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe

Loader = Callable[[], Floats]


class Meter:
    """The finite snapshots of one layer, and their readings.

    Attributes:
        steps: The time of each snapshot.
        loaders: For each, a function that fetches it.
        ledger: The readings so far.
    """

    def __init__(
        self,
        probe: Probe,
        metrics: Sequence[Metric],
        ledger: Ledger,
        *,
        paired: bool,
        topology: bool,
    ) -> None:
        self.steps: list[float] = []
        self.loaders: list[Loader] = []
        self.ledger = ledger
        self._probe, self._metrics, self._paired, self._topology = probe, metrics, paired, topology
        self._sample: Sample | None = None
        self._used: dict[str, Metric] = {}
        self._latest: tuple[int, Snapshot] | None = None

    @property
    def sample(self) -> Sample:
        """The rows that are measured. There must be a snapshot."""
        return self._sample or self._snapshot(len(self.steps) - 1).sample

    @property
    def metrics(self) -> list[Metric]:
        """The metrics that the probe allows."""
        return [metric for metric in self._metrics if metric.applies(self.sample)]

    def restart(self) -> None:
        """Let go of the snapshots, so that they can be taken again. Their readings stay."""
        self.steps, self.loaders, self._latest = [], [], None

    def take(self, step: float, load: Loader, fingerprint: str, z: Floats | None = None) -> bool:
        """Add a snapshot, unless it is not finite. One that the ledger knows is not even loaded."""
        index = len(self.steps)
        if not self.ledger.knows(index, fingerprint):
            z = load() if z is None else z
            if not np.isfinite(z).all():
                return False
            self._latest = index, Snapshot(z, self._sample_for(z, step))
            self.ledger.keep_first(index)
            self.ledger.fingerprints.append(fingerprint)
        self.steps.append(step)
        self.loaders.append(load)
        return True

    def measure_latest(self, metrics: Iterable[Metric], count: int) -> None:
        """Take the readings of the newest snapshot that a run of `count` snapshots will need."""
        index = len(self.steps) - 1
        for metric in metrics:
            if metric.applies(self.sample) and (
                index == count - 1 or _on_grid(index, self._stride(metric, count))
            ):
                self.reading(metric, index)

    def thin_out(self) -> None:
        """Forget readings that no grid needs, so that a long run's memory stays in bounds."""
        for metric in self._used.values():
            readings = self.ledger.readings[metric.name]
            if metric.most_readings and len(readings) > 2 * metric.most_readings(self.sample):
                for index in readings.keys() - set(self.grid(metric)):
                    del readings[index]

    def grid(self, metric: Metric) -> list[int]:
        """The snapshots at which a metric is read: all, or as many as it can afford.

        The stride is a power of two. So as a run grows, its new grid needs no old snapshot that
        was not read before, and costly metrics meet at the same snapshots and share their work.
        """
        count = len(self.steps)
        stride = self._stride(metric, count)
        if stride == 1:
            return list(range(count))
        return [index for index in range(count) if _on_grid(index, stride) or index == count - 1]

    def reading(self, metric: Metric, index: int) -> Reading:
        """A metric's reading of one snapshot."""
        readings = self.ledger.readings[metric.name]
        if index not in readings:
            readings[index] = metric.measure(self._snapshot(index))
            self.ledger.unsaved, self._used[metric.name] = True, metric
        return readings[index]

    def measure(self, plan: Mapping[Metric, Iterable[int]]) -> None:
        """Take many readings, loading each snapshot once."""
        due = defaultdict(list)
        for metric, indices in plan.items():
            for index in indices:
                due[index].append(metric)
        for index in sorted(due, reverse=True):
            for metric in due[index]:
                self.reading(metric, index)

    def column(self, metric: Metric, name: str) -> Floats:
        """One value of a metric's readings, at each snapshot of its grid."""
        known = self.ledger.readings[metric.name]
        readings = (known.get(index) or self.reading(metric, index) for index in self.grid(metric))
        return np.array([reading[name] for reading in readings])

    def latest_metrics(self, basis: Basis | None, score: Score | None) -> dict[str, float]:
        """`snapshot_metrics` of the newest snapshot, with no work done twice."""
        index = len(self.steps) - 1
        known = {
            name: taken[index] for name, taken in self.ledger.readings.items() if index in taken
        }
        return _loggable(self._snapshot(index), known, basis, score)

    def _stride(self, metric: Metric, count: int) -> int:
        most = metric.most_readings(self.sample) if metric.most_readings else count
        return 1 << ((count - 1) // max(most, 1)).bit_length()

    def _snapshot(self, index: int) -> Snapshot:
        if self._latest is None or self._latest[0] != index:
            z = self.loaders[index]()
            self._latest = index, Snapshot(z, self._sample_for(z, self.steps[index]))
        return self._latest[1]

    def _sample_for(self, z: Floats, step: float) -> Sample:
        if self._sample is None or self._sample.shape != z.shape:
            if self._sample is not None and self._paired:
                raise InputError(
                    f"the snapshot at step {step:g} has the shape {z.shape}, and others have "
                    f"{self._sample.shape}; embed the same examples, at the same width, every time"
                )
            self._sample = Sample(
                self._probe, z.shape, paired=self._paired, topology=self._topology
            )
        return self._sample


def _on_grid(index: int, stride: int) -> bool:
    """Multiples of the stride, and smaller powers of two, since runs change fastest at first."""
    return index % stride == 0 or index.bit_count() == 1


def snapshot_metrics(z: Any, probe: Probe | None = None) -> dict[str, float]:
    """The built-in metrics of one N×d snapshot that are defined and cheap enough to log."""
    matrix = to_matrix(z)
    snapshot = Snapshot(matrix, Sample(probe or Probe(), matrix.shape))
    basis = basis_for(probe, matrix) if probe else None
    return _loggable(snapshot, {}, basis, basis.score(matrix) if basis else None)


def _loggable(
    snapshot: Snapshot, known: Mapping[str, Reading], basis: Basis | None, score: Score | None
) -> dict[str, float]:
    """`known` holds the readings that have been taken already, by the name of their metric."""
    values: dict[str, float] = {}
    for metric in METRICS:
        if metric.instant and metric.applies(snapshot.sample):
            reading = known.get(metric.name) or metric.measure(snapshot)
            values |= {name: reading.get(name, np.nan) for name in metric.curves(snapshot.sample)}
    if basis and score:
        bands = f"{basis.name}_"  # Its interval and its chance level would clutter a dashboard.
        values |= {name: value for name, value in score.curves.items() if bands not in name}
    return {name: float(value) for name, value in values.items() if np.isfinite(value)}
