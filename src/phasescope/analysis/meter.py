"""The built-in metrics of one snapshot."""

from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from phasescope import geometry
from phasescope.analysis.sample import example_rows, sample_rows
from phasescope.arrays import Floats, Ints, to_matrix
from phasescope.geometry.regression import products, r2_of_each
from phasescope.probe import Probe

# Past these sizes, more rows add time and memory but no digit that a curve could show.
MOST_ROWS = 10_000
MOST_QUERIES = 256
MOST_LABELLED_QUERIES = 512
# A spectrum costs the cube of the smaller side, so very wide snapshots get only this many rows.
WIDE = 1_024
# Fits use leading components only, few enough that they cannot learn the rows by heart.
MOST_COMPONENTS = 256
ROWS_PER_COMPONENT = 5
MOST_SQUARED_COMPONENTS = 10
NEIGHBOURS = 10
SINGULAR_VALUES = 8


class Reading(NamedTuple):
    """A snapshot's metrics, and what is needed to compare it with another snapshot."""

    values: dict[str, float]
    scores: Floats
    neighbours: Ints | None


class Meter:
    """Measures snapshots of one shape, always on the same sample of rows.

    Attributes:
        rows: The rows that are measured.
        components: How many leading components the fits may use.
        codes: The classes of those rows, if they allow class metrics.
        groups: Their groups, if they allow metrics of views.
        skipped: The metrics that this probe does not allow, each with the reason.
    """

    def __init__(self, probe: Probe, shape: tuple[int, ...]) -> None:
        probe.check_rows(shape[0])
        limit = MOST_ROWS if shape[1] <= WIDE else WIDE
        self.rows = sample_rows(probe, example_rows(probe, shape[0]), limit)
        self.components = min(MOST_COMPONENTS, max(3, len(self.rows) // ROWS_PER_COMPONENT))
        self.skipped: dict[str, str] = {}
        labels = None if probe.labels is None else probe.labels.codes
        self.codes = self._shared(labels, "labels", "Accuracy, risk and clusters")
        self.groups = self._shared(probe.groups, "groups of views", "Alignment and LiDAR")
        self._targets = self._latent_targets(probe)
        most = MOST_QUERIES if self.codes is None else MOST_LABELLED_QUERIES
        self._queries = np.searchsorted(self.rows, sample_rows(probe, self.rows, most))
        self._spread_rows = np.searchsorted(self.rows, sample_rows(probe, self.rows, MOST_QUERIES))
        largest = 1 if self.groups is None else np.bincount(self.groups).max()
        self._k = min(NEIGHBOURS, len(self.rows) - largest)
        if self._k < 2:
            self.skipped["Metrics of neighbours"] = "there are too few rows"

    def read(self, snapshot: Floats) -> Reading:
        """Measure one N×d snapshot. A metric that it leaves undefined is NaN."""
        z = snapshot.take(self.rows, axis=0)
        scores, singular_values = geometry.principal_components(z)
        leading = scores[:, : self.components] if scores.size else np.zeros((len(z), 1))
        values = _size_and_shape(z, singular_values) | self._r2(leading)
        if self.groups is not None:
            values["alignment"] = geometry.alignment(z, self.groups)
            values["lidar"] = geometry.lidar(leading, self.groups)
        if self._k < 2:
            return Reading(values, leading, None)
        near = geometry.nearest(z, self._queries, self._k, self.groups)
        values["uniformity"] = geometry.uniformity(z[self._spread_rows])
        values["intrinsic_dimension"] = geometry.intrinsic_dimension(near.distances)
        if self.codes is not None:
            values |= self._accuracies(leading, near.rows, self.codes)
        return Reading(values, leading, near.rows)

    def _r2(self, scores: Floats) -> dict[str, float]:
        if not self._targets:
            return {}
        squared = min(MOST_SQUARED_COMPONENTS, max(1, isqrt(len(scores) // ROWS_PER_COMPONENT)))
        fits = {"r2": scores, "r2_quadratic": np.hstack([scores, products(scores[:, :squared])])}
        targets = list(self._targets.values())
        return {
            f"{fit}/{name}": float(score)
            for fit, features in fits.items()
            for name, score in zip(self._targets, r2_of_each(features, targets), strict=True)
        }

    def _accuracies(self, scores: Floats, neighbours: Ints, codes: Ints) -> dict[str, float]:
        # Each class is dealt to the two folds in turn, and the views of one thing stay together.
        owners = np.arange(len(codes)) if self.groups is None else self.groups
        _, first, place = np.unique(owners, return_index=True, return_inverse=True)
        fold = np.argsort(np.argsort(codes[first], kind="stable"))[place] % 2 == 0
        return {
            "knn_accuracy": geometry.knn_accuracy(codes[neighbours], codes[self._queries]),
            "linear_probe_accuracy": geometry.linear_probe_accuracy(scores, codes, fold),
        }

    def _shared(self, codes: Ints | None, what: str, metrics: str) -> Ints | None:
        """The codes of the measured rows, if some rows share one and not all of them do."""
        if codes is None:
            self.skipped[metrics] = f"no {what} were given"
            return None
        distinct, dense = np.unique(codes[self.rows], return_inverse=True)
        if len(distinct) in (1, len(dense)):
            alike = "the same" if len(distinct) == 1 else "different"
            self.skipped[metrics] = f"the {what} are all {alike}"
            return None
        return dense

    def _latent_targets(self, probe: Probe) -> dict[str, Floats]:
        if not probe.latents:
            self.skipped["R²"] = "no latents were given"
        targets = {}
        for name, latent in probe.latents.items():
            values = latent[self.rows]
            if np.ptp(values):
                targets[name] = geometry.on_circle(values) if name in probe.angles else values
            else:
                self.skipped[f"R² of {name}"] = "it is the same in every row"
        return targets


def _size_and_shape(z: Floats, singular_values: Floats) -> dict[str, float]:
    length = float(np.linalg.norm(singular_values))
    shown = min(SINGULAR_VALUES, z.shape[1])
    scaled = np.pad(singular_values, (0, shown))[:shown] / (length or 1)
    return {
        "effective_rank": geometry.effective_rank(z),
        **{f"singular_value/{rank}": float(value) for rank, value in enumerate(scaled, start=1)},
        "radius": length / len(z) ** 0.5,
    }


def snapshot_metrics(z: Any, probe: Probe | None = None) -> dict[str, float]:
    """The built-in metrics of one N×d snapshot that are defined: cheap enough to log."""
    snapshot = to_matrix(z)
    values = Meter(probe or Probe(), snapshot.shape).read(snapshot).values
    return {name: value for name, value in values.items() if np.isfinite(value)}
