"""Distances between snapshots that ignore shift, scale, rotation and reflection."""

from functools import cache, lru_cache

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.core.errors import InputError
from phasescope.core.history import Snapshots

# The exact map holds every snapshot and takes one SVD a pair. Within these limits that costs
# about 130 MB and a few seconds.
EXACT_WIDTH = 16
EXACT_VALUES = 2**24
EXACT_COLUMNS = 4096  # Snapshots × width.

SKETCH_SIDE = 128  # 64 kB a snapshot; distances err by about a tenth of their value.
SKETCH_FOLDS = 8
SKETCH_BLOCK = 2048  # Sketch entries widened to float64 at a time.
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
    sketches = np.empty((len(snapshots), SKETCH_SIDE**2), dtype=np.float32)
    for sketch, z in zip(sketches, checked, strict=True):
        sketch[:] = shape_sketch(z)
    return sketch_map(sketches)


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


def shape_sketch(z: Floats) -> Floats:
    """A short vector s for an N×d snapshot, such that ‖s − s′‖² ≈ 1 − CKA(z, z′).

    It is the N×N Gram matrix with its rows and its columns each summed, under random signs, into
    128 buckets. That takes O(Nd), and loses nothing when N ≤ 128.
    """
    return _scaled(_bucketed_gram(unit_cloud(z)))


def short_sketch(centred: Floats) -> Floats:
    """`shape_sketch` of centred points of ordinary size, folded under random signs to an eighth.

    Folding adds an error of about 3% to a distance, and lets 10,000 sketches fit in 80 MB.
    """
    signs = _fold_signs()
    return _scaled((_bucketed_gram(centred).reshape(signs.shape) * signs).sum(axis=0))


def sketch_map(sketches: Floats) -> Floats:
    """The T×T squared distances between T sketches."""
    products = np.zeros((len(sketches), len(sketches)))
    for start in range(0, sketches.shape[1], SKETCH_BLOCK):
        block = sketches[:, start : start + SKETCH_BLOCK].astype(np.float64)
        products += block @ block.T
    return distances_from_products(products)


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


def _bucketed_gram(centred: Floats) -> Floats:
    left, right = (
        (signs.astype(centred.dtype)[:, None] @ centred.take(rows, axis=0))[:, 0]
        for rows, signs in _buckets(len(centred))
    )
    return (left @ right.T).ravel()


def _scaled(sketch: Floats) -> Floats:
    return (sketch / (np.sqrt(2) * np.linalg.norm(sketch) or 1.0)).astype(np.float32)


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
