"""What each column of a table of embeddings is for."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import combinations, takewhile

import numpy as np

from phasescope.core.curve_names import is_measure
from phasescope.core.errors import InputError
from phasescope.readers import names
from phasescope.readers.files import listing
from phasescope.readers.tables.table import Table

_NUMBERED = re.compile(r"(.*?)[ _.\-\[]*(\d{1,9})\]?")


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
        facts = [f"{len(self.coordinates)} coordinates in {listing(self.coordinates)}"]
        facts += [f"{role} in {column!r}" for role, column in named.items() if column]
        used = {*self.coordinates, *self.extras, *named.values()}
        if unused := [column for column in table.columns if column not in used]:
            facts.append(f"not used: {listing(unused)}")
        return f"Columns: {'; '.join(facts)}."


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
    step, id_column = _step_and_id(table, margin)
    roles = Roles(tuple(c for c in table.columns if c not in margin), step, id_column)
    return _with_words(table, roles, [c for c in margin if c not in (step, id_column)])


def _step_and_id(table: Table, margin: list[str]) -> tuple[str | None, str | None]:
    """Find two columns that together name each row once, as a step and an id do."""
    counts = {column: table.frame[column].nunique() for column in margin[:4]}
    for first, second in combinations([c for c in counts if 1 < counts[c] < len(table)], 2):
        if table.frame.duplicated([first, second]).any():
            continue
        if not table.is_numeric(first):
            return (second, first) if table.is_numeric(second) else (None, None)
        if table.is_numeric(second) and _counts_up(table, first) > _counts_up(table, second):
            raise InputError(
                f"{table.path} has no header, so it is unclear which of {first!r} and {second!r} "
                "is the step; add a first line that names the columns: step, id, e0, e1, ..."
            )
        return first, second
    return None, None


def _counts_up(table: Table, column: str) -> bool:
    return bool((np.diff(np.unique(table.numbers([column]))) == 1).all())
