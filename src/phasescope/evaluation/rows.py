"""One snapshot's rows, read from a file, a run, a series of snapshots or an array."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from phasescope.core.arrays import Floats, Ints, to_matrix
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.core.probe import Probe
from phasescope.core.wording import listing
from phasescope.readers import SeveralSnapshots, is_array_file, open_source, read_embeddings
from phasescope.readers.arrays.formats import open_arrays
from phasescope.readers.snapshots.stacks import retrieval_keys
from phasescope.recording import Run

ENDS = {"first": 0, "last": -1}


@dataclass(frozen=True, eq=False)
class Rows:
    """Embedded rows, and what is known of them.

    Attributes:
        name: What to call them.
        values: N×d embeddings.
        probe: Facts about the rows.
        notes: Sentences on how the source was understood.
        step: When they were embedded, if the source has steps.
        same_at_every_step: Whether the source's other snapshots hold the same examples.
        documents: If the rows are queries, the embedding of each one's document.
        document_ids: A number for each of those, which no negative of its query shares.
    """

    name: str
    values: Floats
    probe: Probe
    notes: tuple[str, ...] = ()
    step: float | None = None
    same_at_every_step: bool = True
    documents: Floats | None = None
    document_ids: Ints | None = None

    def take(self, rows: Ints, note: str) -> Self:
        ids, labels, groups = self.probe.ids, self.probe.labels, self.probe.groups
        probe = Probe(
            ids=ids and tuple(ids[row] for row in rows),
            labels=labels and labels.take(rows),
            groups=None if groups is None else groups[rows],
            trained_on=self.probe.trained_on,
        )
        return replace(
            self,
            values=self.values[rows],
            probe=probe,
            notes=(*self.notes, note),
            documents=None if self.documents is None else self.documents[rows],
            document_ids=None if self.document_ids is None else self.document_ids[rows],
        )


def read_rows(
    source: Any, step: float | str | None, labels: Any = None, layer: str | None = None
) -> Rows:
    """`step` is a number, "first" or "last". A source with steps gives its last by default."""
    if isinstance(source, str | os.PathLike):
        source = Path(source).expanduser()
    name = _name(source)
    if (single := _single_snapshot(source, name, labels, layer)) is not None:
        return single
    first, *others = open_source(source, labels, layer=layer).values()
    if any(other.name != first.name for other in others):
        raise InputError(f"{name} holds several runs; give the embeddings of one")
    if others:
        layers = listing([repr(other.layer) for other in others])
        note = f"This is the layer {first.layer!r}; --layer chooses {layers} instead."
        first = replace(first, notes=(*first.notes, note))
    return _pick(first, f"{name}, {first.layer}," if first.layer else name, step)


def _name(source: Any) -> str:
    if isinstance(source, Path | Run):
        return str(source if isinstance(source, Path) else source.path)
    return source.name if isinstance(source, History) else "the embeddings"


def _single_snapshot(source: Any, name: str, labels: Any, layer: str | None) -> Rows | None:
    """The rows of a source that has no axis of time; None for any other."""
    if not isinstance(source, Path):
        if getattr(source, "ndim", None) != 2:
            return None
        return _without_steps([source], name, labels, layer)
    if source.is_dir() or source.suffix == ".pbtxt":
        return None
    if source.is_file() and is_array_file(source):
        arrays = open_arrays(source)
        wanted = (layer,) if layer in arrays else retrieval_keys(arrays)
        if wanted and len(arrays[wanted[0]].shape) == 2:
            facts = {key: one.read() for key, one in arrays.items() if len(one.shape) == 1}
            facts |= {key: arrays[key].read() for key in arrays.keys() & {"relevant"}}
            stacks = {key: arrays[key].read()[None] for key in wanted}
            return _without_steps(facts | stacks, name, labels, layer)
    if layer is not None:
        return None
    try:
        found = read_embeddings(source, labels)
    except SeveralSnapshots:
        return None
    return Rows(name, found.values, found.probe, found.notes)


def _without_steps(stack: Any, name: str, labels: Any, layer: str | None) -> Rows:
    (history,) = open_source(stack, labels, layer=layer).values()
    values = to_matrix(history.snapshots[0], f"the rows of {name}")
    return Rows(name, values, history.probe)


def _pick(history: History, name: str, step: float | str | None) -> Rows:
    if not len(history.snapshots):
        raise InputError(f"{name} holds no embeddings; give N×d embeddings or a run folder")
    index = _index(history, name, "last" if step is None else step)
    at = float(history.steps[index])
    name = f"{name} at {history.unit} {at:.12g}"
    if not np.isfinite(values := history.snapshots[index]).all():
        raise InputError(
            f"the embeddings of {name} are not finite; choose an earlier snapshot with --step"
        )
    return Rows(name, values, history.probe, history.notes, at, history.paired)


def _index(history: History, name: str, step: float | str) -> int:
    if isinstance(step, str) and step in ENDS:
        return ENDS[step]
    try:
        wanted = float(step)
    except ValueError:
        raise InputError(f"the step is {step!r}; give a number, 'first' or 'last'") from None
    nearest = int(np.abs(history.steps - wanted).argmin())
    if history.steps[nearest] != wanted:
        raise InputError(
            f"{name} has no snapshot at {history.unit} {step}; "
            f"the nearest is {history.steps[nearest]:.12g}"
        )
    return nearest
