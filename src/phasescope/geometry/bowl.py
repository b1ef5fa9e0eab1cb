"""Which shape an embedding of Kepler orbits has: the disk, the bowl, or a variant of the bowl."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.geometry.regression import quadratic_r2

# Each threshold lies well away from the values of the two ideal shapes that it tells apart.
READABLE = 0.5  # A disk hides L (R² near 0), and any bowl shows it (near 1).
FLAT = 0.1  # A plane has no depth, and a hemispherical shell 0.5.
CROSSED = 0.5  # A circle encloses all of its hull, and the lobes of a figure-eight cancel.
THIN = 0.03  # A shell on which H has no effect has no thickness.

HARMONICS = 3
# Rounder orbits than this have hardly any orientation, so they do not trace the rim.
RIM_MOMENTUM = 0.7


class Shape(StrEnum):
    """The forms that the paper names."""

    DISK = "disk"
    BOWL = "bowl"
    FIGURE_EIGHT = "figure-eight"
    FLAT = "flat bowl"
    THIN = "thin bowl"


@dataclass(frozen=True)
class BowlMeasures:
    """Four numbers that no rotation, reflection, shift or scaling of the embedding changes.

    Attributes:
        momentum_r2: R² of L from a polynomial of degree 2, which also reads it off a flat bowl.
        depth: The cloud's smallest standard deviation over its largest.
        enclosed: The net area within the loop that φ₀ traces, over the area of its convex hull.
        thickness: The spread that H alone causes, over the spread of the cloud.
    """

    momentum_r2: float
    depth: float
    enclosed: float
    thickness: float

    @property
    def shape(self) -> Shape:
        """The name for these measures."""
        if self.momentum_r2 < READABLE:
            return Shape.DISK
        if self.depth < FLAT:
            return Shape.FLAT
        if self.enclosed < CROSSED:
            return Shape.FIGURE_EIGHT
        return Shape.THIN if self.thickness < THIN else Shape.BOWL


def measure_bowl(z: Floats, energy: Floats, momentum: Floats, orientation: Floats) -> BowlMeasures:
    """Measure N×3 embeddings of orbits with the given H, L and φ₀. N should be 500 or more."""
    z = z - z.mean(axis=0, dtype=np.float64)
    spreads = np.linalg.svd(z, compute_uv=False)
    if spreads[0] == 0:
        return BowlMeasures(0.0, 0.0, 0.0, 0.0)
    return BowlMeasures(
        momentum_r2=quadratic_r2(z, momentum),
        depth=float(spreads[-1] / spreads[0]),
        enclosed=_enclosed(z, momentum, orientation),
        thickness=_thickness(z, energy, momentum, orientation),
    )


def _waves(angles: Floats) -> Floats:
    """A constant, and the sines and cosines of the first harmonics, as columns."""
    multiples = np.outer(angles, np.arange(1, HARMONICS + 1))
    return np.column_stack([np.ones(len(angles)), np.sin(multiples), np.cos(multiples)])


def _enclosed(z: Floats, momentum: Floats, orientation: Floats) -> float:
    from scipy.spatial import ConvexHull

    rim = momentum < RIM_MOMENTUM
    fit = np.linalg.lstsq(np.column_stack([momentum, _waves(orientation)])[rim], z[rim])[0]
    loop = _waves(np.linspace(0, 2 * np.pi, 100, endpoint=False)) @ fit[1:]
    outline = loop @ np.linalg.svd(fit[:1])[2][1:].T  # as seen along the direction of L
    (x, y), (next_x, next_y) = outline.T, np.roll(outline, -1, axis=0).T
    area = abs(x @ next_y - y @ next_x) / 2
    return float(area / ConvexHull(outline, qhull_options="QJ").volume)


def _thickness(z: Floats, energy: Floats, momentum: Floats, orientation: Floats) -> float:
    def residual_variance(basis: Floats) -> float:
        residuals = z - basis @ np.linalg.lstsq(basis, z)[0]
        return float(np.sum(residuals**2) / (len(z) - basis.shape[1]))

    waves = _waves(orientation)
    shell = np.hstack([waves * momentum[:, None] ** power for power in range(3)])
    solid = np.hstack([shell, waves * energy[:, None]])
    gain = max(0.0, residual_variance(shell) - residual_variance(solid))
    return float(np.sqrt(gain / z.var(axis=0).sum()))
