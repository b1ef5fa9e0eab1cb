"""A transition in a part of the probe: a class, a cluster or a set of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from phasescope.analysis.events.detected import Detected, between
from phasescope.analysis.events.event import Event
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.metrics import CLOUD, cloud_rows
from phasescope.core.arrays import Floats, Ints
from phasescope.core.probe import Labels
from phasescope.core.wording import listing, named, time
from phasescope.geometry.procrustes import unit_cloud
from phasescope.transitions import MIN_READINGS, LocalTransition, Transition, detect_local

# Two classes have parted or merged when their separation has changed by this factor.
_FACTOR = 2.0
# Centres this many spreads apart are separate for every purpose.
_APART = 3.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Local(Detected):
    """A sudden, lasting change of some rows while the rest of the cloud held.

    Attributes:
        rows: The rows of the probe that changed, those that moved furthest first.
        what: Who did what, as in "classes 3 and 8 parted".
    """

    kind = "local"

    rows: tuple[int, ...]
    what: str

    @classmethod
    def find(cls, seen: Measurements) -> list[Event]:
        history, meter = seen.history, seen
        if len(history.steps) < MIN_READINGS or not history.paired:
            return []
        rows = meter.sample.rows[cloud_rows(meter.sample)]
        steps, clouds = history.steps[meter.grid(CLOUD)], meter.column(CLOUD, "points")
        labels = history.probe.labels if meter.sample.codes is not None else None
        found = detect_local(
            steps,
            clouds,
            None if labels is None else labels.codes[rows],
            history.rate_changes,
            epoch_ends=history.epoch_ends,
            whole=seen.detection.transitions,
        )
        events: list[Event] = []
        for place, local in enumerate(found):
            transition = local.transition
            members = _members(seen, transition, rows, rows[local.rows])
            what = f"{len(members):,} of the {len(meter.sample.rows):,} examples moved"
            if labels is not None and local.parts:
                beside = clouds[np.searchsorted(steps, [transition.start, transition.end])]
                what = _what_classes_did(local, beside, Labels(labels.codes[rows], labels.names))
            opening = between(transition.start, transition.end, history.unit)
            events.append(
                cls(
                    **cls.fields_of(
                        transition, seen, f"{opening}, {what}, much faster than the rest."
                    ),
                    mention=f"a local transition at {history.unit} {time(transition.at)}",
                    rows=tuple(members.tolist()),
                    what=what,
                    weight=-place,
                )
            )
        return events

    @property
    def aside(self) -> str:
        return f"Meanwhile, {self.what}."

    def is_part_of(self, host: Event) -> bool:
        """Parts may trail a wider change. The detector has grouped one layer's parts already."""
        if host.kind == self.kind and host.layer == self.layer:
            return False
        return super().is_part_of(host) or self.start == host.end

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"rows": list(self.rows)}


def _members(seen: Measurements, transition: Transition, searched: Ints, moved: Ints) -> Ints:
    """The searched rows that moved, and each other row whose nearest searched one is among them."""
    history, rows = seen.history, seen.sample.rows
    if len(searched) == len(rows):
        return moved
    edges = np.searchsorted(history.steps, [transition.start, transition.end]).tolist()
    both = np.hstack([unit_cloud(history.snapshots[i][rows]) for i in edges]).astype(np.float32)
    is_searched = np.isin(rows, searched)
    known = both[is_searched]
    nearest = (both[~is_searched] @ known.T - np.sum(known**2, axis=1) / 2).argmax(axis=1)
    return np.r_[moved, rows[~is_searched][np.isin(searched[nearest], moved)]]


def _what_classes_did(local: LocalTransition, beside: Floats, labels: Labels) -> str:
    """Name the class that the clearest part left or joined, if there is one."""
    first = local.parts[0]
    before, after = (np.minimum(_separations(z, labels.codes, first), _APART) for z in beside)
    growth = np.log((after + 1e-9) / (before + 1e-9))
    other = int(np.abs(growth).argmax())
    if abs(growth[other]) < np.log(_FACTOR):
        names = [named(labels.names[code]) for code in local.parts]
        return f"{'classes' if names[1:] else 'class'} {listing(names, 3)} changed"
    pair = " and ".join(named(labels.names[code]) for code in sorted((first, other)))
    return f"classes {pair} {'parted' if growth[other] > 0 else 'merged'}"


def _separations(z: Floats, codes: Ints, code: int) -> Floats:
    """How far each class's centre lies from that of `code`, in the spreads of the two classes."""
    sizes = np.maximum(np.bincount(codes), 1)
    means = np.zeros((len(sizes), z.shape[1]))
    np.add.at(means, codes, z / sizes[codes, None])
    variances = np.bincount(codes, np.sum((z - means[codes]) ** 2, axis=1)) / sizes
    spreads = np.sqrt((variances + variances[code]) / 2) + 1e-9
    gaps = np.linalg.norm(means - means[code], axis=1) / spreads
    return np.where(np.bincount(codes) > 0, gaps, _APART)
