"""Whether views of one thing land together, and different things apart."""

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.geometry.spectrum import centre, perplexity
from phasescope.geometry.sphere import unit_rows

# Added to the scatter within groups, as a share of the mean variance, so that it has an inverse.
RIDGE = 1e-4


def group_means(z: Floats, groups: Ints) -> tuple[Floats, Ints]:
    """The mean of each group that occurs, in order of code, and each row's place among them."""
    _, place, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    ordered = z.take(np.argsort(place, kind="stable"), axis=0)
    sums = np.add.reduceat(ordered, np.cumsum(sizes) - sizes, dtype=np.float64)
    return sums / sizes[:, None], place


def alignment(z: Floats, groups: Ints) -> float:
    """Mean ‖u − v‖² over pairs of unit rows from one group (Wang and Isola 2020)."""
    unit = unit_rows(z)
    means, place = group_means(unit, groups)
    sizes = np.bincount(place)
    # Over a group of n, the squared distances of all pairs add up to n times its scatter.
    total = np.sum(sizes[place] @ (unit - means.take(place, axis=0)) ** 2)
    pairs = sizes @ (sizes - 1) / 2
    return float(total / pairs) if pairs else np.nan


def uniformity(z: Floats) -> float:
    """log mean exp(−2‖u − v‖²) over all pairs of unit rows (Wang and Isola 2020). N×N memory."""
    unit = unit_rows(z)
    weights = np.exp(-2 * np.einsum("nd,nd->n", unit, unit))
    kernel = (4 * unit) @ unit.T
    np.exp(kernel, out=kernel)
    np.fill_diagonal(kernel, 0)
    return float(np.log(weights @ kernel @ weights / (len(z) * (len(z) - 1))))


def lidar(z: Floats, groups: Ints) -> float:
    """LiDAR (Thilak et al. 2024): how many directions tell the groups apart.

    The perplexity of the eigenvalues of W⁻¹B, where B is the covariance of the group means and W
    is the covariance within groups plus a small ridge.
    """
    means, place = group_means(z, groups)
    between, within = centre(means), z - means.take(place, axis=0)
    ridge = RIDGE * np.mean(centre(z) ** 2)
    if ridge == 0:
        return 0.0
    scatter = within.T @ within / len(z) + ridge * np.eye(z.shape[1])
    whitening = np.linalg.inv(np.linalg.cholesky(scatter))
    return perplexity(np.linalg.eigvalsh(whitening @ (between.T @ between) @ whitening.T))
