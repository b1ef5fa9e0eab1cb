"""Gaps and loops in a cloud, by persistent homology. Needs the 'topology' extra."""

from typing import NamedTuple

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.errors import import_extra
from phasescope.geometry.procrustes import unit_cloud


class Persistence(NamedTuple):
    """The longest finite bars of the Vietoris–Rips barcode, in radii of the cloud."""

    gap: float
    loop: float


def persistence(z: Floats) -> Persistence:
    """The widest gap between clusters (H0) and the longest-lived loop (H1) of N×d points.

    The cost grows as N³, so pass a few hundred rows.
    """
    from scipy.spatial.distance import pdist, squareform

    ripser = import_extra("ripser", extra="topology").ripser
    distances = squareform(pdist(unit_cloud(z))) * len(z) ** 0.5
    diagrams = ripser(distances, distance_matrix=True, maxdim=1)["dgms"]
    lives = [deaths - births for births, deaths in (diagram.T for diagram in diagrams)]
    return Persistence(*(float(life[np.isfinite(life)].max(initial=0)) for life in lives))
