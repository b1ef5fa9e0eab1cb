"""The point cloud over time: which rows and snapshots are drawn, where, and beside whom."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.sample import example_rows, sample_rows
from phasescope.analysis.scoring.ranks import nearest
from phasescope.analysis.scoring.vectors import Vectors
from phasescope.core.arrays import Floats, Ints
from phasescope.core.criterion import Criterion
from phasescope.core.probe import Probe
from phasescope.geometry import linear_r2, radius
from phasescope.geometry.procrustes import best_rotation
from phasescope.report.focus import compared_snapshots, featured_latent, telling_snapshots

# A 2-D canvas draws this many points at full speed.
MOST_POINTS = 2_500
MOST_OUTLINE_POINTS = MOST_ANSWERS = 200
FEWEST_FRAMES, MOST_FRAMES = 24, 240
# The numbers that are read for all frames together, which takes about a fifth of a second.
_WORK = 2.5e7
_ON_SPHERE = 1e-2

# Matching one jittery frame to the next would let the cloud wander round; this many hold it.
_MEMORY = 10
# A latent points the way up only if a straight axis explains this much of it.
_READABLE = 0.5
_SUBSPACE, _ITERATIONS = 10, 6

NEIGHBOURS = 10
FEWEST_GRAPHS, MOST_GRAPHS = 4, 16
# The multiplications that all graphs together may take, which is about a tenth of a second.
_GRAPH_WORK = 5e9
# Picking a row's nearest from its distances costs as much as this many more dimensions.
_PICKING = 200


@dataclass(frozen=True, eq=False)
class Frames:
    """The same n rows in F snapshots, each centred and scaled. The y axis is up.

    A frame has radius 1, except that a collapsing cloud is drawn shrinking.

    Attributes:
        snapshots: The F indices of the snapshots.
        rows: The rows of the probe: first the examples, in order, then those of the outline.
        examples: How many of the rows are examples.
        available: How many examples the probe has.
        points: F×n×3.
        origins: F×3, where the embedding space's origin lies in each frame.
        width: The embeddings' own number of dimensions.
        spherical: Whether the embeddings are three-dimensional and all of one length.
    """

    snapshots: Ints
    rows: Ints
    examples: int
    available: int
    points: Floats
    origins: Floats
    width: int
    spherical: bool

    @classmethod
    def of(
        cls,
        analysis: Analysis,
        most_frames: int = MOST_FRAMES,
        most_points: int = MOST_POINTS,
        listed: Collection[int] = (),
    ) -> Self:
        """Project a run that has snapshots. The `listed` rows are drawn beside the sample."""
        history, probe = analysis.history, analysis.history.probe
        pair = compared_snapshots(analysis)
        typical = history.snapshots[pair[1]]
        affordable = max(int(_WORK / typical.size * most_frames / MOST_FRAMES), FEWEST_FRAMES)
        room = most_frames * most_points // (most_points + len(listed))
        indices = _frame_indices(analysis, min(affordable, room))
        sizes = [len(typical)] if history.paired else [len(history.snapshots[i]) for i in indices]
        available = example_rows(probe, min(sizes))
        examples = np.union1d(_sample(probe, available, most_points), _with_answers(probe, listed))
        rows, count = np.concatenate([examples, _outline_rows(probe)]), len(examples)

        taken = slice(len(rows)) if np.array_equal(rows, np.arange(len(rows))) else rows
        backwards = (history.snapshots[index][taken] for index in reversed(indices))
        located, radii = (part[::-1] for part in project(backwards, count, history.paired))
        before, after = (located[indices.index(index), :count] for index in pair)
        latent = featured_latent(analysis)
        heights = None if latent is None else probe.latents[latent][examples]
        located = located @ upright(before, after, heights)
        located *= _sizes(analysis, history.steps[indices], radii)[:, None, None]
        lengths = np.linalg.norm(typical[examples].astype(np.float64), axis=1)
        return cls(
            snapshots=np.array(indices),
            rows=rows,
            examples=count,
            available=len(available),
            points=located[:, :-1],
            origins=located[:, -1],
            width=typical.shape[1],
            spherical=bool(typical.shape[1] == 3 and np.ptp(lengths) < _ON_SPHERE * lengths.mean()),
        )

    def turned_like(self, other: Self) -> Self:
        """These frames, seen so that the last is as like the last of `other` as can be."""
        if not np.array_equal(self.rows, other.rows):
            return self
        turn = best_rotation(self.points[-1], other.points[-1])
        return replace(self, points=self.points @ turn, origins=self.origins @ turn)

    def nearest(self, snapshot: int) -> int:
        """The index of the drawn snapshot that is nearest to another."""
        return int(self.snapshots[np.abs(self.snapshots - snapshot).argmin()])


def _frame_indices(analysis: Analysis, most: int) -> list[int]:
    even = np.linspace(0, len(analysis.history.steps) - 1, most).round().astype(int)
    return sorted({*even.tolist(), *telling_snapshots(analysis)})


def _sample(probe: Probe, rows: Ints, most: int) -> Ints:
    """At most `most` rows. Of a retrieval probe, queries are taken together with their answers."""
    if probe.retrieval is None or len(rows) <= most:
        return sample_rows(probe, rows, most)
    random, retrieval = np.random.default_rng(0), probe.retrieval
    pairs = random.permutation(retrieval.relevant)[: most // 3] + np.array([0, retrieval.queries])
    others = random.permutation(np.setdiff1d(rows, pairs))
    return np.union1d(pairs, others[: most - len(np.unique(pairs))])


def _with_answers(probe: Probe, listed: Collection[int]) -> Ints:
    """The listed rows, and the documents that answer those which are queries."""
    rows = np.array(list(listed), dtype=int)
    if probe.retrieval is None:
        return rows
    queries, documents = probe.retrieval.relevant.T
    return np.r_[rows, probe.retrieval.queries + documents[np.isin(queries, rows)][:MOST_ANSWERS]]


def _outline_rows(probe: Probe) -> Ints:
    if probe.outline is None:
        return np.empty(0, dtype=int)
    return np.asarray(probe.outline)[:: len(probe.outline) // MOST_OUTLINE_POINTS + 1]


def _sizes(analysis: Analysis, steps: Floats, radii: Floats) -> Floats:
    """1 for each frame, but from the start of a collapse on, its radius against that before."""
    starts = [event.start for event in analysis.findings("collapse")]
    sizes = np.ones(len(steps))
    if starts:
        first = max(int(np.searchsorted(steps, min(starts), side="right")) - 1, 0)
        sizes[first:] = np.minimum(radii[first:] / (radii[first] or 1), 1)
    return sizes


def project(clouds: Iterable[Floats], examples: int, paired: bool) -> tuple[Floats, Floats]:
    """F×(n+1)×3 places of the n rows and then the origin, at radius 1, and the F true radii.

    The first cloud is seen along its three leading components. Each later one takes the
    orthogonal projection that comes nearest to those before it, so no axis ever flips or swaps.
    Only the first `examples` rows decide the projection.
    """
    located, radii = [], []
    target = axes = None
    for cloud in clouds:
        z, size = _centred(cloud, examples)
        if not paired and axes is not None and len(axes) == z.shape[1]:
            target = z[:examples] @ axes  # The rows differ, but the axes of the space do not.
        elif not paired or target is None or not target.any():
            target = _leading_scores(z[:examples])
        axes = best_rotation(z[:examples], target.astype(z.dtype))
        view = (z @ axes).astype(np.float64)
        located.append(view / (radius(view[:examples]) or 1))
        radii.append(size)
        target = _MEMORY * target / (radius(target) or 1) + located[-1][:examples]
    return np.array(located), np.array(radii)


def upright(before: Floats, after: Floats, heights: Floats | None) -> Floats:
    """The 3×3 turn that shows the change best, with the cloud's narrow end down.

    Up is the axis along which a newly learnt latent grows, or else the one along which the cloud
    was thinnest before: a flat cloud then lies level, and is seen to rise out of its plane.
    """
    up = np.linalg.eigh(before.T @ before)[1][:, 0]
    if heights is not None and linear_r2(after, heights) > _READABLE:
        up = np.linalg.lstsq(after, heights - heights.mean())[0]
        up /= np.linalg.norm(up)
    rise = after @ up
    if rise @ (np.sum(after**2, axis=1) - rise**2) < 0:
        up = -up
    level = np.linalg.svd(up[None])[2][1:]
    deep, wide = np.linalg.eigh(level @ after.T @ after @ level.T)[1].T @ level
    return np.column_stack([wide, up, deep])


def _centred(cloud: Floats, examples: int) -> tuple[Floats, float]:
    """The rows and the origin about the examples' mean, in at least 3 columns, and the radius."""
    count, width = cloud.shape
    z = np.zeros((count + 1, max(width, 3)), dtype=np.result_type(cloud, np.float32))
    largest = max(cloud.max(), -cloud.min()) or 1  # Squares of huge or tiny values overflow.
    np.divide(cloud, largest, out=z[:-1, :width])
    z -= z[0].copy()  # Equal rows then give exact zeros.
    z -= np.ones(examples, dtype=z.dtype) @ z[:examples] / examples
    return z, float(largest) * float(np.linalg.norm(z[:examples])) / examples**0.5


def _leading_scores(z: Floats) -> Floats:
    """n×3 scores on the leading components, by subspace iteration (Halko et al. 2011)."""
    basis = np.random.default_rng(0).normal(size=(z.shape[1], min(_SUBSPACE, z.shape[1])))
    for _ in range(_ITERATIONS):
        basis = np.linalg.qr(z.T @ (z @ basis.astype(z.dtype)))[0]
    scores = z @ basis
    return scores @ np.linalg.eigh(scores.T @ scores)[1][:, :-4:-1]


def vector_criterion(analysis: Analysis, width: int) -> Criterion:
    """How the run compares two vectors. A cloud of three dimensions or fewer may go by distance."""
    if scorer := analysis.measurements.scorer:
        return scorer.criterion
    usual = Criterion.by("default", similarity="cosine" if width > 3 else "euclidean")
    return analysis.history.criterion.over(usual)


def spread_snapshots(analysis: Analysis, frames: Frames, count: int) -> Ints:
    """`count` of the drawn snapshots: the telling ones, then each time the farthest from those."""
    drawn, chosen = frames.snapshots, telling_snapshots(analysis)[:count]
    while len(chosen) < min(count, len(drawn)):
        chosen.append(int(drawn[np.abs(drawn[:, None] - chosen).min(axis=1).argmax()]))
    return np.unique(chosen)


def map_graphs(analysis: Analysis, frames: Frames, share: float) -> tuple[Ints, Ints]:
    """G snapshots, and in each the G×n×k places of every drawn example's nearest drawn examples.

    They only lay out the flat map. In retrieval, queries are joined to documents.
    """
    rows, task = frames.rows[: frames.examples], analysis.history.probe.retrieval
    affordable = share * _GRAPH_WORK / (len(rows) ** 2 * (frames.width + _PICKING))
    chosen = spread_snapshots(
        analysis, frames, int(np.clip(affordable, FEWEST_GRAPHS, MOST_GRAPHS))
    )
    sides = np.split(np.arange(len(rows)), rows.searchsorted([task.queries]) if task else [])
    k, criterion = min(NEIGHBOURS, *map(len, sides)), vector_criterion(analysis, frames.width)
    graphs = []
    for index in chosen.tolist():
        vectors = Vectors(analysis.history.snapshots[index][rows], criterion)
        ways = zip(sides, sides[::-1], strict=True)
        graphs.append(np.concatenate([nearest(vectors, *way, k)[0] for way in ways]))
    return chosen, np.array(graphs)
