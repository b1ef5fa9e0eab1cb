"""What the columns are in a log that has no header."""

from dataclasses import replace

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.readers.tables.table import Table

_TAGGED = ("step", "tag", "value")


def with_roles(table: Table) -> Table:
    """Name the columns of rows such as `250 val 3.5`, and drop pandas' index before the steps."""
    if table.has_header or len(table.columns) < 3:
        return table
    first, second = (table.parse(column)[0] for column in table.columns[:2])
    if _is_tagged(table, first):
        note = "Each row is read as a step, the name of a curve and its value."
        frame = table.frame.set_axis(list(_TAGGED), axis=1)
        return replace(table, frame=frame, has_header=True, notes=(*table.notes, note))
    if np.array_equal(first, np.arange(len(table))) and are_steps(second):
        return table.with_columns(table.columns[1:])
    return table


def first_column(table: Table) -> str | None:
    """The steps, unless there is one column only."""
    if len(table.columns) == 1:
        return None
    if not are_steps(table.parse(table.columns[0])[0]):
        raise InputError(
            f"{table.path} has no header, and its first column is not a rising step; name the "
            "columns in a first line, or for embeddings give a folder with one file a step"
        )
    return table.columns[0]


def are_steps(values: Floats) -> bool:
    return bool((values[1:] > values[:-1]).all() and (values == np.round(values)).all())


def _is_tagged(table: Table, steps: Floats) -> bool:
    if [table.is_numeric(column) for column in table.columns] != [True, False, True]:
        return False
    recur = 1 < table.frame[table.columns[1]].nunique() <= len(table) / 2
    return recur and bool((steps == np.round(steps)).all() and np.mean(np.diff(steps) >= 0) > 0.9)
