"""The one table reader. pandas and Arrow load only when a table is really read."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from phasescope.core import limits
from phasescope.core.errors import InputError
from phasescope.readers import names
from phasescope.readers.files import (
    JSON_SUFFIXES,
    PARQUET_SUFFIXES,
    PRINTED_SUFFIXES,
    existing_file,
    first_bytes,
    first_text,
    is_workbook,
    reading,
    suffix_of,
)
from phasescope.readers.tables.table import Table

if TYPE_CHECKING:
    from phasescope.readers.tables.cells import Block

_OPENS_A_RECORD = re.compile(r"""\s*\[?\s*\{\s*["'][^\n]*["']\s*:""")
_OPENS_A_TABLE = re.compile(r"\w+([,;\t][\w/ ]+)+\r?\n")
_ENDS_IN_A_RECORD = re.compile(r"""(^|\s)\{["'][^"'\n]+["']: .*\}\s*$""", re.MULTILINE)
_TOTALS = ("total", "totals", "sum", "mean", "average")


def read_table(path: str | Path, sheet: str | None = None) -> Table:
    """Read separated text however it was saved, Parquet, JSON, JSON Lines or an Excel sheet."""
    import pyarrow as pa

    path = existing_file(path)
    blocks, values = [], 0
    for block in _blocks(path, sheet):
        blocks.append(block)
        values += block.cells.num_rows * block.cells.num_columns
        limits.check_values(values, str(path))
    cells = pa.concat_tables([block.cells for block in blocks])
    places = np.concatenate([block.places for block in blocks])
    return _without_total(_table(replace(blocks[0], cells=cells, places=places), path))


def read_table_in_parts(path: Path, sheet: str | None = None) -> Iterator[Table]:
    """Read a table that may exceed memory, some consecutive rows at a time."""
    return (_table(block, path) for block in _blocks(existing_file(path), sheet))


def sheets_of(path: Path) -> list[str]:
    """The sheets of a workbook that hold a table."""
    from phasescope.readers.tables.excel import data_sheets

    return data_sheets(path)


def _without_total(table: Table) -> Table:
    """Drop a spreadsheet's last row, if it says that it is a total and its numbers bear it out."""
    if len(table) < 3 or not names.find(map(str, table.frame.iloc[-1]), _TOTALS):
        return table
    for values, _ in map(table.parse, table.columns):
        with np.errstate(all="ignore"):
            total = values[:-1].sum()
            adds_up = np.isclose(values[-1], [total, total / (len(table) - 1)], rtol=1e-3).any()
        if adds_up and values[-1] != values[0]:
            note = f"The total on {table.frame.index.name} {table.frame.index[-1]} is left out."
            return replace(table.take(slice(-1)), notes=(*table.notes, note))
    return table


def _blocks(path: Path, sheet: str | None) -> Iterator["Block"]:
    rows = 0
    with reading(path):
        for block in _blocks_by_content(path, sheet):
            if len(block.places):
                rows += len(block.places)
                yield block
    if not rows:
        raise InputError(f"{path} has no rows of data; save or export it again")


def _blocks_by_content(path: Path, sheet: str | None) -> Iterator["Block"]:
    from phasescope.readers.tables import delimited, excel, records

    if is_workbook(path):
        return excel.read_blocks(path, sheet)
    if first_bytes(path, 4) == b"PAR1" or suffix_of(path) in PARQUET_SUFFIXES:
        from phasescope.readers.tables import parquet

        return parquet.read_blocks(path)
    return records.read_blocks(path) if _holds_records(path) else delimited.read_blocks(path)


def _holds_records(path: Path) -> bool:
    """Whether it is JSON, or a program's output in which some lines end in a dictionary."""
    text = first_text(path)
    if _OPENS_A_RECORD.match(text):
        return True
    if suffix_of(path) in JSON_SUFFIXES:
        return not _OPENS_A_TABLE.match(text)
    return suffix_of(path) in PRINTED_SUFFIXES and bool(_ENDS_IN_A_RECORD.search(text))


def _table(block: "Block", path: Path) -> Table:
    from phasescope.readers.tables.cells import to_frame

    with reading(path):
        frame = to_frame(block, path)
    last = frame.columns[-1]
    if last == f"column {frame.shape[1]}" and frame[last].isna().all():
        frame = frame.drop(columns=last)  # Every line ends in a separator.
    return Table(path, frame, block.notes, block.has_header, block.decimal)
