"""A stack of snapshots, with the steps, labels and curves that lie beside it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.core.history import Curve, History
from phasescope.readers import names
from phasescope.readers.arrays.stored import StoredArray
from phasescope.readers.files import listing
from phasescope.readers.probes.from_arrays import PROBE_ARRAYS, probe_of_arrays, retrieval_of_arrays
from phasescope.readers.snapshots.stack import check_is_stack, history_of_stack

Arrays = Mapping[str, StoredArray]


def retrieval_keys(arrays: Arrays) -> tuple[str, ...]:
    """The names of the queries and the documents, if there are both."""
    queries, documents = names.find(arrays, names.QUERIES), names.find(arrays, names.DOCUMENTS)
    return (queries, documents) if queries and documents else ()


def read_stack(stacks: Arrays, beside: Arrays, name: str, what: str) -> History:
    """`stacks` holds one array of embeddings, or else the queries and then the documents."""
    others = dict(beside)
    step_key = names.find(others, names.STEP)
    steps = others.pop(step_key).read() if step_key else None
    first, *documents = stacks.values()
    stack = _QueriesThenDocuments.of(first, documents[0], what) if documents else first
    history = history_of_stack(stack, steps, name, what)
    probe = probe_of_arrays(others, stack.shape[1], what)
    if documents:
        retrieval = retrieval_of_arrays(others, first.shape[1], documents[0].shape[1], what)
        probe = replace(probe, retrieval=retrieval)
    scalars, unused = curves_beside(others, history.steps if steps is None else steps)
    notes = [f"The snapshots are the array {' and '.join(map(repr, stacks))}."] if beside else []
    return replace(
        history,
        unit=names.unit_of(step_key) if step_key else history.unit,
        probe=probe,
        scalars=scalars,
        notes=(*notes, *unused, *history.notes),
    )


def curves_beside(arrays: Arrays, steps: Floats) -> tuple[dict[str, Curve], list[str]]:
    """Every array that has one number a step, and a note on those that are of no use."""
    candidates = [name for name in arrays if not names.find([name], PROBE_ARRAYS)]
    order, curves = np.argsort(steps), {}
    for name in candidates:
        if arrays[name].shape == steps.shape and not names.find([name], names.STEP):
            values = arrays[name].read()
            if values.dtype.kind in "fiu" and np.isfinite(values).any():
                values = np.where(np.isfinite(values), values.astype(np.float64), np.nan)
                curves[name] = Curve(steps[order].astype(np.float64), values[order])
    left = [name for name in candidates if name not in curves]
    note = f"Not used, as they are not one number a snapshot: {listing(left)}."
    return curves, [note] if left else []


@dataclass(frozen=True)
class _QueriesThenDocuments:
    """The two stacks of a retrieval probe as one, which holds the queries' rows first."""

    queries: StoredArray
    documents: StoredArray

    @classmethod
    def of(cls, queries: StoredArray, documents: StoredArray, what: str) -> StoredArray:
        check_is_stack(queries, f"{what}, array 'queries',")
        check_is_stack(documents, f"{what}, array 'documents',")
        if queries.shape[::2] != documents.shape[::2]:
            raise InputError(
                f"{what} has queries of the shape {queries.shape} and documents of the shape "
                f"{documents.shape}; embed both at every step, and at the same width"
            )
        return cls(queries, documents)

    @property
    def shape(self) -> tuple[int, ...]:
        count, queries, width = self.queries.shape
        return count, queries + self.documents.shape[1], width

    def read(self) -> NDArray[Any]:
        return np.concatenate([self.queries.read(), self.documents.read()], axis=1)

    def read_slice(self, index: int) -> NDArray[Any]:
        return np.concatenate([self.queries.read_slice(index), self.documents.read_slice(index)])
