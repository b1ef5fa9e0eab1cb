"""Distances between snapshots that ignore shift, scale, rotation and reflection."""

from functools import lru_cache

import numpy as np

from phasescope.arrays import Floats, Ints
from phasescope.errors import InputError
from phasescope.history import Snapshots

# The exact map holds every snapshot and takes one SVD a pair. Within these limits that costs
# about 130 MB and a few seconds.
EXACT_WIDTH = 16
EXACT_VALUES = 2**24
EXACT_COLUMNS = 4096  # Snapshots × width.

SKETCH_SIDE = 128  # 64 kB a snapshot; distances err by about a tenth of their value.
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
        return _procrustes_map(clouds)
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
    cloud = unit_cloud(z)
    left, right = (
        np.einsum("bn,bnd->bd", signs, cloud[rows]) for rows, signs in _buckets(len(cloud))
    )
    gram = (left @ right.T).ravel()
    return (gram / (np.sqrt(2) * np.linalg.norm(gram) or 1.0)).astype(np.float32)


def sketch_map(sketches: Floats) -> Floats:
    """The T×T squared distances between T sketches."""
    products = np.zeros((len(sketches), len(sketches)))
    for start in range(0, sketches.shape[1], SKETCH_BLOCK):
        block = sketches[:, start : start + SKETCH_BLOCK].astype(np.float64)
        products += block @ block.T
    return _distances(products)


def _procrustes_map(clouds: Floats) -> Floats:
    """The map of T unit clouds, given as T×d×N."""
    count, width, rows = clouds.shape
    overlaps = np.zeros((count, count))
    for index, cloud in enumerate(clouds):
        cross = (clouds[index:].reshape(-1, rows) @ cloud.T).reshape(-1, width, width)
        overlaps[index, index:] = overlaps[index:, index] = np.linalg.svdvals(cross).sum(axis=1)
    return _distances(overlaps)


def _distances(products: Floats) -> Floats:
    norms = products.diagonal()
    return np.maximum(np.add.outer(norms, norms) - 2 * products, 0)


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
