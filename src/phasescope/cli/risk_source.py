"""The rows that `phasescope risk` reads from a file, a run or a series of snapshots."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from phasescope.arrays import Floats, Ints
from phasescope.errors import InputError
from phasescope.history import History
from phasescope.probe import Labels, Probe
from phasescope.readers import SeveralSnapshots, read_embeddings, read_history, with_facts
from phasescope.readers.matching import check_distinct, check_in_row_order, positions_of
from phasescope.runs import Run, is_run_folder

ENDS = {"first": 0, "last": -1}


@dataclass(frozen=True, eq=False)
class Snapshot:
    name: str
    values: Floats
    probe: Probe
    notes: tuple[str, ...]
    step: float | None = None
    paired: bool = True  # Whether the source's other snapshots hold the same examples.
    documents: Floats | None = None  # If the rows are queries, the positive of each.

    def take(self, rows: Ints, note: str) -> Self:
        ids, labels, groups = self.probe.ids, self.probe.labels, self.probe.groups
        probe = Probe(
            ids=ids and tuple(ids[row] for row in rows),
            labels=labels and Labels.of([labels.names[code] for code in labels.codes[rows]]),
            groups=None if groups is None else groups[rows],
            trained_on=self.probe.trained_on,
        )
        documents = None if self.documents is None else self.documents[rows]
        notes = (*self.notes, note)
        return replace(
            self, values=self.values[rows], probe=probe, documents=documents, notes=notes
        )


def read_rows(
    source: Path, step: str | None, labels: Path | None, documents: Path | None
) -> Snapshot:
    """`step` is a number, "first" or "last". A source with steps gives its last by default."""
    found = _read(source, step, labels)
    if step is not None and found.step is None:
        raise InputError(f"{source} holds one snapshot, so it has no step {step!r}; leave that out")
    if documents is None:
        return found
    positives = _read(documents, None if found.step is None else repr(found.step), None)
    if set(found.probe.ids or ()).isdisjoint(positives.probe.ids or ()) and found.probe.ids:
        positives = replace(positives, probe=Probe())  # The ids name documents, not pairs.
    positives = in_order_of(found, positives)
    notes = (*found.notes, f"Its documents are {positives.name}.", *positives.notes)
    return replace(found, documents=positives.values, notes=notes)


def independent(snapshots: list[Snapshot]) -> list[Snapshot]:
    """Of snapshots with matched rows, one row of each group or id, since those are not i.i.d."""
    count = len(snapshots[0].values)
    rows = np.arange(count)
    for snapshot in snapshots:
        rows = rows[np.sort(np.unique(snapshot.probe.owners(count)[rows], return_index=True)[1])]
    if len(rows) == count:
        return snapshots
    note = f"Rows of one group or id are dependent, so the first of each is used: {len(rows):,}."
    return [snapshot.take(rows, note) for snapshot in snapshots]


def _read(source: Path, step: str | None, labels: Path | None) -> Snapshot:
    if is_run_folder(source):
        return _pick(with_facts(Run(source).history(), labels), source, step)
    if source.is_dir() or source.suffix == ".pbtxt":
        return _pick(read_history(source, labels), source, step)
    try:
        found = read_embeddings(source, labels)
    except SeveralSnapshots:
        return _pick(read_history(source, labels), source, step)
    return Snapshot(str(source), found.values, found.probe, found.notes)


def in_order_of(first: Snapshot, other: Snapshot) -> Snapshot:
    """The other snapshot with its rows matched to the first's: by id if both have ids."""
    if len(first.values) != len(other.values):
        raise InputError(
            f"{first.name} has {len(first.values)} rows and {other.name} has {len(other.values)}; "
            "both must embed the same examples"
        )
    if not (first.paired and other.paired):
        raise InputError(f"the rows of {other.name} are other examples at each step; fix the probe")
    ids, own = first.probe.ids, other.probe.ids
    if ids == own:
        return other
    if ids is None or own is None:
        check_in_row_order(ids or own or (), (first if ids else other).name)
        return other
    check_distinct(ids, first.name)
    return other.take(positions_of(ids, own, other.name), "Its rows are matched by id.")


def _pick(history: History, source: Path, step: str | None) -> Snapshot:
    if not len(history.snapshots):
        raise InputError(f"{source} holds no embeddings; give N×d embeddings or a run folder")
    index = _index(history, source, step or "last")
    at = float(history.steps[index])
    name = f"{source} at {history.unit} {at:.12g}"
    values = history.snapshots[index]
    return Snapshot(name, values, history.probe, history.notes, at, history.paired)


def _index(history: History, source: Path, step: str) -> int:
    if step in ENDS:
        return ENDS[step]
    try:
        wanted = float(step)
    except ValueError:
        raise InputError(f"the step is {step!r}; give a number, 'first' or 'last'") from None
    nearest = int(np.abs(history.steps - wanted).argmin())
    if history.steps[nearest] != wanted:
        raise InputError(
            f"{source} has no snapshot at {history.unit} {step}; "
            f"the nearest is {history.steps[nearest]:.12g}"
        )
    return nearest
