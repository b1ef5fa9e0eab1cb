"""The true neighbours of the drawn examples at a few steps, from all of their dimensions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.core.history import History
from phasescope.geometry.neighbours import nearest_rows
from phasescope.report.frames import Frames

NEIGHBOURS = 10
FEWEST_GRAPHS, MOST_GRAPHS = 4, 16
# The multiplications that all graphs together may take, which is about a tenth of a second.
_WORK = 5e9
# Picking a row's nearest from its distances costs as much as this many more dimensions.
_PICKING = 200


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """Each drawn example's nearest drawn examples, nearest first.

    In a retrieval probe, a query's neighbours are documents and a document's are queries.

    Attributes:
        snapshots: The indices of G snapshots.
        graphs: G×n×k positions among the n examples.
        by_cosine: Whether nearness is the cosine, as for any cloud of over three dimensions.
    """

    snapshots: Ints
    graphs: Ints
    by_cosine: bool

    @classmethod
    def of(cls, history: History, frames: Frames, telling: list[int], share: float) -> Self | None:
        """Search the first of the `telling` snapshots, and others spread evenly between them.

        `share` is this run's part of the page's budget. None where there is nothing to search.
        """
        rows, retrieval = frames.rows[: frames.examples], history.probe.retrieval
        sides = None if retrieval is None else (rows >= retrieval.queries).astype(int)
        candidates = len(rows) - 1 if sides is None else np.bincount(sides, minlength=2).min()
        if not history.paired or candidates < 1:
            return None
        affordable = share * _WORK / (len(rows) ** 2 * (frames.width + _PICKING))
        count = int(np.clip(affordable, FEWEST_GRAPHS, MOST_GRAPHS))
        chosen = _spread(frames.snapshots, telling, count)
        by_cosine, k = frames.width > 3 or retrieval is not None, min(NEIGHBOURS, int(candidates))
        clouds = (history.snapshots[index][rows] for index in chosen.tolist())
        everyone = np.arange(len(rows))
        graphs = [nearest_rows(_prepared(z, by_cosine), everyone, k, sides) for z in clouds]
        return cls(chosen, np.array(graphs), by_cosine)


def _spread(drawn: Ints, telling: list[int], count: int) -> Ints:
    """`count` of the drawn snapshots: the telling ones, then each time the farthest from those."""
    chosen = [index for index in telling if index in drawn][:count] or [int(drawn[-1])]
    while len(chosen) < min(count, len(drawn)):
        chosen.append(int(drawn[np.abs(drawn[:, None] - chosen).min(axis=1).argmax()]))
    return np.unique(chosen)


def _prepared(z: Floats, by_cosine: bool) -> Floats:
    """The points, or their directions, centred and of ordinary size."""
    z = z / (max(z.max(), -z.min()) or 1)
    if by_cosine:
        lengths = np.sqrt(np.einsum("nd,nd->n", z, z))
        z /= np.where(lengths > 0, lengths, 1)[:, None]
    z -= z.mean(axis=0)
    z /= max(z.max(), -z.min()) or 1
    return z
