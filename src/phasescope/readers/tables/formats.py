"""The one table reader. pandas and Arrow load only when a table is really read."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import date, time
from pathlib import Path
from typing import Any

import numpy as np

from phasescope.core import limits
from phasescope.core.errors import InputError, import_extra
from phasescope.readers import files, names
from phasescope.readers.files import itemize, reading, suffix_of
from phasescope.readers.tables.table import Table, frame_of

BLOCK_VALUES = 2**21
_OPENS_A_RECORD = re.compile(r"""\s*\[?\s*\{\s*["'][^\n]*["']\s*:""")
_OPENS_A_TABLE = re.compile(r"\w+([,;\t][\w/ ]+)+\r?\n")
_ENDS_IN_A_RECORD = re.compile(r"""(^|\s)\{["'][^"'\n]+["']: .*\}\s*$""", re.MULTILINE)
_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):\1(\d+)"')
_TOTALS = ("total", "totals", "sum", "mean", "average")


def read_table(path: str | Path) -> Table:
    """Read separated text however it was saved, Parquet, JSON, JSON Lines or an Excel sheet."""
    return joined(read_table_in_parts(Path(path)))


def read_table_in_parts(path: Path) -> Iterator[Table]:
    """Read a table that may exceed memory, some consecutive rows at a time."""
    is_empty = True
    with reading(files.existing_file(path)):
        for part in _parts_by_content(path):
            if part.frame.size:
                is_empty = False
                yield part
    if is_empty:
        raise InputError(f"{path} has no rows of data; save or export it again")


def read_sheets(path: Path) -> dict[str, Table]:
    """A workbook's visible sheets that hold a table of numbers, or else those that hold any.

    A sheet is read as text, so that its titles and header are found as in CSV.
    """
    from phasescope.readers.tables.delimited import read_delimited

    openpyxl = import_extra("openpyxl", extra="science")
    with reading(path), warnings.catch_warnings(), path.open("rb") as file:
        files.check_archive(path)
        warnings.simplefilter("ignore")  # Of styles and extensions, which hold no data.
        options = {"read_only": True, "data_only": True, "keep_links": False}
        with closing(openpyxl.load_workbook(file, **options)) as book:
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            sheets = {sheet.title: own for sheet in visible if any(own := _rows(sheet, path))}
        chosen = [name for name, rows in sheets.items() if _holds_numbers(rows)] or list(sheets)
        others = [name for name in book.sheetnames if name not in chosen]
        unread = f", and not {itemize(others)}" if others else ""
        tables = {}
        for name in chosen:
            parts = list(read_delimited(_as_text(sheets[name], path), path, "\t"))
            if sum(map(len, parts)):
                table = joined(iter(parts))
                notes = (f"The sheet {name!r} is read{unread}.", *table.notes[1:])
                heights = [1 + "".join(map(str, row.values())).count("\n") for row in sheets[name]]
                rows = 1 + np.searchsorted(np.cumsum(heights), table.frame.index)
                frame = table.frame.set_axis(rows).rename_axis(f"sheet {name!r}, row")
                tables[name] = replace(table, frame=frame, notes=notes)
        return tables


def _parts_by_content(path: Path) -> Iterator[Table]:
    from phasescope.readers.tables.delimited import read_delimited
    from phasescope.readers.tables.records import read_records

    if files.is_workbook(path):
        if len(sheets := read_sheets(path)) > 1:
            raise InputError(f"{path} holds tables in the sheets {itemize(sheets)}; keep one")
        yield from sheets.values()
    elif files.first_bytes(path, 4) == b"PAR1" or suffix_of(path) in files.PARQUET_SUFFIXES:
        yield from _read_parquet(path)
    elif _holds_records(path):
        yield from read_records(path)
    else:
        with path.open(encoding=files.encoding_of(path)) as file:
            yield from read_delimited(file, path)


def _holds_records(path: Path) -> bool:
    """Whether it is JSON, or a program's output in which some lines end in a dictionary."""
    text = files.first_text(path)
    if _OPENS_A_RECORD.match(text):
        return True
    if suffix_of(path) in files.JSON_SUFFIXES:
        return not _OPENS_A_TABLE.match(text)
    return suffix_of(path) in files.PRINTED_SUFFIXES and bool(_ENDS_IN_A_RECORD.search(text))


def joined(parts: Iterator[Table]) -> Table:
    """The parts of a table as one."""
    import pandas as pd

    tables, values = [], 0
    for part in parts:
        tables.append(part)
        limits.check_values(values := values + part.frame.size, str(part.path))
    frame = pd.concat([table.frame for table in tables]) if len(tables) > 1 else tables[0].frame
    notes = dict.fromkeys(note for table in tables for note in table.notes)
    return without_total(replace(tables[0], frame=frame, notes=tuple(notes)))


def without_total(table: Table) -> Table:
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


def _read_parquet(path: Path) -> Iterator[Table]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        values = sum(g.column(i).num_values for g in groups for i in range(g.num_columns))
        # A run of equal values takes no room even before compression, so count them too.
        unpacked = max(4 * values, sum(group.total_byte_size for group in groups))
        limits.check_compression(path.stat().st_size, unpacked, str(path))
        # A text takes the room of many numbers.
        rows, done = (
            max(1, BLOCK_VALUES * file.metadata.num_rows // max(values, unpacked // 8, 1)),
            0,
        )
        for batch in file.iter_batches(batch_size=rows, use_threads=False):
            plain = [
                c.dictionary_decode() if pa.types.is_dictionary(c.type) else c
                for c in batch.columns
            ]
            places = range(done + 1, (done := done + len(batch)) + 1)
            yield Table(path, frame_of(pa.table(plain, batch.schema.names), places, "row"))


def _rows(sheet: Any, path: Path) -> list[dict[int, Any]]:
    """Each row's filled cells. One that is merged down a column is the value of all its rows."""
    sheet.reset_dimensions()  # Some programs state them wrongly.
    rows, cells, size = [], 0, path.stat().st_size
    for row in sheet.iter_rows(values_only=True):
        limits.check_compression(size, 8 * (cells := cells + len(row) + 1), str(path))
        rows.append({index: cell for index, cell in enumerate(row) if cell is not None})
    with sheet._get_source() as source:  # A read-only sheet does not list its merged cells.
        spans = _MERGED_DOWN.findall(source.read())
    column_of = import_extra("openpyxl.utils", extra="science").column_index_from_string
    for letters, first, last in spans:
        column, spanned = column_of(letters.decode()) - 1, rows[int(first) - 1 : int(last)]
        limits.check_compression(size, 8 * (cells := cells + len(spanned)), str(path))
        for row in filter(None, spanned if spanned and column in spanned[0] else []):
            row[column] = spanned[0][column]
    return rows


def _holds_numbers(rows: list[dict[int, Any]]) -> bool:
    cells = [cell for row in rows for cell in row.values()]
    return sum(type(cell) in (int, float) for cell in cells) > max(2, len(cells) / 4)


def _as_text(rows: list[dict[int, Any]], path: Path) -> io.StringIO:
    """One line a row, without the columns that are empty throughout."""
    columns, text = sorted({index for row in rows for index in row}), io.StringIO()
    limits.check_compression(path.stat().st_size, 8 * len(rows) * len(columns), str(path))
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    for row in rows:
        cells = [row.get(index, "") for index in columns] if row else []
        writer.writerow(c.isoformat() if isinstance(c, date | time) else c for c in cells)
    return io.StringIO(text.getvalue())
