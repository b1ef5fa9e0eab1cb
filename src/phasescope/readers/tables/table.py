"""The one table reader. pandas and Arrow load only when a table is really read."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from phasescope import limits
from phasescope.arrays import Bools, Floats
from phasescope.errors import InputError
from phasescope.readers import names
from phasescope.readers.files import (
    JSON_SUFFIXES,
    PARQUET_SUFFIXES,
    PRINTED_SUFFIXES,
    existing_file,
    first_bytes,
    first_text,
    is_workbook,
    listing,
    reading,
    shorten,
    suffix_of,
)
from phasescope.readers.tables.notation import Decimal, is_number

if TYPE_CHECKING:
    import pandas as pd

    from phasescope.readers.tables.cells import Block

_OPENS_A_RECORD = re.compile(r"""\s*\[?\s*\{\s*["'][^\n]*["']\s*:""")
_OPENS_A_TABLE = re.compile(r"\w+([,;\t][\w/ ]+)+\r?\n")
_ENDS_IN_A_RECORD = re.compile(r"""(^|\s)\{["'][^"'\n]+["']: .*\}\s*$""", re.MULTILINE)
_TOTALS = ("total", "totals", "sum", "mean", "average")
_NO_VALUE = ("NA", "N/A", "#N/A", "n/a", "<NA>", "None", "none", "null")
_NO_NAME = ("", "nan", "<na>", "n/a", "#n/a")


@dataclass(frozen=True, eq=False)
class Table:
    """A user's table. Take values through `numbers` and `texts`, which name a faulty cell.

    Attributes:
        frame: Plain numbers are typed and all else is text. The index is the line in the file.
        notes: Sentences on how the file was understood.
        has_header: If not, the columns are called "column 1", "column 2", ...
    """

    path: Path
    frame: "pd.DataFrame"
    notes: tuple[str, ...] = ()
    has_header: bool = True
    decimal: Decimal = "."
    _parsed: dict[str, tuple[Floats, Bools]] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        return self.frame.columns.tolist()

    def find(self, *wanted: str) -> str | None:
        """Return the first of the wanted columns that is here, in any case or punctuation."""
        return names.find(self.columns, wanted)

    def require(self, name: str) -> str:
        """Return the column that the user means by `name`."""
        if (column := name if name in self.frame else self.find(name)) is None:
            raise InputError(
                f"{self.path} has no column {name!r}; its columns are {listing(self.columns, 12)}"
            )
        return column

    def take(self, rows: Any) -> Self:
        """Keep the rows that a mask, a slice or their positions select."""
        return replace(self, frame=self.frame.iloc[rows])

    def gaps(self, columns: Sequence[str]) -> Bools:
        """Which cells are empty or say so. Keras writes NA, which unlike NaN is no bad news."""
        cells = self.frame[list(columns)]
        words = cells.select_dtypes(exclude="number").isin(_NO_VALUE)
        return (cells.isna() | words.reindex(columns=cells.columns, fill_value=False)).to_numpy(
            bool
        )

    def with_columns(self, columns: Sequence[str]) -> Self:
        return replace(self, frame=self.frame[list(columns)])

    def place(self, row: int, column: str | None = None) -> str:
        where = f"{self.path}, {self.frame.index.name} {self.frame.index[row]}"
        return where if column is None else f"{where}, column {column!r}"

    def is_numeric(self, column: str) -> bool:
        """Whether it is meant to hold numbers. A typing error must not make it a text column."""
        values, words = self.parse(column)
        if words.any() and is_number(str(self.frame[column].iloc[int(words.argmax())])):
            return True
        return bool(np.sum(~np.isnan(values)) >= max(1, words.sum() / 4))

    def numbers(self, columns: Sequence[str], *, gaps: bool = False) -> Floats:
        """Return rows × columns of float64: finite, unless `gaps` allows NaN and infinity."""
        result = np.empty((len(columns), len(self)))
        for index, column in enumerate(columns):
            result[index], words = self.parse(column)
            if (faulty := words if gaps else ~np.isfinite(result[index])).any():
                raise self._not_a_number(int(faulty.argmax()), column)
        return np.ascontiguousarray(result.T)

    def texts(self, column: str) -> list[str]:
        """Return each cell as a name. 7 and 7.0 are one name; no cell may be empty."""
        cells = self.frame[column]
        if cells.dtype == object:
            cells = cells.map(str, na_action="ignore")
        codes, distinct = cells.factorize()
        texts = [
            names.clean(
                str(int(value) if isinstance(value, float) and value.is_integer() else value)
            )
            for value in distinct.tolist()
        ]
        empty = np.array([text.lower() in _NO_NAME for text in [*texts, ""]])[codes]
        if empty.any():
            place = self.place(int(empty.argmax()), column)
            raise InputError(f"{place} has no value; fill it in or remove the row")
        # Interned, the ids of hundreds of snapshots take the room of one snapshot's.
        return np.array([sys.intern(text) for text in texts], dtype=object)[codes].tolist()

    def parse(self, column: str) -> tuple[Floats, Bools]:
        """Return each cell's value or NaN, and whether it is text that is no number."""
        from phasescope.readers.tables.cells import parse_numbers

        cells = self.frame[column]
        if cells.dtype.kind in "fiu":
            return cells.to_numpy(np.float64), np.zeros(len(self), dtype=bool)
        if column not in self._parsed:
            self._parsed[column] = parse_numbers(cells, self.decimal)
        return self._parsed[column]

    def _not_a_number(self, row: int, column: str) -> InputError:
        place, cells = self.place(row, column), self.frame[column]
        if cells.isna().iloc[row]:
            return InputError(f"{place} has no value; fill it in or remove the row")
        cell = str(cells.iloc[row])
        if self.parse(column)[1][row] and is_number(cell):
            return InputError(
                f"{place} holds {shorten(cell)!r}, whose decimal mark is unclear or unlike the "
                "rest of the file; write all numbers as 1234.5"
            )
        return InputError(
            f"{place} holds {shorten(cell)!r} where a finite number such as -1.5 is expected; "
            "mend it or remove the row"
        )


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
