"""One snapshot of any source, as a history of its own, and which rows of two are the same."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from phasescope.analysis.scoring.retrieval import document_copies
from phasescope.core.arrays import Ints, to_matrix
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.core.probe import Labels, Probe, Retrieval
from phasescope.core.wording import listing
from phasescope.readers import SeveralSnapshots, is_array_file, open_source, read_embeddings
from phasescope.readers.arrays.formats import open_arrays
from phasescope.readers.probes.matching import check_distinct, check_in_row_order, positions_of
from phasescope.readers.snapshots.stacks import retrieval_keys
from phasescope.recording import Run

ENDS = {"first": 0, "last": -1}


def read_snapshot(
    source: Any, step: float | str | None, labels: Any = None, layer: str | None = None
) -> History:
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


def _single_snapshot(source: Any, name: str, labels: Any, layer: str | None) -> History | None:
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
    return History(name, snapshots=[found.values], probe=found.probe, notes=found.notes)


def _without_steps(stack: Any, name: str, labels: Any, layer: str | None) -> History:
    (history,) = open_source(stack, labels, layer=layer).values()
    values = to_matrix(history.snapshots[0], f"the rows of {name}")
    return History(name, snapshots=[values], probe=history.probe)


def _pick(history: History, name: str, step: float | str | None) -> History:
    if not len(history.snapshots):
        raise InputError(f"{name} holds no embeddings; give N×d embeddings or a run folder")
    index = _index(history, name, "last" if step is None else step)
    at = float(history.steps[index])
    name = f"{name} at {history.unit} {at:.12g}"
    if not np.isfinite(values := history.snapshots[index]).all():
        raise InputError(
            f"the embeddings of {name} are not finite; choose an earlier snapshot with --step"
        )
    return replace(history, name=name, steps=np.array([at]), snapshots=[values])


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


def step_of(snapshot: History) -> float | None:
    return float(snapshot.steps[0]) if len(snapshot.steps) else None


def take(snapshot: History, rows: Ints, *notes: str) -> History:
    values, probe = snapshot.snapshots[0][rows], snapshot.probe.take(rows)
    return replace(snapshot, snapshots=[values], probe=probe, notes=(*snapshot.notes, *notes))


def in_order_of(first: History, other: History, *beside: History) -> list[History]:
    """`other`, and any snapshots whose rows go with its own, matched by id if both have ids."""
    count, own_count = len(first.snapshots[0]), len(other.snapshots[0])
    if count != own_count:
        raise InputError(
            f"{first.name} has {count} rows and {other.name} has {own_count}; "
            "both must embed the same examples"
        )
    if not (first.paired and other.paired):
        raise InputError(f"the rows of {other.name} are other examples at each step; fix the probe")
    ids, own = first.probe.ids, other.probe.ids
    if ids and own and ids != own:
        check_distinct(ids, first.name)
        rows = positions_of(ids, own, other.name)
        return [take(other, rows, "Its rows are matched by id."), *(take(b, rows) for b in beside)]
    if ids != own:
        check_in_row_order(ids or own or (), (first if ids else other).name)
    return [other, *beside]


def with_documents(queries: History, documents: History) -> list[History]:
    """The queries, and for each the document that has its id or else its row.

    Documents that are known to be copies of each other share a label.
    """
    ids, copies = documents.probe.ids, None
    if ids and set(queries.probe.ids or ids).isdisjoint(ids):  # They name documents, not pairs.
        copies = Labels.of(ids) if len(set(ids)) < len(ids) else None
        documents = replace(documents, probe=Probe())
    (documents,) = in_order_of(queries, documents)
    notes = (*queries.notes, f"Its documents are {documents.name}.", *documents.notes)
    return [replace(queries, notes=notes), replace(documents, probe=Probe(labels=copies))]


def as_pairs(snapshot: History, task: Retrieval) -> list[History]:
    """Each judged query of a retrieval probe, and its most relevant document.

    Documents share a label, and are so not each other's negatives, if a chain of relevant
    documents links their queries. A document that is a query itself is such a link too.
    """
    from scipy.sparse import coo_array, csgraph  # Slow to load, and seldom needed.

    asking = task.relevant[:, 0]
    copies = document_copies(snapshot.probe, task, snapshot.snapshots[0])
    answers = copies[task.relevant[:, 1]]
    order = np.lexsort((-task.grades, asking))
    chosen = order[np.unique(asking[order], return_index=True)[1]]
    nodes = task.queries + task.documents
    starts, ends = np.concatenate([task.relevant, task.itself]).T
    edges = coo_array((np.ones(len(starts)), (starts, task.queries + copies[ends])), (nodes, nodes))
    linked = csgraph.connected_components(edges, directed=False)[1][asking[chosen]]
    notes = []
    if len(chosen) < len(asking):
        notes.append("The risk takes each query's most relevant document as its positive.")
    if np.bincount(linked).max() > len(linked) / 2 and len(chosen) < len(starts):
        linked = answers[chosen]
        notes.append("Its other relevant documents may be negatives, which overstates the risk.")
    if len(np.unique(answers[chosen])) < task.documents:
        notes.append("Only the positives of other queries are negatives in the risk.")
    snapshot = replace(snapshot, probe=replace(snapshot.probe, groups=None))
    documents = take(snapshot, task.queries + task.relevant[chosen, 1])
    documents = replace(documents, probe=Probe(labels=Labels.of(linked)))
    return [take(snapshot, asking[chosen], *notes), documents]
