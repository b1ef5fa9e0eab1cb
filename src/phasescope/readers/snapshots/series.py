"""Join snapshots that were saved one by one: check their shapes and match their rows."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.core import limits
from phasescope.core.arrays import Floats, Ints
from phasescope.core.errors import InputError
from phasescope.core.history import Curve, History, LazySnapshots
from phasescope.core.probe import Labels, Probe
from phasescope.readers.files import itemize
from phasescope.readers.probes.from_arrays import with_latents
from phasescope.readers.probes.matching import check_distinct, row_numbers
from phasescope.readers.snapshots.embeddings import Embeddings

# Labels that agree this little more than chance would belong to another batch each time.
_SAME_ROWS_AGREEMENT = 0.25
# A snapshot with a smaller share of the rows was cut off, and must not shrink all the others.
_KEPT_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class SavedSnapshot:
    """All that is known of one snapshot but its values, which `load` fetches."""

    what: str
    step: float
    shape: tuple[int, ...]
    load: Callable[[], Floats]
    probe: Probe
    columns: tuple[str, ...] = ()
    scalars: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(
        cls, found: Embeddings, what: str, step: float, load: Callable[[], Floats]
    ) -> "SavedSnapshot":
        return cls(what, step, found.values.shape, load, found.probe, found.columns, found.scalars)


def join(snapshots: Sequence[SavedSnapshot], name: str, unit: str, notes: Sequence[str]) -> History:
    """Put the snapshots in time order, and their rows in the first one's order."""
    limits.check_snapshots(len(snapshots), repr(name))
    snapshots = sorted(snapshots, key=lambda snapshot: snapshot.step)
    for before, after in pairwise(snapshots):
        _check_neighbours(before, after)
    rows, paired, how = _match_rows(snapshots)
    probe, dropped = _lasting_facts(snapshots, rows) if paired else (Probe(), [])

    def load(index: int) -> Floats:
        values, own = snapshots[index].load()[rows[index]], snapshots[index].columns
        if own and (first := snapshots[0].columns) and own != first:
            return values[:, [own.index(column) for column in first]]
        return values

    return History(
        name=name,
        unit=unit,
        steps=np.array([snapshot.step for snapshot in snapshots], dtype=np.float64),
        snapshots=LazySnapshots(len(snapshots), load),
        probe=probe,
        scalars=_curves(snapshots),
        paired=paired,
        notes=(*notes, how, *dropped),
    )


def _check_neighbours(before: SavedSnapshot, after: SavedSnapshot) -> None:
    if before.step == after.step:
        raise InputError(
            f"{before.what} and {after.what} are both step {after.step:.12g}; keep one of them"
        )
    with_ids = before.probe.ids is not None and after.probe.ids is not None
    if before.shape[1] != after.shape[1] or (before.shape != after.shape and not with_ids):
        raise InputError(
            f"{after.what} has the shape {after.shape}, but {before.what} has {before.shape}; "
            "embed the same examples at the same width every time"
        )
    if before.columns and after.columns and set(before.columns) != set(after.columns):
        raise InputError(
            f"{after.what} has the coordinates {itemize(after.columns)}, but {before.what} has "
            f"{itemize(before.columns)}; give them the same columns"
        )


def _match_rows(snapshots: Sequence[SavedSnapshot]) -> tuple[list[Ints], bool, str]:
    """Which rows of each snapshot to use, whether they are the same examples, and why."""
    fewest = min(snapshot.shape[0] for snapshot in snapshots)
    in_order: list[Ints] = [np.arange(fewest)] * len(snapshots)
    ids = [snapshot.probe.ids for snapshot in snapshots if snapshot.probe.ids is not None]
    if len(ids) < len(snapshots):
        if _labels_are_reshuffled(snapshots):
            return in_order, False, "Each snapshot has other labels, so it holds other examples."
        return in_order, True, "Rows are matched by their order."
    first_rows = [_first_rows(own, s.what) for own, s in zip(ids, snapshots, strict=True)]
    _check_none_is_short(snapshots)
    common = set(ids[0]).intersection(*ids)
    if len(common) < max(2, fewest / 2):
        shared = f"Only {len(common)} ids are in every snapshot, so each holds other examples"
        return in_order, False, f"{shared}; the first {fewest} rows of each are used."
    wanted = [name for name in first_rows[0] if name in common]
    rows: list[Ints] = [np.array([own[name] for name in wanted]) for own in first_rows]
    left_out = len(set().union(*ids)) - len(common)
    but = f"; {left_out} that some snapshots lack are left out" if left_out else ""
    if any(len(distinct) < len(own) for distinct, own in zip(first_rows, ids, strict=True)):
        but += "; of an id that is repeated, the first row counts"
    return rows, True, f"Rows are matched by id{but}."


def _first_rows(ids: Sequence[str], what: str) -> dict[str, int]:
    """A distributed sampler pads its last batch with repeats. Ids that all repeat are refused."""
    rows: dict[str, int] = {}
    for row, name in enumerate(ids):
        rows.setdefault(name, row)
    if len(rows) <= _KEPT_SHARE * len(ids):
        check_distinct(ids, what)
    return rows


def _check_none_is_short(snapshots: Sequence[SavedSnapshot]) -> None:
    """Ids let a few rows go missing, unless they merely count the rows and so cannot say which."""
    shortest = min(snapshots, key=lambda snapshot: snapshot.shape[0])
    rows, usual = shortest.shape[0], max(snapshot.shape[0] for snapshot in snapshots)
    merely_count = shortest.probe.ids == tuple(row_numbers(rows))
    if rows < usual and (merely_count or rows < _KEPT_SHARE * usual):
        raise InputError(
            f"{shortest.what} has {rows} rows where others have {usual}; "
            "embed the same examples every time, or remove that snapshot"
        )


def _labels_are_reshuffled(snapshots: Sequence[SavedSnapshot]) -> bool:
    labels = [_label_names(s.probe.labels) for s in snapshots if s.probe.labels is not None]
    if len(labels) < 2:
        return False
    agreement = np.mean([np.mean(before == after) for before, after in pairwise(labels)])
    chance = np.sum((np.unique(labels[0], return_counts=True)[1] / len(labels[0])) ** 2)
    return bool(agreement < chance + _SAME_ROWS_AGREEMENT * (1 - chance))


def _label_names(labels: Labels) -> NDArray[Any]:
    return np.array(labels.names, dtype=object)[labels.codes]


def _lasting_facts(snapshots: Sequence[SavedSnapshot], rows: list[Ints]) -> tuple[Probe, list[str]]:
    """Keep what every snapshot that speaks of a row says of it alike."""
    facts: dict[tuple[str, str], NDArray[Any]] = {}
    changes: dict[tuple[str, str], str] = {}
    for snapshot, kept in zip(snapshots, rows, strict=True):
        probe = snapshot.probe
        stated: dict[tuple[str, str], NDArray[Any]] = {
            ("latents", name): values[kept] for name, values in probe.latents.items()
        }
        if probe.labels is not None:
            stated["labels", ""] = _label_names(probe.labels)[kept]
        if probe.groups is not None:  # Name each group by its first row: codes are per file.
            _, first, codes = np.unique(probe.groups[kept], return_index=True, return_inverse=True)
            stated["groups", ""] = first[codes]
        for key, values in stated.items():
            if key not in changes and (differ := facts.setdefault(key, values) != values).any():
                subject = f"values of {key[1]!r}" if key[1] else key[0]
                changes[key] = (
                    f"The {subject} are not used: they change over time, first in row "
                    f"{kept[differ.argmax()]} (counting from 0) at step {snapshot.step:.12g}."
                )
    facts = {key: values for key, values in facts.items() if key not in changes}
    ids = snapshots[0].probe.ids
    probe = Probe.of(
        ids=None if ids is None else np.array(ids, dtype=object)[rows[0]],
        labels=facts.get(("labels", "")),
        groups=facts.get(("groups", "")),
    )
    latents = {name: values for (role, name), values in facts.items() if role == "latents"}
    return with_latents(probe, latents), list(changes.values())


def _curves(snapshots: Sequence[SavedSnapshot]) -> dict[str, Curve]:
    readings: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    for snapshot in snapshots:
        for name, value in snapshot.scalars.items():
            readings[name].append((snapshot.step, value))
    curves = {name: Curve(*np.array(points).T.copy()) for name, points in readings.items()}
    return {name: curve for name, curve in curves.items() if np.isfinite(curve.values).any()}
