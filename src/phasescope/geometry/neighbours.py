"""Nearest neighbours, and what they tell of dimension, classes and change."""

from typing import NamedTuple

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.geometry.spectrum import centre

# The rows of a table for `pop_highest`. With a few thousand columns, it then stays in the cache.
ROWS_TO_POP = 128


class Neighbours(NamedTuple):
    """For each of Q queries, its k nearest rows and their distances, nearest first (Q×k each)."""

    rows: Ints
    distances: Floats


def nearest(z: Floats, queries: Ints, k: int, groups: Ints | None = None) -> Neighbours:
    """Find the k Euclidean neighbours of the rows `queries` among N×d points.

    A row is never its own neighbour, nor that of another row of its group.
    """
    centred = centre(z)
    points = (centred / (np.abs(centred).max() or 1)).astype(np.float32)
    return with_distances(z, queries, nearest_rows(points, queries, k, groups))


def nearest_rows(centred: Floats, queries: Ints, k: int, groups: Ints | None) -> Ints:
    """The Q×k rows of `nearest`, for points that are centred already and of ordinary size."""
    points = centred.astype(np.float32, copy=False)
    half_squares = np.einsum("nd,nd->n", points, points) / 2
    rows = np.empty((len(queries), k), dtype=np.intp)
    for start in range(0, len(queries), ROWS_TO_POP):
        block = queries[start : start + ROWS_TO_POP]
        # x·y − ‖y‖²/2 is highest for the row y that is nearest to x.
        nearness = points[block] @ points.T
        nearness -= half_squares
        if groups is None:
            nearness[np.arange(len(block)), block] = -np.inf
        else:
            nearness[groups[block, None] == groups] = -np.inf
        rows[start : start + ROWS_TO_POP] = pop_highest(nearness, k)[0]
    return rows


def with_distances(z: Floats, queries: Ints, rows: Ints) -> Neighbours:
    """Measure exactly how far Q×k rows lie from their queries, and sort them by it."""
    distances, origins = np.empty(rows.shape), z[queries]
    for rank, column in enumerate(rows.T):  # One rank at a time stays in the cache.
        offsets = (z[column] - origins).astype(np.float64, copy=False)
        distances[:, rank] = np.sqrt(np.vecdot(offsets, offsets))
    ranks = np.argsort(distances, axis=1, kind="stable")
    return Neighbours(np.take_along_axis(rows, ranks, 1), np.take_along_axis(distances, ranks, 1))


def pop_highest(table: Floats, k: int) -> tuple[Ints, Floats]:
    """The columns and values of each row's k highest cells, which become −∞. Highest come first.

    Ties go to the first column. For a small k, this beats a partition.
    """
    rows = np.arange(len(table))
    columns, values = np.empty((k, len(table)), dtype=np.intp), np.empty((k, len(table)))
    for rank in range(k):
        cells = rows, table.argmax(axis=1, out=columns[rank])
        values[rank], table[cells] = table[cells], -np.inf
    return columns.T, values.T


def intrinsic_dimension(distances: Floats) -> float:
    """Levina and Bickel's estimate from Q×k sorted distances: 1 / mean log(r_k / r_j), j < k.

    Queries that have a duplicate are left out; with no other, the answer is NaN.
    """
    distinct = distances[distances[:, 0] > 0]
    growth = np.log(distinct[:, -1:] / distinct[:, :-1])
    return float(1 / growth.mean()) if growth.any() else np.nan


def knn_accuracy(neighbour_codes: Ints, true_codes: Ints) -> float:
    """The share of Q queries whose Q×k neighbours vote for their class. Ties go to the nearest."""
    votes = np.sum(neighbour_codes[:, :, None] == neighbour_codes[:, None, :], axis=2)
    elected = neighbour_codes[np.arange(len(votes)), votes.argmax(axis=1)]
    return float(np.mean(elected == true_codes))


def neighbour_overlap(first: Ints, second: Ints) -> float:
    """The share of neighbours that two Q×k lists, for the same queries, have in common."""
    return float(np.sum(first[:, :, None] == second[:, None, :]) / first.size)
