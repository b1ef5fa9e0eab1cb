"""One N×d matrix of embeddings, with whatever its table or array file says about the rows."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.core.arrays import Floats, to_matrix
from phasescope.core.curve_names import is_measure
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe
from phasescope.readers import names
from phasescope.readers.arrays.formats import choose, is_array_file, open_arrays
from phasescope.readers.arrays.stored import Arrays
from phasescope.readers.files import itemize
from phasescope.readers.numbering import one_array_a_step
from phasescope.readers.probes.from_arrays import describe_probe, probe_of_arrays, with_latents
from phasescope.readers.probes.from_files import annotate
from phasescope.readers.tables.formats import read_table
from phasescope.readers.tables.table import Table

_NUMBERED = re.compile(r"(.*?)[ _.\-\[]*(\d{1,9})\]?")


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


@dataclass(frozen=True)
class Roles:
    """Column names. `extras` are the other numeric columns: latents, or logged values."""

    coordinates: tuple[str, ...]
    step: str | None = None
    id: str | None = None
    label: str | None = None
    group: str | None = None
    extras: tuple[str, ...] = ()

    def describe(self, table: Table) -> str:
        named = {"steps": self.step, "ids": self.id, "labels": self.label, "groups": self.group}
        facts = [f"{len(self.coordinates)} coordinates in {itemize(self.coordinates)}"]
        facts += [f"{role} in {column!r}" for role, column in named.items() if column]
        used = {*self.coordinates, *self.extras, *named.values()}
        if unused := [column for column in table.columns if column not in used]:
            facts.append(f"not used: {itemize(unused)}")
        return f"Columns: {'; '.join(facts)}."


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
            f"its columns are {itemize(table.columns)}"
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


def roles_of(table: Table) -> Roles:
    """Tell the roles from the names in the header, or without one from the values."""
    return _by_name(table) if table.has_header else _by_value(table)


def coordinate_family(columns: list[str]) -> list[str]:
    """The columns e0, e1, ... or x, y, z, in that order. Empty if there is no such family."""
    families: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for column in columns:
        if (match := _NUMBERED.fullmatch(column)) and not is_measure(match[1]):
            families[match[1].casefold()][int(match[2])] = column
    found = {
        prefix: [members[number] for number in sorted(members)]
        for prefix, members in families.items()
        if len(members) > 1 and min(members) <= 1 and prefix != "column"
    }
    if found:
        return found[names.find(found, names.EMBEDDINGS) or max(found, key=lambda p: len(found[p]))]
    x, y, z = (names.find(columns, [axis]) for axis in "xyz")
    return [x, y, *([z] if z else [])] if x and y else []


def _by_name(table: Table) -> Roles:
    family = coordinate_family(table.columns)
    rest = [column for column in table.columns if column not in set(family)]
    label = names.find(rest, names.LABEL)
    if label is None and (y := names.find(rest, ["y"])) and not _has_fractions(table, y):
        label = y
    step, group = names.find(rest, names.STEP), names.find(rest, names.GROUP)
    reserved = (*names.ID, *names.INDEX, *names.LABEL, *names.GROUP, *names.STEP, *names.RUN)
    free = [column for column in rest if column != label and not names.find([column], reserved)]
    numeric = [column for column in free if table.is_numeric(column)]
    if _is_the_embedding(family, numeric):
        coordinates = family
    else:
        logged = {column for column in numeric if _is_logged(table, column, step)}
        coordinates = [c for c in table.columns if c in {*family, *numeric} - logged]
    roles = Roles(
        coordinates=tuple(coordinates),
        step=step,
        id=names.find(rest, names.ID),
        label=label,
        group=group,
        extras=tuple(column for column in numeric if column not in set(coordinates)),
    )
    words = [c for c in free if c not in numeric and table.frame[c].notna().all()]
    roles = _with_words(table, roles, [c for c in words if not names.find([c], names.SPLIT)])
    return replace(roles, id=roles.id or names.find(rest, names.INDEX))


def _is_the_embedding(family: list[str], others: list[str]) -> bool:
    """In `x1, y1, x2, y2` or `age, weight, dose1, dose2`, no one family is all the coordinates."""
    if not family or len(family) > len(others):
        return bool(family)
    named = names.find([names.words_of(family[0])], names.COORDINATE_PREFIXES) is not None
    return named and not coordinate_family(others)


def _is_logged(table: Table, column: str, step: str | None) -> bool:
    """Whether the column has one value a snapshot, as a loss does."""
    if step is None or len(np.unique(table.parse(step)[0])) == 1:
        return is_measure(column) and table.frame[column].nunique() == 1
    steps, values = table.parse(step)[0], table.parse(column)[0]
    steps, values = steps[~np.isnan(values)], values[~np.isnan(values)]
    _, first, codes = np.unique(steps, return_index=True, return_inverse=True)
    return bool((values == values[first][codes]).all())


def _with_words(table: Table, roles: Roles, columns: list[str]) -> Roles:
    """A lone column whose values differ in every row gives ids; one whose values recur, labels."""
    rows = len(table)
    if roles.step is not None:
        rows = int(table.frame[roles.step].value_counts(dropna=False).max())
    counts = {column: table.frame[column].nunique() for column in columns}
    unique = [column for column in columns if counts[column] == rows]
    recurring = [column for column in columns if 1 < counts[column] < rows]
    return replace(
        roles,
        id=roles.id or (unique[0] if len(unique) == 1 else None),
        label=roles.label or (recurring[0] if len(recurring) == 1 else None),
    )


def _has_fractions(table: Table, column: str) -> bool:
    if not table.is_numeric(column):
        return False
    values, _ = table.parse(column)
    return bool((values != np.round(values))[np.isfinite(values)].any())


def _by_value(table: Table) -> Roles:
    """Coordinates have fractions. Text and whole numbers on either side say what a row is."""
    fractional = {column for column in table.columns if _has_fractions(table, column)}

    def is_margin(column: str) -> bool:
        return column not in fractional if fractional else not table.is_numeric(column)

    margin = [*takewhile(is_margin, table.columns), *takewhile(is_margin, table.columns[::-1])]
    # A dead unit, or a bias that is always 1, is still a coordinate.
    constant = [c for c in margin if table.is_numeric(c) and table.frame[c].nunique() == 1]
    margin = [c for c in table.columns if c in margin and c not in constant]
    return _with_words(table, Roles(tuple(c for c in table.columns if c not in margin)), margin)
