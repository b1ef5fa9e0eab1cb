"""The point cloud over time: which rows and snapshots are drawn, and where."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phasescope.analysis import Analysis
from phasescope.analysis.events import Collapse
from phasescope.analysis.events.timeline import findings_in
from phasescope.analysis.sample import example_rows, sample_rows
from phasescope.core.arrays import Floats, Ints
from phasescope.core.probe import Probe
from phasescope.geometry.procrustes import best_rotation
from phasescope.report.focus import compared_snapshots, featured_latent, telling_snapshots
from phasescope.report.projection import project, upright

# A 2-D canvas draws this many points at full speed.
MOST_POINTS = 2_500
MOST_OUTLINE_POINTS = MOST_ANSWERS = 200
FEWEST_FRAMES, MOST_FRAMES = 24, 240
# The numbers that are read for all frames together, which takes about a fifth of a second.
_WORK = 2.5e7
_ON_SPHERE = 1e-2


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
    collapses = findings_in(analysis.events, Collapse)
    starts = [event.start for event in collapses if event.layer == analysis.history.layer]
    sizes = np.ones(len(steps))
    if starts:
        first = max(int(np.searchsorted(steps, min(starts), side="right")) - 1, 0)
        sizes[first:] = np.minimum(radii[first:] / (radii[first] or 1), 1)
    return sizes
