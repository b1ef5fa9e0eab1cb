"""Which regular figure do the class means form on the sphere?"""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from phasescope.core.arrays import Floats

# Means further than this from a figure's corners (root mean square) do not take its name.
TOLERANCE_DEGREES = 10.0

# A figure is a stack of rings: (corners, height, whether turned by half a step). Where symmetry
# leaves a height free, it is the one at which equal charges come to rest (the Thomson problem).
_NORTH, _SOUTH = (1, 1.0, False), (1, -1.0, False)
_RINGS = {
    "triangle": [(3, 0.0, False)],
    "tetrahedron": [_NORTH, (3, -1 / 3, False)],
    "triangular bipyramid": [_NORTH, (3, 0.0, False), _SOUTH],
    "square pyramid": [_NORTH, (4, -0.2432, False)],
    "octahedron": [_NORTH, (4, 0.0, False), _SOUTH],
    "pentagonal bipyramid": [_NORTH, (5, 0.0, False), _SOUTH],
    "square antiprism": [(4, 0.5604, False), (4, -0.5604, True)],
    "cube": [(4, 3**-0.5, False), (4, -(3**-0.5), False)],
    "triaugmented triangular prism": [(3, 0.7036, False), (3, 0.0, True), (3, -0.7036, False)],
    "gyroelongated square bipyramid": [_NORTH, (4, 0.4227, False), (4, -0.4227, True), _SOUTH],
    "icosahedron": [_NORTH, (5, 5**-0.5, False), (5, -(5**-0.5), True), _SOUTH],
}


class Polyhedron(NamedTuple):
    """The nearest figure, and the root-mean-square angle in degrees from its corners."""

    name: str
    error: float

    @property
    def fits(self) -> bool:
        """Whether the points are near enough to go by this name."""
        return self.error <= TOLERANCE_DEGREES


def corners_of(name: str) -> Floats:
    """The corners of a named figure, as K×3 unit vectors."""
    rings = []
    for count, height, turned in _RINGS[name]:
        around = np.sqrt(1 - height**2) * np.exp(
            2j * np.pi * (np.arange(count) + turned / 2) / count
        )
        rings.append(np.column_stack([around.real, around.imag, np.full(count, height)]))
    return np.vstack(rings)


def nearest_polyhedron(directions: Floats) -> Polyhedron | None:
    """Match K×3 unit vectors, in any order and orientation. None if no figure has K corners."""
    names = [name for name, rings in _RINGS.items() if sum(r[0] for r in rings) == len(directions)]
    matches = [Polyhedron(name, _mismatch(directions, corners_of(name))) for name in names]
    return min(matches, key=lambda match: match.error, default=None)


def _mismatch(points: Floats, corners: Floats) -> float:
    from scipy.optimize import linear_sum_assignment  # Slow to import, and seldom needed.

    # Two points fix a rotation, best when at right angles. Try them on every pair of corners.
    anchors = points[[0, 1 + np.abs(points[1:] @ points[0]).argmin()]]
    pairs = corners[np.array(list(permutations(range(len(corners)), 2)))]
    guesses = _best_fit(_with_normal(anchors), _with_normal(pairs), points)
    orders = [linear_sum_assignment(cosines, maximize=True)[1] for cosines in guesses @ corners.T]
    matched = corners[np.array(orders)]
    cosines = (_best_fit(points, matched, points) * matched).sum(axis=-1)
    return float(np.degrees(np.sqrt((np.arccos(cosines.clip(-1, 1)) ** 2).mean(axis=1).min())))


def _with_normal(pairs: Floats) -> Floats:
    return np.concatenate([pairs, np.cross(pairs[..., :1, :], pairs[..., 1:, :])], axis=-2)


def _best_fit(source: Floats, targets: Floats, points: Floats) -> Floats:
    """Move the points by each orthogonal map that takes the source nearest to a target."""
    left, _, right = np.linalg.svd(source.T @ targets)
    return points @ left @ right
