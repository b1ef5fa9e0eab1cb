"""What metrics see: a fixed sample of the probe's rows, and one snapshot of that sample."""

from enum import StrEnum
from functools import cached_property

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.core.probe import Probe
from phasescope.geometry import on_circle
from phasescope.geometry.neighbours import Neighbours, nearest_rows, with_distances
from phasescope.geometry.procrustes import ROUNDING_UNITS
from phasescope.geometry.spectrum import (
    Components,
    components_from_gram,
    leading_components,
    smaller_gram,
)

# Past this many, more rows add time and memory but no digit that a curve could show.
MOST_MEASURED = 10_000
# A spectrum costs the cube of the smaller side, so very wide snapshots get only this many rows.
WIDE = 1_024
# Fits use leading components only, few enough that they cannot learn the rows by heart.
MOST_COMPONENTS = 256
ROWS_PER_COMPONENT = 5
NEIGHBOURS = 10
# What sets rows against all others, as a vote or a search for clusters does, takes this many. A
# mean over distances needs fewer.
FEW_ROWS = 512
MOST_QUERIES = 256
# Values within this many powers of two of 1 can be raised to the fourth power in float32.
_ORDINARY_EXPONENT = 8


class Need(StrEnum):
    """What a metric may need of the probe. The value names the metrics that go without it."""

    LABELS = "Accuracy, risk and clusters"
    GROUPS = "Alignment and LiDAR"
    LATENTS = "R²"
    NEIGHBOURS = "Metrics of neighbours"
    PAIRED = "CKA and neighbour overlap"


class Sample:
    """The rows on which snapshots of one shape are measured, and what is known about them.

    Attributes:
        probe: The whole probe.
        shape: The shape of a whole snapshot.
        width: Its number of columns.
        examples: How many of its rows are examples, as opposed to the outline.
        room: How many rows can be measured at this width.
        rows: The rows that are measured.
        components: How many leading components the fits may use.
        codes: The classes of those rows, counted from 0, if they allow class metrics.
        groups: Their groups, if they allow metrics of views.
        targets: Their latents, with each angle as its sine and cosine.
        queries: The positions in `rows` whose neighbours are sought.
        neighbours: How many neighbours each query gets.
        skipped: The metrics that this probe does not allow, each with the reason.
    """

    def __init__(self, probe: Probe, shape: tuple[int, ...], *, paired: bool = True) -> None:
        probe.check_rows(shape[0])
        examples = example_rows(probe, shape[0])
        self.probe, self.shape, self.examples = probe, shape, len(examples)
        self.width = shape[1]
        self.room = MOST_MEASURED if self.width <= WIDE else WIDE
        self.rows = sample_rows(probe, examples, self.room, least=NEIGHBOURS)
        self.components = min(MOST_COMPONENTS, max(3, len(self.rows) // ROWS_PER_COMPONENT))
        self.skipped: dict[str, str] = {}
        self._subsets: dict[tuple[int, int], Ints] = {}
        labels = None if probe.labels is None else probe.labels.codes
        self.codes = self._shared(labels, "labels", Need.LABELS)
        self.groups = self._shared(probe.groups, "groups of views", Need.GROUPS)
        self.targets = self._latent_targets()
        self.queries = self.subset(MOST_QUERIES if self.codes is None else FEW_ROWS)
        largest_group = 1 if self.groups is None else int(np.bincount(self.groups).max())
        self.neighbours = min(NEIGHBOURS, len(self.rows) - largest_group)
        if self.neighbours < 2:
            self.skipped[Need.NEIGHBOURS.value] = "there are too few rows"
        if not paired:
            self.skipped[Need.PAIRED.value] = "rows do not correspond between snapshots"

    def subset(self, limit: int, least: int = 1) -> Ints:
        """The positions in `rows` of a smaller sample; see `sample_rows`."""
        if (limit, least) not in self._subsets:
            chosen = sample_rows(self.probe, self.rows, limit, least)
            self._subsets[limit, least] = np.searchsorted(self.rows, chosen)
        return self._subsets[limit, least]

    def _shared(self, codes: Ints | None, what: str, need: Need) -> Ints | None:
        """The codes of the measured rows, if some rows share one and not all of them do."""
        if codes is None:
            self.skipped[need.value] = f"no {what} were given"
            return None
        distinct, dense = np.unique(codes[self.rows], return_inverse=True)
        if len(distinct) in (1, len(dense)):
            alike = "the same" if len(distinct) == 1 else "different"
            self.skipped[need.value] = f"the {what} are all {alike}"
            return None
        return dense

    def _latent_targets(self) -> dict[str, Floats]:
        if not self.probe.latents:
            self.skipped[Need.LATENTS.value] = "no latents were given"
        targets = {}
        for name, latent in self.probe.latents.items():
            values = latent[self.rows]
            if np.ptp(values):
                targets[name] = on_circle(values) if name in self.probe.angles else values
            else:
                self.skipped[f"R² of {name}"] = "it is the same in every row"
        return targets


class Snapshot:
    """A finite N×d snapshot, as the metrics see it.

    Attributes:
        raw: The embeddings as they were given.
        sample: The rows that are measured, and what is known about them.
        scale: 1, or a power of two near the largest value where that is extreme.
        points: The measured rows, divided by `scale`.
    """

    def __init__(self, raw: Floats, sample: Sample) -> None:
        self.raw, self.sample = raw, sample
        rows = raw if len(sample.rows) == len(raw) else raw.take(sample.rows, axis=0)
        exponent = extreme_exponent(rows)
        self.scale = 2.0**exponent
        self.points: Floats = np.ldexp(rows, -exponent) if exponent else rows
        self._components: dict[int, Components] = {}

    @cached_property
    def mean(self) -> Floats:
        """The centre of `points`, in double precision."""
        return self.points.mean(axis=0, dtype=np.float64)

    @cached_property
    def centred(self) -> Floats:
        """`points` less their centre. Rows that differ only by rounding give exact zeros."""
        first = self.points[0]
        centred = self.points - first  # Exact for equal rows, which subtracting the mean is not.
        if max(centred.max(), -centred.min()) <= ROUNDING_UNITS * np.spacing(np.abs(first).max()):
            return np.zeros_like(centred)
        centred -= (self.mean - first).astype(centred.dtype)
        return centred

    @cached_property
    def variances(self) -> Floats:
        """The variance of each of the d units."""
        squares = np.einsum("nd,nd->d", self.centred, self.centred)
        return squares.astype(np.float64) / len(self.centred)

    @cached_property
    def gram(self) -> Floats:
        """The smaller of the two Gram matrices of `centred`."""
        return smaller_gram(self.centred)

    @cached_property
    def neighbours(self) -> Neighbours:
        """The nearest rows of the sample's queries, as positions in the sample."""
        sample = self.sample
        rows = nearest_rows(self.centred, sample.queries, sample.neighbours, sample.groups)
        return with_distances(self.points, sample.queries, rows)

    @cached_property
    def features(self) -> Floats:
        """The leading components that fits may use, in double precision and never none."""
        scores = self.leading(self.sample.components).scores
        return scores.astype(np.float64) if scores.size else np.zeros((len(scores), 1))

    def leading(self, count: int) -> Components:
        """At most `count` leading principal components of `centred`."""
        if min(self.points.shape) <= MOST_COMPONENTS:  # Fits may want them all.
            scores, values = self._all_components
            return Components(scores[:, :count], values[:count])
        if count not in self._components:
            self._components[count] = leading_components(self.centred, count)
        return self._components[count]

    @cached_property
    def _all_components(self) -> Components:
        return components_from_gram(self.centred, self.gram)


def extreme_exponent(z: Floats) -> int:
    """The power of two of the largest value, or 0 if that value is of ordinary size.

    Dividing by that power is exact, and keeps squares from overflowing or vanishing.
    """
    exponent = int(np.frexp(max(z.max(), -z.min()))[1]) - 1
    return exponent if abs(exponent) > _ORDINARY_EXPONENT else 0


def example_rows(probe: Probe, count: int) -> Ints:
    """All `count` rows but those that leaked or only trace the outline, which bias every metric."""
    rows = np.arange(count)
    if not (probe.retrieval or probe.pairs):
        rows = np.delete(rows, probe.left_out)
    if probe.outline is None or len(probe.outline) >= count:
        return rows
    return np.setdiff1d(rows, probe.outline)


def sample_rows(probe: Probe, rows: Ints, limit: int, least: int = 1) -> Ints:
    """At most `limit` of `rows`, in order, chosen with a fixed seed.

    Each class keeps its share, and at least one row while there is room. If that would leave the
    classes fewer than `least` rows each, some classes are left out so that the others have enough.
    Rows of one group are drawn two at a time, so that metrics of views still find pairs.
    """
    if len(rows) <= limit:
        return rows
    random = np.random.default_rng(0)
    if probe.labels is not None and least > 1:
        rows = rows[_in_some_classes(probe.labels.codes[rows], limit, least)]
    shuffled = random.permutation(rows)
    classes = np.zeros_like(rows) if probe.labels is None else probe.labels.codes[shuffled]
    groups = np.zeros_like(rows) if probe.groups is None else probe.groups[shuffled]
    ordered = shuffled[np.lexsort((groups, classes))]
    together = 1 if probe.groups is None else 2
    turns = []
    for size in np.unique(classes, return_counts=True)[1]:
        draws = np.arange(size) // together
        turns.append(random.permutation(draws[-1] + 1)[draws] / (draws[-1] + 1))
    return np.sort(ordered[np.argsort(np.concatenate(turns), kind="stable")[:limit]])


def _in_some_classes(codes: Ints, limit: int, least: int) -> Ints:
    """The positions of the rows of as many random classes as `limit` has room for."""
    classes, sizes = np.unique(codes, return_counts=True)
    order = np.random.default_rng(0).permutation(len(classes))
    fitting = order[np.cumsum(np.minimum(sizes[order], least)) <= limit]
    return np.flatnonzero(np.isin(codes, classes[fitting]))
