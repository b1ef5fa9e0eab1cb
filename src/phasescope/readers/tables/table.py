"""A user's table. Its cells stay as they were written, and are taken as numbers, names or texts."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from phasescope.core import limits
from phasescope.core.arrays import Bools, Floats
from phasescope.core.errors import InputError
from phasescope.readers import names
from phasescope.readers.files import itemize, shorten
from phasescope.readers.tables.notation import Decimal, is_number, parse_numbers

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_NO_READING = ("NA", "N/A", "#N/A", "n/a", "<NA>", "None", "none", "null")
_NO_NAME = ("", "nan", "<na>", "#n/a")  # What programs write for a gap, and no person for a class.
_VECTOR = r"(?s)^(?:tensor\(|array\()?\[\s*([-+.\dni][^\]]*?)\s*\]\s*(?:,[^\]]*\)|\))?$"
_WHOLE_AS_FLOAT = re.compile(r"-?\d+\.0+|-?\d\.\d+e\+\d\d")


def frame_of(cells: "pa.Table", places: Any, place_name: str) -> "pd.DataFrame":
    """The frame of a `Table`, whose index is each row's place in the file, such as its line."""
    import pandas as pd
    import pyarrow as pa

    text = pd.StringDtype("pyarrow", na_value=np.nan)
    frame: pd.DataFrame = cells.to_pandas(
        types_mapper={pa.string(): text}.get, ignore_metadata=True
    )
    return frame.set_axis(pd.Index(places, name=place_name))


@dataclass(frozen=True, eq=False)
class Table:
    """A user's table. Take values through its methods, whose errors name the faulty cell.

    Attributes:
        frame: The cells as text, or NaN where they are empty. Only Parquet states other types.
        notes: Sentences on how the file was understood, which name all lines that were skipped.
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
                f"{self.path} has no column {name!r}; its columns are {itemize(self.columns, 12)}"
            )
        return column

    def take(self, rows: Any) -> Self:
        """Keep the rows that a mask, a slice or their positions select."""
        taken = replace(self, frame=self.frame.iloc[rows])
        taken._parsed.update({c: (v[rows], words[rows]) for c, (v, words) in self._parsed.items()})
        return taken

    def with_columns(self, columns: Sequence[str]) -> Self:
        return replace(self, frame=self.frame[list(columns)])

    def place(self, row: int, column: str | None = None) -> str:
        where = f"{self.path}, {self.frame.index.name} {self.frame.index[row]}"
        return where if column is None else f"{where}, column {column!r}"

    def written(self, column: str) -> list[str | None]:
        """Each cell as its text, or None if it is empty. `3.10` and `NA` stay what they are."""
        cells = self.frame[column]
        return [
            None if empty else str(cell.tolist() if isinstance(cell, np.ndarray) else cell)
            for cell, empty in zip(cells.tolist(), cells.isna().tolist(), strict=True)
        ]

    def texts(self, column: str) -> list[str]:
        """Each cell as the name of a class, an example or a run. None may be empty."""
        cells = self.frame[column]
        codes, distinct = (cells.map(str, "ignore") if cells.dtype == object else cells).factorize()
        texts = [names.clean(str(value)) for value in distinct.tolist()]
        # NumPy and pandas write the ids 1 and 2 as floats, and other files have them as integers.
        if all(_WHOLE_AS_FLOAT.fullmatch(text) and float(text) % 1 == 0 for text in texts):
            whole = [f"{float(text):.0f}" for text in texts]
            texts = whole if len(set(whole)) == len(texts) else texts
        if (empty := np.array([text.lower() in _NO_NAME for text in [*texts, ""]])[codes]).any():
            raise self._empty(int(empty.argmax()), column)
        # Interned, the ids of hundreds of snapshots take the room of one snapshot's.
        return np.array([sys.intern(text) for text in texts], dtype=object)[codes].tolist()

    def joined_names(self, columns: Sequence[str]) -> list[str]:
        """Each row's names in several columns as one, such as `adam/1`."""
        return ["/".join(parts) for parts in zip(*map(self.texts, columns), strict=True)]

    def parse(self, column: str) -> tuple[Floats, Bools]:
        """Return each cell's value or NaN, and whether it is text that is no number."""
        if column not in self._parsed:
            self._parsed[column] = parse_numbers(self.frame[column], self.decimal)
        return self._parsed[column]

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

    def gaps(self, columns: Sequence[str]) -> Bools:
        """Which cells are empty or say so. Keras writes NA, which unlike NaN is no bad news."""
        cells = self.frame[list(columns)]
        return (cells.isna() | cells.isin(_NO_READING)).to_numpy(bool)

    def spread(self) -> Self:
        """Turn each column of equally long vectors `v` into `v[0]`, `v[1]`, ..."""
        import pandas as pd

        vectors = {c: found for c in self.columns if (found := self._vectors(c)) is not None}
        if not vectors:
            return self
        parts = [vectors[c] if c in vectors else self.frame[[c]] for c in self.columns]
        return replace(self, frame=pd.concat(parts, axis=1))

    def _vectors(self, column: str) -> "pd.DataFrame | None":
        import pandas as pd
        import pyarrow as pa
        import pyarrow.compute as pc

        cells = self.frame[column]
        if isinstance(first := cells.iloc[0], str) and re.match(_VECTOR, first):
            if not pc.all(pc.match_substring_regex(pa.array(cells), _VECTOR)).as_py():
                return None
            inside = pc.replace_substring_regex(pa.array(cells), _VECTOR, r"\1")
            lists = pc.split_pattern_regex(inside, r"\s*,\s*|\s+")
        elif isinstance(first, np.ndarray) and first.dtype.kind in "fiu" and len(first):
            lists = pa.array(cells)
        else:
            return None
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        if (uneven := lengths != lengths[0]).any():
            if not names.find([column], names.EMBEDDINGS):
                return None
            raise InputError(
                f"{self.place(int(uneven.argmax()), column)} has {lengths[uneven][0]} numbers "
                f"where the first row has {lengths[0]}; every embedding must be as long"
            )
        limits.check_columns(int(lengths[0]), f"{self.path}, column {column!r},")
        flat = pc.list_flatten(lists).to_pandas()
        values, words = parse_numbers(flat, ".")
        if words.any():  # Each coordinate then names its own faulty cell.
            values = flat.to_numpy()
        columns = [f"{column}[{index}]" for index in range(lengths[0])]
        return pd.DataFrame(values.reshape(len(self), -1), cells.index, columns)

    def _empty(self, row: int, column: str) -> InputError:
        return InputError(f"{self.place(row, column)} has no value; fill it in or remove the row")

    def _not_a_number(self, row: int, column: str) -> InputError:
        if (cell := self.take([row]).written(column)[0]) is None:
            return self._empty(row, column)
        holds = f"{self.place(row, column)} holds {shorten(cell)!r}"
        if self.parse(column)[1][row] and is_number(cell):
            return InputError(
                f"{holds}, whose decimal mark is unclear or unlike the rest of the file; write all "
                "numbers as 1234.5"
            )
        return InputError(
            f"{holds} where a finite number such as -1.5 is expected; mend it or remove the row"
        )
