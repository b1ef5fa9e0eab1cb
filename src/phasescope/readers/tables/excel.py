"""Excel workbooks. A sheet is read as text, so that its titles and header are found as in CSV."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import date, time
from itertools import islice
from pathlib import Path
from typing import Any

from phasescope.core import limits
from phasescope.core.errors import InputError, import_extra
from phasescope.readers.arrays.npy import check_archive
from phasescope.readers.files import listing, reading
from phasescope.readers.tables.cells import Block
from phasescope.readers.tables.delimited import blocks_of_text

_JUDGED_ROWS = 100
_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):\1(\d+)"')


def data_sheets(path: Path) -> list[str]:
    """The visible sheets that hold a table of numbers, or else those that hold anything."""
    with reading(path), _workbook(path) as workbook:
        return _data_sheets(workbook)


def read_blocks(path: Path, sheet: str | None) -> Iterator[Block]:
    with _workbook(path) as workbook:
        sheets = [sheet] if sheet is not None else _data_sheets(workbook)
        if len(sheets) > 1:
            raise InputError(f"{path} holds tables in the sheets {listing(sheets)}; keep one")
        if not sheets:
            return
        others = [name for name in workbook.sheetnames if name != sheets[0] and sheet is None]
        note = f"The sheet {sheets[0]!r} is read" + f", and not {listing(others)}" * bool(others)
        text = _as_text(workbook[sheets[0]], path)
    for block in blocks_of_text(text, path, separator="\t"):
        yield replace(block, place_name=f"sheet {sheets[0]!r}, row", notes=(f"{note}.",))


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    """Formulas give the values that were last computed. Links to other files are not followed."""
    openpyxl = import_extra("openpyxl", extra="science")
    with zipfile.ZipFile(path) as archive:
        check_archive(archive, path)
    with warnings.catch_warnings(), path.open("rb") as file:
        warnings.simplefilter("ignore")  # Of styles and extensions, which hold no data.
        options = {"read_only": True, "data_only": True, "keep_links": False}
        with closing(openpyxl.load_workbook(file, **options)) as workbook:
            yield workbook


def _rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # Some programs state them wrongly.
    return sheet.iter_rows(values_only=True)


def _data_sheets(workbook: Any) -> list[str]:
    filled, numeric = [], []
    for sheet in workbook.worksheets:
        cells = [
            cell for row in islice(_rows(sheet), _JUDGED_ROWS) for cell in row if cell is not None
        ]
        if cells and sheet.sheet_state == "visible":
            filled.append(sheet.title)
            numbers = sum(type(cell) in (int, float) for cell in cells)
            numeric += [sheet.title] * (numbers > max(2, len(cells) / 4))
    return numeric or filled


def _as_text(sheet: Any, path: Path) -> io.StringIO:
    """One line a row, without the columns that are empty throughout."""
    rows, cells, size = [], 0, path.stat().st_size
    for row in _rows(sheet):
        cells += len(row) + 1
        limits.check_compression(size, 8 * cells, str(path))
        rows.append({index: _text(cell) for index, cell in enumerate(row) if cell is not None})
    _fill_merged(rows, sheet, path)
    columns = sorted({index for row in rows for index in row})
    limits.check_compression(size, 8 * len(rows) * len(columns), str(path))
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows([row.get(index, "") for index in columns] if row else [] for row in rows)
    text.seek(0)
    return text


def _fill_merged(rows: list[dict[int, str]], sheet: Any, path: Path) -> None:
    """A cell that spans rows of one column, as pandas writes an index, is the value of each."""
    with sheet._get_source() as source:  # A read-only sheet does not list its merged cells.
        spans = _MERGED_DOWN.findall(source.read())
    column_of = import_extra("openpyxl.utils", extra="science").column_index_from_string
    filled, size = 0, path.stat().st_size
    for letters, first, last in spans:
        column, spanned = column_of(letters.decode()) - 1, rows[int(first) - 1 : int(last)]
        limits.check_compression(size, 8 * (filled := filled + len(spanned)), str(path))
        if spanned and column in spanned[0]:
            for row in filter(None, spanned):
                row[column] = spanned[0][column]


def _text(cell: Any) -> str:
    if isinstance(cell, date | time):
        return cell.isoformat()
    return " ".join(str(cell).splitlines())
