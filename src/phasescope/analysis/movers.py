"""The examples and classes that moved most between two snapshots."""

from typing import NamedTuple

import numpy as np

from phasescope.analysis.sample import MOST_COMPONENTS, example_rows
from phasescope.core.arrays import Floats, Ints
from phasescope.core.history import History
from phasescope.core.probe import Probe
from phasescope.geometry import displacements
from phasescope.geometry.procrustes import unit_cloud
from phasescope.geometry.spectrum import leading_components

LISTED = 5
# Even rows that stand still jitter, so a mover must lie this far from the stillest to the farthest.
SHARE_OF_FARTHEST = 0.4
_REFITS = 3


class Mover(NamedTuple):
    """An example or a class, and how far it moved, in radii of the cloud."""

    name: str
    distance: float


def distances_moved(history: History, pair: tuple[int, int]) -> Floats:
    """How far each row moved between two snapshots, apart from shift, scale and rotation."""
    first, second = (history.snapshots[index] for index in pair)
    if first.shape[1] > MOST_COMPONENTS:
        first, second = _narrowed(first), _narrowed(second)
    return displacements(first, second, refits=_REFITS)


def farthest_rows(probe: Probe, distances: Floats) -> Ints:
    """The rows that `farthest_points` names."""
    rows = example_rows(probe, len(distances))
    return rows[_farthest(distances[rows])]


def farthest_points(probe: Probe, distances: Floats) -> list[Mover]:
    """The examples that moved most, the farthest first."""
    rows = farthest_rows(probe, distances).tolist()
    return [Mover(row_name(probe, row), float(distances[row])) for row in rows]


def farthest_classes(probe: Probe, distances: Floats) -> list[Mover]:
    """The classes whose examples moved most on average, the farthest first."""
    if probe.labels is None:
        return []
    rows = example_rows(probe, len(distances))
    labels = probe.labels.take(rows)
    means = np.bincount(labels.codes, distances[rows]) / np.bincount(labels.codes)
    return [Mover(labels.names[code], float(means[code])) for code in _farthest(means)]


def row_name(probe: Probe, row: int) -> str:
    """An example's id or number, with its class."""
    name = f"row {row}" if probe.ids is None else probe.ids[row]
    if probe.labels is None:
        return name
    return f"{name} (class {probe.labels.names[probe.labels.codes[row]]})"


def _farthest(distances: Floats) -> Ints:
    order = np.argsort(-distances)[:LISTED]
    beyond = distances[order] - distances.min()
    return order[beyond >= SHARE_OF_FARTHEST * beyond[0]]


def _narrowed(z: Floats) -> Floats:
    scores = leading_components(unit_cloud(z).astype(np.float32), MOST_COMPONENTS).scores
    return scores if scores.size else np.zeros((len(z), 1))
