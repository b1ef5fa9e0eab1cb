"""Divide a probe into parts, and rank them by how likely each is to hold a change of its own."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.cluster.vq import vq

from phasescope.core.arrays import Floats, Ints

CLUSTERS = 24  # So a part is about 4% of the probe. Each one more costs evidence.
FEWEST_ROWS = 3  # A smaller part says nothing about a class.
_CLUSTERED_ROWS = 600  # Ward's method costs the square of this.


def aligned(clouds: Floats) -> Floats:
    """T×n×k clouds, each centred, of unit radius, and turned to match the one before."""
    unit = (clouds - clouds.mean(axis=1, keepdims=True)).astype(np.float32, copy=False)
    radii = np.sqrt(np.einsum("tnk,tnk->t", unit, unit) / unit.shape[1])
    unit /= np.where(radii > 0, radii, 1)[:, None, None]
    left, _, right = np.linalg.svd(unit[1:].mT @ unit[:-1])
    rotation = np.eye(unit.shape[2])
    for cloud, turn in zip(unit[1:], left @ right, strict=True):
        rotation = turn @ rotation
        cloud[:] = cloud @ rotation.astype(np.float32)
    return unit


def rows_by_code(codes: Ints) -> dict[int, Ints]:
    """The rows of each part that is large enough to search."""
    distinct, counts = np.unique(codes, return_counts=True)
    return {
        code: np.flatnonzero(codes == code) for code in distinct[counts >= FEWEST_ROWS].tolist()
    }


def clusters(clouds: Floats) -> Ints:
    """A code for each row, shared by rows that lay together early, midway and at the end."""
    places = np.hstack(
        [clouds[len(clouds) // 8], clouds[len(clouds) // 2], clouds[-1]], dtype=np.float64
    )
    some = places[np.random.default_rng(0).permutation(len(places))[:_CLUSTERED_ROWS]]
    count = min(CLUSTERS, len(some) // (2 * FEWEST_ROWS))
    codes = fcluster(ward(some), max(count, 1), criterion="maxclust")
    return vq(places, np.array([some[codes == code].mean(axis=0) for code in np.unique(codes)]))[0]


def unrest(clouds: Floats, parts: list[Ints], least: float) -> Floats:
    """For each part, the most by which a squared move of it exceeds those to compare it with.

    These are its own moves just before and after, the typical part's at the same time, and
    `least`. Moves are measured between the means of blocks of 1, 2, 4, ... snapshots.
    """
    scores = np.zeros(len(parts))
    while len(clouds) >= 6:
        offsets = clouds[2:] - clouds[:-2]
        by_row = np.einsum("tnk,tnk->nt", offsets, offsets)
        moves = np.array([by_row[rows].mean(axis=0) for rows in parts])
        own = np.pad(moves, ((0, 0), (2, 2)))
        usual = np.maximum(np.maximum(own[:, :-4], own[:, 4:]), np.median(moves, axis=0))
        scores = np.maximum(scores, (moves / np.maximum(usual, least))[:, 1:].max(axis=1))
        clouds = (clouds[:-1:2] + clouds[1::2]) / 2
    return scores
