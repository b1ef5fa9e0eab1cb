"""Give columns of text their types, a block of rows at a time."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phasescope.core import limits
from phasescope.core.arrays import Bools, Floats, Ints
from phasescope.core.errors import InputError
from phasescope.readers import names
from phasescope.readers.tables.notation import Decimal, parse_number

_LIST_OF_NUMBERS = r"^(tensor\(|array\()?\[\s*[-+.\d]"
_ENDS_A_LIST = r"\]\s*(,[^\]]*\)|\))?$"


@dataclass(frozen=True)
class Block:
    """Consecutive rows as the file holds them, with the line or row number of each."""

    cells: pa.Table
    places: Ints
    place_name: str
    notes: tuple[str, ...] = ()
    decimal: Decimal = "."
    has_header: bool = True
    is_text: bool = True


def to_frame(block: Block, path: Path) -> pd.DataFrame:
    """Type each column, and spread a column of vectors `v` into `v[0]`, `v[1]`, ..."""
    columns = {}
    for name, column in zip(block.cells.column_names, block.cells.columns, strict=True):
        column = column.combine_chunks()
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if block.is_text:
            column = _typed(column, block.decimal)
        if (parts := _spread(column, name, block, path)) is None:
            columns[name] = column
        else:
            columns |= {f"{name}[{index}]": part for index, part in enumerate(parts)}
    frame = pa.table(columns).to_pandas()
    frame.index = pd.Index(block.places, name=block.place_name)
    return frame


def parse_numbers(cells: "pd.Series[str]", decimal: Decimal) -> tuple[Floats, Bools]:
    """Return each cell's value (NaN if it has none), and whether it is text that is no number."""
    codes, distinct = pd.factorize(cells.astype(str).where(cells.notna(), ""))
    parsed = [parse_number(cell, decimal) for cell in distinct.tolist()]
    is_word = np.array([value is None for value in parsed], dtype=bool)
    return np.array(parsed, dtype=np.float64)[codes], is_word[codes]


def _typed(text: pa.Array, decimal: Decimal) -> pa.Array:
    """Numbers, if every cell is plainly one and loses nothing by it; else the trimmed text."""
    text = pc.ascii_trim_whitespace(text)
    text = pc.if_else(pc.equal(pc.binary_length(text), 0), None, text)
    if decimal == "," and pc.any(pc.match_substring(text, ".")).as_py():
        return text
    try:
        numbers = (pc.replace_substring(text, ",", ".") if decimal == "," else text).cast("double")
    except pa.ArrowInvalid:
        return text
    if pc.any(pc.is_nan(numbers)).as_py():
        return text  # As text, a logged NaN can still be told from an empty cell.
    if not pc.all(pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))).as_py():
        return numbers
    try:
        whole = text.cast("int64")
    except pa.ArrowInvalid:
        return text  # Ids of any size stay exact.
    return whole if whole.cast("string").equals(text) else text  # 007 stays text too.


def _spread(column: pa.Array, name: str, block: Block, path: Path) -> list[pa.Array] | None:
    """Split a column of equally long lists of numbers into its coordinates."""
    if is_text := pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        if not pc.any(pc.match_substring_regex(column[:1], _LIST_OF_NUMBERS)).as_py():
            return None
        if not pc.all(pc.match_substring_regex(column, _ENDS_A_LIST)).as_py():
            return None  # Texts, of which the first begins like "[1] See ...".
        inside = pc.replace_substring_regex(column, r"(?s)^[^\[]*\[\s*(.*?)\s*\].*$", r"\1")
        column = pc.split_pattern_regex(inside, r"\s*,\s*|\s+")
    elif not hasattr(column.type, "value_type") or pa.types.is_nested(column.type.value_type):
        return None
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    width = int(lengths[0])
    if (lengths != width).any() and names.find([name], names.EMBEDDINGS):
        row = int(np.argmax(lengths != width))
        raise InputError(
            f"{path}, {block.place_name} {block.places[row]}, column {name!r} has {lengths[row]} "
            f"numbers where the first row has {width}; every embedding must be as long"
        )
    if (lengths != width).any() or width == 0:
        return None
    limits.check_limit(
        width, limits.MAX_COLUMNS, what=f"{path}, column {name!r}", unit="numbers a row",
        fix="project the embeddings to fewer",
    )  # fmt: skip
    flat = column.flatten()
    parts = [flat.take(np.arange(index, len(flat), width)) for index in range(width)]
    return [_typed(part, ".") for part in parts] if is_text else parts
