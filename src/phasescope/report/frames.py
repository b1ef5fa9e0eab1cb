"""The point cloud over time, in three dimensions, turned so that only real change moves."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phasescope.analysis import Analysis
from phasescope.analysis.sample import example_rows, sample_rows
from phasescope.arrays import Floats, Ints
from phasescope.geometry import linear_r2, principal_components, radius
from phasescope.geometry.similarity import best_rotation
from phasescope.history import History
from phasescope.probe import Probe
from phasescope.report.focus import compared_snapshots, featured_latent

# A 2-D canvas draws this many points at full speed.
MOST_POINTS = 2_500
MOST_OUTLINE_POINTS = 200
MOST_FRAMES = 300
# A latent points the way up only if a straight axis explains this much of it.
_READABLE = 0.5
# Matching one jittery frame to the next would let the cloud wander round; this many hold it.
_MEMORY = 10
_ON_SPHERE = 1e-2


@dataclass(frozen=True, eq=False)
class Frames:
    """The same n rows in F snapshots, each centred and scaled to radius 1. The y axis is up.

    Attributes:
        snapshots: The F indices of the snapshots.
        rows: The rows of the probe: first the examples, then those of the outline.
        examples: How many of the rows are examples.
        points: F×n×3.
        origins: F×3, where the embedding space's origin lies in each frame.
        width: The embeddings' own number of dimensions.
        spherical: Whether the embeddings are three-dimensional and all of one length.
    """

    snapshots: Ints
    rows: Ints
    examples: int
    points: Floats
    origins: Floats
    width: int
    spherical: bool

    @classmethod
    def of(
        cls, analysis: Analysis, most_frames: int = MOST_FRAMES, most_points: int = MOST_POINTS
    ) -> Self:
        """Project a run that has snapshots."""
        history = analysis.history
        indices = _frame_indices(analysis, most_frames)
        last = history.snapshots[int(indices[-1])]
        sizes = [len(last)] if history.paired else [len(z) for z in history.snapshots]
        examples = sample_rows(history.probe, example_rows(history.probe, min(sizes)), most_points)
        rows = np.concatenate([examples, _outline_rows(history.probe)])
        located = _project(history, indices, rows, len(examples))
        if analysis.collapsed_at is not None:  # Scaling would blow rounding errors up to a cloud.
            located[history.steps[indices] >= analysis.collapsed_at] = 0
        before, after = np.searchsorted(indices, compared_snapshots(analysis))
        latent = featured_latent(analysis)
        heights = None if latent is None else history.probe.latents[latent][examples]
        located @= _upright(
            located[before, : len(examples)], located[after, : len(examples)], heights
        )
        lengths = np.linalg.norm(last[examples], axis=1)
        spherical = bool(last.shape[1] == 3 and np.ptp(lengths) < _ON_SPHERE * lengths.mean())
        return cls(
            indices, rows, len(examples), located[:, :-1], located[:, -1], last.shape[1], spherical
        )

    def frame_of(self, snapshot: int) -> int:
        """The frame that shows a snapshot which the report compares."""
        return int(np.searchsorted(self.snapshots, snapshot))


def _frame_indices(analysis: Analysis, most: int) -> Ints:
    even = np.linspace(0, len(analysis.history.steps) - 1, most).round().astype(int)
    compared = [index for change in analysis.changes for index in change.snapshots or ()]
    return np.unique([*even, *compared, *compared_snapshots(analysis)])


def _outline_rows(probe: Probe) -> Ints:
    if probe.outline is None:
        return np.empty(0, dtype=int)
    return np.asarray(probe.outline)[:: len(probe.outline) // MOST_OUTLINE_POINTS + 1]


def _project(history: History, indices: Ints, rows: Ints, examples: int) -> Floats:
    """F×(n+1)×3: the rows and then the origin.

    The last frame is its three leading components. Each earlier one is the orthogonal projection
    that comes nearest to the frames after it, so no axis ever flips or swaps with another.
    """
    located = np.zeros((len(indices), len(rows) + 1, 3))
    target = axes = None
    for frame in reversed(range(len(indices))):
        z = history.snapshots[int(indices[frame])][rows]
        z = np.pad(z, [(0, 1), (0, max(0, 3 - z.shape[1]))]).astype(np.float64)
        z = (z - z[:examples].mean(axis=0)) / (radius(z[:examples]) or 1)
        if not history.paired and axes is not None and len(axes) == z.shape[1]:
            target = z[:examples] @ axes  # The rows differ, but the axes of the space do not.
        elif not history.paired or target is None or not target.any():
            leading = principal_components(z[:examples]).scores[:, :3]
            target = np.pad(leading, [(0, 0), (0, 3 - leading.shape[1])])
        axes = best_rotation(z[:examples], target)
        view = z @ axes
        located[frame] = view / (radius(view[:examples]) or 1)
        target = _MEMORY * target / (radius(target) or 1) + located[frame, :examples]
    return located


def _upright(before: Floats, after: Floats, heights: Floats | None) -> Floats:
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
