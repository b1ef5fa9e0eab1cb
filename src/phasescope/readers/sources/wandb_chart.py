"""A chart exported from W&B, whose columns are named `RUN - CURVE`."""

from collections import defaultdict
from dataclasses import replace

from phasescope.core.curve_names import without_run
from phasescope.core.history import History
from phasescope.readers import names
from phasescope.readers.files import listing
from phasescope.readers.logs.table import read_log
from phasescope.readers.request import RUN_OPTION, Request, choose_run
from phasescope.readers.tables.table import Table

_BAND = ("__MIN", "__MAX")  # W&B draws it around each curve.


def matches(request: Request) -> bool:
    if not request.is_file:
        return False
    clock, *curves = request.table_start[0].columns
    return bool(curves) and " - " not in clock and all(" - " in name for name in curves)


def read(request: Request) -> list[History]:
    """Every run of the chart, to be shown side by side as it was there, or the chosen one."""
    table, runs = request.table, _columns_by_run(request.table)
    is_export = any(column.endswith(_BAND) for column in table.columns)
    if request.run is not None:
        return [_read_run(table, runs[choose_run(runs, request.run, table.path)], request)]
    if len(runs) == 1 or not is_export:
        columns = {column: column for own in runs.values() for column in own}
        history = _read_run(table, columns, request)
        hint = f"If {listing(runs)} are runs, choose among them with {RUN_OPTION}."
        return [replace(history, notes=(*history.notes, hint)) if len(runs) > 1 else history]
    wanted = [request.column or ""]
    having = {run: own for run, own in runs.items() if names.find([*own, *own.values()], wanted)}
    return [
        replace(_read_run(table, own, request), name=run) for run, own in (having or runs).items()
    ]


def _columns_by_run(table: Table) -> dict[str, dict[str, str]]:
    """For each run, its columns of readings and the name of the curve in each."""
    runs: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for column in table.columns[1:]:
        curve = without_run(column)
        is_curve = not column.endswith(_BAND) and not curve.startswith("_")
        if is_curve and table.frame[column].notna().any():
            runs[column.removesuffix(f" - {curve}")][column] = curve
    return runs


def _read_run(table: Table, columns: dict[str, str], request: Request) -> History:
    clock = table.columns[0]
    if request.column in columns:  # The user gave the column's whole name.
        columns = {**columns, request.column: request.column}
    own = replace(table, frame=table.frame[[clock, *columns]].rename(columns=columns))
    history = read_log(own, request.column, None, step=clock)
    note = "A chart from W&B, without its counters and the bands around its curves."
    return replace(history, notes=(note, *history.notes))
