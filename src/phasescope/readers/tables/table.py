"""A user's table, whose numbers and names are taken with errors that name the faulty cell."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from phasescope.core.arrays import Bools, Floats
from phasescope.core.errors import InputError
from phasescope.readers import names
from phasescope.readers.files import listing, shorten
from phasescope.readers.tables.notation import Decimal, is_number

if TYPE_CHECKING:
    import pandas as pd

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
