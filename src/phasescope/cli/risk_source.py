"""The one snapshot that `phasescope risk` reads from a file, a run or a series of snapshots."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from phasescope.arrays import Floats
from phasescope.errors import InputError
from phasescope.history import History
from phasescope.probe import Labels, Probe
from phasescope.readers import SeveralSnapshots, read_embeddings, read_history, with_facts
from phasescope.readers.matching import positions_of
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


def read_snapshot(source: Path, step: str | None, labels: Path | None = None) -> Snapshot:
    """`step` is a number, "first" or "last". A source with steps gives its last by default."""
    if is_run_folder(source):
        return _pick(with_facts(Run(source).history(), labels), source, step)
    if source.is_dir() or source.suffix == ".pbtxt":
        return _pick(read_history(source, labels), source, step)
    try:
        found = read_embeddings(source, labels)
    except SeveralSnapshots:
        return _pick(read_history(source, labels), source, step)
    if step is not None:
        raise InputError(f"{source} holds one snapshot, so it has no step {step!r}; leave that out")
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
    ids, own, labels = first.probe.ids, other.probe.ids, other.probe.labels
    if ids is None or own is None or ids == own:
        return other
    order = positions_of(ids, own, other.name)
    probe = Probe(ids=ids, labels=labels and Labels(labels.codes[order], labels.names))
    notes = (*other.notes, "Its rows are matched to the first source's by id.")
    return replace(other, values=other.values[order], probe=probe, notes=notes)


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
