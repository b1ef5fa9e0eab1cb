"""From snapshots of any width to three dimensions, turned so that only real change moves."""

from collections.abc import Iterable

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.geometry import linear_r2, radius
from phasescope.geometry.procrustes import best_rotation

# Matching one jittery frame to the next would let the cloud wander round; this many hold it.
_MEMORY = 10
# A latent points the way up only if a straight axis explains this much of it.
_READABLE = 0.5
_SUBSPACE, _ITERATIONS = 10, 6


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
