"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, −3, 50% and tensor(0.5)."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from phasescope.core.arrays import Bools, Floats

if TYPE_CHECKING:
    import pandas as pd

# The decimal mark. With "?" nothing in the file tells, so 1,234 is refused and 1.234 is not.
Decimal = Literal[".", ",", "?"]

_MISSING = frozenset(("", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "null", "none"))
_PRINTED = re.compile(r"(?:tensor|np\.\w+|array)\(\[?([^,\[\]()]+)\]?(?:, *\w+=.*)?\)")
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?")
_INFINITY = re.compile(r"[+-]?inf(inity)?")


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+|\d+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?")


_PATTERNS = {".": _pattern(".", ",'"), ",": _pattern(",", ".' "), "?": _pattern(".", "'")}


def parse_number(cell: str, decimal: Decimal) -> float | None:
    """Return the cell's value, NaN if it marks a missing value, or None if it is other text."""
    if decimal != "," and _PLAIN.fullmatch(cell):
        return float(cell)
    text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")
    text = text.strip().lower()
    if printed := _PRINTED.fullmatch(text):
        text, decimal = printed[1], "."
    if text.endswith("%") and text.count("%") == 1:
        percent = parse_number(text[:-1], decimal) if text[:-1] else None
        return percent and percent / 100
    if text in _MISSING:
        return math.nan
    if _INFINITY.fullmatch(text):
        return float(text)
    if not _PATTERNS[decimal].fullmatch(text):
        return None
    if decimal == ",":
        text = text.replace(".", "").replace(",", ".")
    return float(re.sub("[,' ]", "", text))


def parse_numbers(cells: "pd.Series[Any]", decimal: Decimal) -> tuple[Floats, Bools]:
    """Return each cell's value (NaN if it has none), and whether it is text that is no number."""
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc

    no_words = np.zeros(len(cells), dtype=bool)
    if cells.dtype.kind in "fiu":
        return cells.to_numpy(np.float64), no_words
    if isinstance(cells.dtype, pd.StringDtype):
        with suppress(pa.ArrowInvalid):  # Arrow is far faster, and knows only the plain notation.
            text = pa.array(cells)
            if decimal == ",":  # Then a point parts thousands, which Arrow must not accept.
                text = pc.replace_substring(pc.replace_substring(text, ".", " "), ",", ".")
            if not pc.any(pc.is_nan(plain := text.cast("double"))).as_py():
                return plain.to_numpy(zero_copy_only=False), no_words
    codes, distinct = cells.astype(str).where(cells.notna(), "").factorize()
    parsed = [parse_number(str(cell), decimal) for cell in distinct.tolist()]
    words = np.array([value is None for value in parsed], dtype=bool)
    return np.array(parsed, dtype=np.float64)[codes], words[codes]


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    value = parse_number(cell, ".")
    value = parse_number(cell, ",") if value is None else value
    return value is not None and not math.isnan(value)


def is_word(cell: str) -> bool:
    """Whether the cell is neither a number nor missing."""
    return parse_number(cell, ".") is None and parse_number(cell, ",") is None


def decimal_of(cells: Iterable[str]) -> Decimal:
    """Let the cells that are a number under one mark only vote for it."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        point, comma = parse_number(cell, "."), parse_number(cell, ",")
        if (point is None) != (comma is None):
            votes["." if comma is None else ","] += 1
    if votes[","] > votes["."]:
        return ","
    return "." if votes["."] else "?"
