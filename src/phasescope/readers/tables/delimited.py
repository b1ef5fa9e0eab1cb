"""CSV, TSV and their kin, as blocks of text cells that know their line numbers."""

import csv
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from phasescope.core import limits
from phasescope.core.arrays import Ints
from phasescope.core.errors import InputError
from phasescope.readers.encodings import encoding_of
from phasescope.readers.names import clean
from phasescope.readers.tables.cells import Block
from phasescope.readers.tables.dialect import (
    CODE_FENCE,
    SEPARATORS,
    Row,
    is_comment,
    separator_of,
    split_rows,
)
from phasescope.readers.tables.layout import Layout, layout_of, ragged

BLOCK_CHARACTERS = 2**24
_SAMPLE_LINES = 100


def read_blocks(path: Path) -> Iterator[Block]:
    encoding = encoding_of(path)
    with path.open(encoding=encoding) as file:
        yield from blocks_of_text(file, path, encoding=encoding)


def blocks_of_text(
    file: TextIO, path: Path, *, encoding: str = "utf-8", separator: str | None = None
) -> Iterator[Block]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_CHARACTERS))
    lines = _next_lines(file, path)
    sample = lines[:_SAMPLE_LINES] or [""]
    layout = layout_of(sample, separator or separator_of(sample), path)
    columns = _column_names(layout, path)
    notes = _describe(layout, encoding)
    done = layout.units_line or layout.skipped
    lines = lines[done:]
    while lines := lines or _next_lines(file, path):
        places: Ints
        if (cells := _parse_plain(lines, layout, columns)) is not None:
            places, used = done + 1 + np.arange(len(lines)), len(lines)
        else:
            rows = _parse_any(lines, file, layout, path, done)
            cells, places = _tabulate(rows, layout, columns, path)
            used = rows[-1].line - done
        yield Block(cells, places, "line", notes, layout.decimal, layout.header is not None)
        done, lines = done + used, []


def _next_lines(file: TextIO, path: Path) -> list[str]:
    text = file.read(BLOCK_CHARACTERS) + file.readline(limits.MAX_LINE_CHARACTERS + 1)
    *whole, last = text.split("\n")
    lines = [line + "\n" for line in whole] + ([last] if last else [])
    if max(map(len, lines), default=0) > limits.MAX_LINE_CHARACTERS:
        raise InputError(
            f"{path} has a line of over {limits.MAX_LINE_CHARACTERS:,} characters; "
            "a table has one row a line"
        )
    return lines


def _column_names(layout: Layout, path: Path) -> list[str]:
    limits.check_limit(
        layout.width, limits.MAX_COLUMNS, what=str(path), unit="columns",
        fix="write one row an example",
    )  # fmt: skip
    header = [clean(name) for name in layout.header or [""] * layout.width]
    if layout.header and not header[0]:
        header[0] = "Unnamed: 0"
    columns = [name or f"column {number}" for number, name in enumerate(header, start=1)]
    name, count = Counter(columns).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{path}, line {layout.skipped} names {count} columns {name!r}; give each its own name"
        )
    return columns


def _parse_plain(lines: list[str], layout: Layout, columns: list[str]) -> pa.Table | None:
    """Parse with Arrow, several times faster, if every line is one row and nothing is quoted."""
    text, filler = "".join(lines), f"{layout.separator} \t\n"
    first_name = layout.header[0] if layout.header else ""
    if any(mark in text for mark in ('"', "#", CODE_FENCE)) or (first_name and first_name in text):
        return None
    if not all(line.lstrip(filler) for line in lines):
        return None
    if layout.separator == " " and any(gap in f"\n{text}\n" for gap in ("  ", "\n ", " \n")):
        return None
    data = text.encode()
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, column_names=columns, block_size=len(data)),
            pyarrow.csv.ParseOptions(delimiter=layout.separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.string())),
        )
    except pa.ArrowInvalid:
        return None


def _parse_any(lines: list[str], rest: TextIO, layout: Layout, path: Path, done: int) -> list[Row]:
    """Parse the lines, and as many more as it takes to close a quoted field."""
    rows: list[Row] = []
    try:
        for row in split_rows(chain(lines, rest), layout.separator, strict=True):
            rows.append(Row(done + row.line, row.cells))
            if row.line >= len(lines):
                break
    except csv.Error as error:
        line = (rows[-1].line if rows else done) + 1
        raise InputError(
            f"{path}, line {line} has a quotation mark that does not enclose a whole field; "
            'close it, or write it as "" inside a quoted field'
        ) from error
    return rows


def _tabulate(
    rows: list[Row], layout: Layout, columns: list[str], path: Path
) -> tuple[pa.Table, Ints]:
    """Keep the rows of data: not blanks, comments, or the header that a resumed log repeats."""
    kept = []
    for row in rows:
        cells = row.cells if any(row.cells[layout.width :]) else row.cells[: layout.width]
        if not cells or cells == layout.header:
            continue
        if len(cells) == layout.width:
            kept.append(Row(row.line, cells))
        elif not is_comment(cells):
            raise ragged(path, row, layout.width)
    arrays = [pa.array([row.cells[i] for row in kept], pa.string()) for i in range(layout.width)]
    return pa.table(arrays, names=columns), np.array([row.line for row in kept], dtype=np.int64)


def _describe(layout: Layout, encoding: str) -> tuple[str, ...]:
    facts = [
        f"fields split at {SEPARATORS[layout.separator]}" if layout.width > 1 else "one column",
        f"header on line {layout.skipped}" if layout.header else "no header",
    ]
    if layout.titles:
        facts.append(f"{layout.titles} line(s) above the table skipped")
    if layout.units_line:
        facts.append(f"units on line {layout.units_line} skipped")
    if layout.decimal == ",":
        facts.append("decimal commas")
    if not encoding.startswith("utf-8"):
        facts.append(f"{encoding.upper()} text")
    return (f"Table: {', '.join(facts)}.",)
