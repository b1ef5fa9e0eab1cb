"""One N×d matrix of embeddings, with whatever its file says about the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.core.arrays import Floats, to_matrix
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe
from phasescope.readers import names
from phasescope.readers.arrays.formats import choose, is_array_file, open_arrays
from phasescope.readers.arrays.stored import Arrays
from phasescope.readers.files import listing
from phasescope.readers.probes.from_arrays import describe_probe, probe_of_arrays, with_latents
from phasescope.readers.probes.from_files import annotate
from phasescope.readers.snapshots.columns import Roles, roles_of
from phasescope.readers.snapshots.numbering import one_array_a_step
from phasescope.readers.tables.formats import read_table
from phasescope.readers.tables.table import Table


class SeveralSnapshots(InputError):
    """A file holds a series of snapshots, where one was asked for."""


@dataclass(frozen=True, eq=False)
class Embeddings:
    """N×d `values`. `columns` names the coordinates, if a table's header did.

    `time` is the step and its unit, if the file states them.
    """

    values: Floats
    probe: Probe
    notes: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    scalars: dict[str, float] = field(default_factory=dict)
    time: tuple[float, str] | None = None


def read_embeddings(path: str | Path, labels: Any = None) -> Embeddings:
    """Read an array file or a table. `labels`, as values or a file, replace the file's own."""
    found = read_matrix(Path(path), finite=True)
    probe, notes = annotate(found.probe, len(found.values), labels, None)
    return replace(found, probe=probe, notes=(*found.notes, *notes, *describe_probe(probe)))


def read_matrix(path: Path, *, finite: bool = False) -> Embeddings:
    """Read one snapshot. That of a run which diverged holds NaN, which `finite` refuses."""
    if is_array_file(path):
        return _of_array_file(path, finite)
    return matrix_of_table(read_table(path), finite=finite)


def matrix_of_table(table: Table, *, finite: bool = False) -> Embeddings:
    table = table.spread()
    path, roles = table.path, roles_of(table)
    if roles.step and (steps := table.frame[roles.step].nunique()) > 1:
        raise SeveralSnapshots(
            f"{path} holds {steps} steps in {roles.step!r}, where one snapshot is expected; "
            "keep the rows of one step"
        )
    if not roles.coordinates:
        raise InputError(
            f"{path} has no columns of numbers to use as embeddings; "
            f"its columns are {listing(table.columns)}"
        )
    probe, scalars = probe_and_scalars(facts_of(table, roles), roles)
    notes = (*table.notes, roles.describe(table))
    columns = roles.coordinates if table.has_header else ()
    time = None
    if roles.step and np.isfinite(at := table.parse(roles.step)[0][0]):
        time = float(at), names.unit_of(roles.step)
    values = (Table.numbers if finite else coordinates_of)(table, roles.coordinates)
    return Embeddings(values, probe, notes, columns, scalars, time)


def coordinates_of(table: Table, columns: Sequence[str]) -> Floats:
    """pandas writes NaN as an empty cell. Among finite numbers, though, one is a gap to mend."""
    values = table.numbers(columns, gaps=True)
    if np.isnan(values).any():
        table.take(table.gaps(columns).any(axis=1) & np.isfinite(values).any(axis=1)).numbers(
            columns
        )
    return values


def facts_of(table: Table, roles: Roles) -> dict[str, NDArray[Any]]:
    """The columns that say something of each row, but are not its coordinates."""
    named = [column for column in (roles.id, roles.label, roles.group) if column]
    facts: dict[str, NDArray[Any]] = {c: np.array(table.texts(c), dtype=object) for c in named}
    return facts | dict(zip(roles.extras, table.numbers(roles.extras, gaps=True).T, strict=True))


def probe_and_scalars(
    facts: Mapping[str, NDArray[Any]], roles: Roles
) -> tuple[Probe, dict[str, float]]:
    """Of one snapshot's extra columns, a constant is a logged value, and others may be latents."""
    extras = {name: facts[name] for name in roles.extras if np.isfinite(facts[name]).all()}
    scalars = {name: float(v[0]) for name, v in extras.items() if (v == v[0]).all()}
    probe = Probe.of(
        ids=facts[roles.id] if roles.id else None,
        labels=facts[roles.label] if roles.label else None,
        groups=facts[roles.group] if roles.group else None,
    )
    return with_latents(probe, {k: v for k, v in extras.items() if k not in scalars}), scalars


def _of_array_file(path: Path, finite: bool) -> Embeddings:
    arrays = open_arrays(path)
    if (key := names.find(arrays, names.QUERIES)) and len(arrays[key].shape) == 3:
        raise SeveralSnapshots(f"{path} holds queries at many steps, where one is expected")
    if one_array_a_step(arrays) and not names.find(arrays, names.EMBEDDINGS):
        raise SeveralSnapshots(f"{path} holds an array for each step, where one is expected")
    facts = {key for key in arrays if names.find([key], names.LATENTS) and len(arrays) > 1}
    key = choose({k: v for k, v in arrays.items() if k not in facts}, names.EMBEDDINGS, path, 2)
    stored, others = arrays[key], {name: array for name, array in arrays.items() if name != key}
    if len(stored.shape) != 2:
        fault = f"{path} has the shape {stored.shape}, where (rows, width) is expected"
        if len(stored.shape) == 3:
            raise SeveralSnapshots(f"{fault}; a file of many snapshots is a source of its own")
        raise InputError(fault)
    values = to_matrix(stored.read(), f"the embeddings in {path}", finite=finite)
    scalars, time = single_numbers(others)
    notes = (f"The embeddings are the array {key!r}.",) if others else ()
    probe = probe_of_arrays(others, len(values), path)
    return Embeddings(values, probe, notes, scalars=scalars, time=time)


def single_numbers(
    arrays: Arrays,
) -> tuple[dict[str, float], tuple[float, str] | None]:
    """The values that were logged beside one snapshot, and its step and unit if they are stated."""
    single = {name: a.read() for name, a in arrays.items() if a.shape in ((), (1,))}
    numbers = {name: float(one.item()) for name, one in single.items() if one.dtype.kind in "fiu"}
    scalars = {name: numbers[name] for name in numbers if not names.find([name], names.STEP)}
    step = names.find(numbers, names.STEP)
    time = (numbers[step], names.unit_of(step)) if step and np.isfinite(numbers[step]) else None
    return scalars, time
