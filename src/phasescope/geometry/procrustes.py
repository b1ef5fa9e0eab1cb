"""How alike two snapshots of the same examples are, ignoring shift, scale and rotation."""

from functools import cache, lru_cache

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.core.errors import InputError
from phasescope.core.history import Snapshots
from phasescope.geometry.spectrum import centre

# The exact map holds every snapshot and takes one SVD a pair. Within these limits that costs
# about 130 MB and a few seconds.
EXACT_WIDTH = 16
EXACT_VALUES = 2**24
EXACT_COLUMNS = 4096  # Snapshots × width.

SKETCH_SIDE = 128  # Distances err by about a tenth of their value.
SKETCH_FOLDS = 8
ROUNDING_UNITS = 4  # A cloud no wider than this many rounding errors is one point.


def phase_map(snapshots: Snapshots) -> Floats:
    """The T×T squared distances between snapshots, each read once.

    The measure is `procrustes_distance` where that is cheap, and otherwise 1 − linear CKA, from
    sketches, in memory that depends on neither N nor d. `map_measure` says which.
    """
    if len(snapshots) == 0:
        return np.zeros((0, 0))
    shape = snapshots[0].shape
    checked = (_same_shape(z, shape, index) for index, z in enumerate(snapshots))
    if map_measure(len(snapshots), *shape) == "Procrustes":
        clouds = np.empty((len(snapshots), shape[1], shape[0]))
        for cloud, z in zip(clouds, checked, strict=True):
            cloud[:] = unit_cloud(z).T
        return distances_from_products(procrustes_overlaps(clouds, np.zeros((0, 0))))
    return sketch_map(np.array([short_sketch(unit_cloud(z)) for z in checked]))


def map_measure(count: int, rows: int, width: int) -> str:
    """The name of the measure that `phase_map` uses for `count` snapshots of rows×width."""
    columns = count * width
    cheap = width <= EXACT_WIDTH and columns <= EXACT_COLUMNS and columns * rows <= EXACT_VALUES
    return "Procrustes" if cheap else "CKA"


def procrustes_distance(first: Floats, second: Floats) -> float:
    """min over orthogonal R of ‖A − BR‖² = 2 − 2‖AᵀB‖_*, for the unit clouds of two snapshots."""
    a, b = unit_cloud(first), unit_cloud(second)
    return max(float(np.vdot(a, a) + np.vdot(b, b) - 2 * np.linalg.norm(a.T @ b, "nuc")), 0.0)


def unit_cloud(z: Floats) -> Floats:
    """N×d points, centred and scaled to unit Frobenius norm. A collapsed cloud becomes zeros."""
    cloud = z.astype(np.float64)
    cloud -= cloud[0]  # Exact for equal rows, which subtracting their mean is not.
    spread = max(cloud.max(), -cloud.min())
    if spread <= ROUNDING_UNITS * np.spacing(np.abs(z[0]).max()):
        return np.zeros_like(cloud)
    cloud /= spread  # Keeps the squares in range, however large or small the points are.
    cloud -= cloud.mean(axis=0)
    cloud /= np.linalg.norm(cloud)
    return cloud


def short_sketch(centred: Floats) -> Floats:
    """A vector s for centred N×d points of ordinary size, such that ‖s − s′‖² ≈ 1 − CKA(z, z′).

    It is the N×N Gram matrix with its rows and its columns each summed, under random signs, into
    128 buckets, which takes O(Nd). That is folded under random signs to an eighth, which adds an
    error of about 3% to a distance and lets 10,000 sketches fit in 80 MB.
    """
    left, right = (
        (signs.astype(centred.dtype)[:, None] @ centred.take(rows, axis=0))[:, 0]
        for rows, signs in _buckets(len(centred))
    )
    sketch = ((left @ right.T).reshape(SKETCH_FOLDS, -1) * _fold_signs()).sum(axis=0)
    return (sketch / (np.sqrt(2) * np.linalg.norm(sketch) or 1.0)).astype(np.float32)


def sketch_map(sketches: Floats) -> Floats:
    """The T×T squared distances between T sketches."""
    exact = sketches.astype(np.float64)
    return distances_from_products(exact @ exact.T)


def procrustes_overlaps(clouds: Floats, known: Floats) -> Floats:
    """The T×T nuclear norms ‖AᵀB‖_* of T unit clouds, which are given as T×d×N.

    `known` holds those among the first clouds, so that a run that grows pays only for new pairs.
    """
    count, width, rows = clouds.shape
    overlaps = np.pad(known, (0, count - len(known)))
    for index in range(len(known), count):
        cross = (clouds[: index + 1].reshape(-1, rows) @ clouds[index].T).reshape(-1, width, width)
        overlaps[index, : index + 1] = np.linalg.svdvals(cross).sum(axis=1)
        overlaps[: index + 1, index] = overlaps[index, : index + 1]
    return overlaps


def distances_from_products(products: Floats) -> Floats:
    """The T×T squared distances between things whose inner products these are."""
    norms = products.diagonal()
    return np.maximum(np.add.outer(norms, norms) - 2 * products, 0)


@cache
def _fold_signs() -> Floats:
    shape = SKETCH_FOLDS, SKETCH_SIDE**2 // SKETCH_FOLDS
    return np.random.default_rng(1).choice([-1.0, 1.0], size=shape)


@lru_cache(maxsize=2)
def _buckets(rows: int) -> list[tuple[Ints, Floats]]:
    """Two fixed deals of the rows into buckets: each the rows' numbers and their signs."""
    generator = np.random.default_rng(0)
    depth = -(-rows // SKETCH_SIDE)
    deals: list[tuple[Ints, Floats]] = []
    for _ in range(2):
        slots = generator.permutation(SKETCH_SIDE * depth).reshape(SKETCH_SIDE, depth)
        signs = generator.choice([-1.0, 1.0], size=slots.shape)
        deals.append((slots % rows, signs * (slots < rows)))
    return deals


def _same_shape(z: Floats, shape: tuple[int, ...], index: int) -> Floats:
    if z.shape != shape:
        raise InputError(
            f"snapshot {index} has the shape {z.shape}, but the first has {shape}; "
            "embed the same examples, at the same width, every time"
        )
    return z


def cka(first: Floats, second: Floats) -> float:
    """Linear centred kernel alignment of N×d and N×e points: ‖AᵀB‖² / (‖AᵀA‖·‖BᵀB‖).

    It ignores shift, scale and rotation, and is NaN where either cloud is one point.
    """
    a, b = centre(first), centre(second)
    scale = np.linalg.norm(a.T @ a) * np.linalg.norm(b.T @ b)
    return float(np.sum((a.T @ b) ** 2) / scale) if scale else np.nan


def displacements(first: Floats, second: Floats, *, refits: int = 0) -> Floats:
    """How far each of N points moved, in radii, once shift, scale and rotation are taken out.

    A least-squares alignment spreads the move of a few points over the others. Each of the
    `refits` gives less weight to the points that moved further than most, which undoes that.
    """
    width = max(first.shape[1], second.shape[1])
    a, b = (np.pad(unit_cloud(z), [(0, 0), (0, width - z.shape[1])]) for z in (first, second))
    moved = np.linalg.norm(a @ best_rotation(a, b) - b, axis=1)
    for _ in range(refits):
        if not (typical := np.median(moved)):
            break
        weights = (typical / np.maximum(moved, typical)) ** 2
        a, b = (z - np.average(z, axis=0, weights=weights) for z in (a, b))
        source, target = (np.sqrt(weights)[:, None] * z for z in (a, b))
        scale = np.linalg.norm(target) / (np.linalg.norm(source) or 1)
        moved = np.linalg.norm(a @ (scale * best_rotation(source, target)) - b, axis=1)
    return moved * len(a) ** 0.5


def best_rotation(source: Floats, target: Floats) -> Floats:
    """The d×e matrix R with orthonormal columns that maximises ⟨source·R, target⟩, for d ≥ e."""
    left, _, right = np.linalg.svd(source.T @ target, full_matrices=False)
    return left @ right
