"""How alike several encoders are on the same rows, whatever their widths."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from phasescope import geometry
from phasescope.core.arrays import Floats
from phasescope.core.wording import figure
from phasescope.risk.sample import unit_rows

MOST_ROWS = 2_000
MOST_QUERIES = 500
NEIGHBOURS = 10


class Likeness(NamedTuple):
    """Two encoders' linear CKA, and the share of 10 nearest neighbours by cosine that they share.

    Each is None where it is not defined, as for a collapsed encoder.
    """

    first: str
    second: str
    cka: float | None
    neighbour_overlap: float | None

    def to_json(self) -> dict[str, Any]:
        return self._asdict()

    def words(self) -> str:
        pair = f"At their ends, {self.first} and {self.second}"
        if self.cka is None:
            return f"{pair} cannot be compared, since one has collapsed or is not finite."
        if self.neighbour_overlap is None:
            return f"{pair} have a CKA of {figure(self.cka)}."
        shared = f"{self.neighbour_overlap:.0%} of their nearest neighbours"
        return f"{pair} have a CKA of {figure(self.cka)}, and share {shared}."


def likenesses(snapshots: Mapping[str, Floats]) -> list[Likeness]:
    """Compare every pair of named snapshots, whose row i is the same example."""
    count = min(map(len, snapshots.values()), default=0)
    rows = np.random.default_rng(0).permutation(count)[:MOST_ROWS]
    queries, k = np.arange(min(count, MOST_QUERIES)), min(NEIGHBOURS, (count - 1) // 2)
    clouds = {name: z[rows].astype(np.float64) for name, z in snapshots.items()}
    clouds = {name: z for name, z in clouds.items() if np.isfinite(z).all() and (z != z[0]).any()}
    near = {
        name: geometry.nearest(unit_rows(z), queries, k).rows for name, z in clouds.items() if k
    }

    def compare(first: str, second: str) -> Likeness:
        if first not in clouds or second not in clouds:
            return Likeness(first, second, None, None)
        cka = geometry.cka(*(clouds[name] / np.abs(clouds[name]).max() for name in (first, second)))
        overlap = geometry.neighbour_overlap(near[first], near[second]) if k else None
        return Likeness(first, second, min(cka, 1.0) if np.isfinite(cka) else None, overlap)

    return [compare(*pair) for pair in combinations(snapshots, 2)]
