"""CSV, TSV and their kin, a block of lines at a time."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from phasescope.core import limits
from phasescope.core.errors import InputError
from phasescope.readers.files import check_is_merged
from phasescope.readers.names import clean
from phasescope.readers.tables.layout import (
    CODE_FENCE,
    SEPARATORS,
    Row,
    TextLayout,
    is_comment,
    layout_of,
    ragged,
    separator_of,
    split_rows,
)
from phasescope.readers.tables.table import Table, frame_of

BLOCK_CHARACTERS = 2**24
_SAMPLE_LINES = 100
# A field that begins with a quotation mark, and is not enclosed in them as a CSV writer does it.
_STRAY_QUOTE = re.compile(r'(?<![^\t])(?!"(?:[^"\t]|"")*" *(?:\t|$))"[^\t\n]*')


def read_delimited(file: TextIO, path: Path, separator: str | None = None) -> Iterator[Table]:
    """Consecutive parts of the table, of which each may add a note to those of the first."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_CHARACTERS))
    lines = _next_lines(file, path, 0)
    separator = separator or separator_of(lines[:_SAMPLE_LINES] or [""])
    layout = layout_of(_stray_quotes_escaped(lines[:_SAMPLE_LINES], separator), separator, path)
    columns, described = _column_names(layout, path), _describe(layout, file.encoding or "utf-8")
    done = layout.units_line or layout.skipped
    lines = lines[done:]
    while lines := lines or _next_lines(file, path, done):
        last = done + len(lines)
        places, notes = np.arange(done + 1, last + 1), list[str]()
        if (cells := _parse_plain(lines, layout, columns)) is None:
            lines = _stray_quotes_escaped(lines, separator, layout.width)
            rows = _parse_any(lines, file, separator, path, done)
            kept, notes = _rows_of_data(rows, layout, path)
            cells = [
                pa.array([row.cells[i] for row in kept], "string") for i in range(layout.width)
            ]
            places, last = np.array([row.line for row in kept], np.int64), rows[-1].line
        filled = pa.table([pc.if_else(pc.equal(one, ""), None, one) for one in cells], columns)
        frame = frame_of(filled, places, "line")
        if columns[-1] == f"column {layout.width}" and not filled[-1].is_valid().to_numpy().any():
            frame = frame.iloc[:, :-1]  # Every line ends in a separator.
        yield Table(path, frame, (described, *notes), layout.header is not None, layout.decimal)
        done, lines = last, []


def _next_lines(file: TextIO, path: Path, done: int) -> list[str]:
    text = file.read(BLOCK_CHARACTERS) + file.readline(limits.MAX_LINE_CHARACTERS + 1)
    check_is_merged(text, path, done)
    *whole, last = text.split("\n")
    lines = [line + "\n" for line in whole] + ([last] if last else [])
    if max(map(len, lines), default=0) > limits.MAX_LINE_CHARACTERS:
        raise InputError(
            f"{path} has a line of over {limits.MAX_LINE_CHARACTERS:,} characters; "
            "a table has one row a line"
        )
    return lines


def _stray_quotes_escaped(lines: list[str], separator: str, width: int | None = None) -> list[str]:
    """TSV is mostly written without quoting. If no line lacks a field, each line is a row.

    A line with further tabs is left as it is, since they may stand within quotation marks. Where
    the table's width is not yet known, it is that of the widest line.
    """
    tabs = {line.count("\t") for line in lines if line.strip()} or {0}
    usual = width - 1 if width else max(tabs)
    if separator != "\t" or min(tabs) < usual:
        return lines

    def escaped(line: str) -> str:
        return _STRAY_QUOTE.sub(lambda stray: '"' + stray[0].replace('"', '""') + '"', line)

    return [escaped(line) if line.count("\t") == usual else line for line in lines]


def _column_names(layout: TextLayout, path: Path) -> list[str]:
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


def _parse_plain(lines: list[str], layout: TextLayout, columns: list[str]) -> list[pa.Array] | None:
    """Parse with Arrow, several times faster, if every line is one row and nothing is quoted."""
    text, filler = "".join(lines), f"{layout.separator} \t\n"
    marks = ['"', "#", CODE_FENCE, *filter(None, (layout.header or [])[:1])]
    if any(mark in text for mark in marks) or not all(line.lstrip(filler) for line in lines):
        return None
    if layout.separator == " " and any(gap in f"\n{text}\n" for gap in ("  ", "\n ", " \n")):
        return None
    data = text.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, column_names=columns, block_size=len(data)),
            pyarrow.csv.ParseOptions(delimiter=layout.separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return [pc.utf8_trim_whitespace(column) for column in table.columns]


def _parse_any(lines: list[str], rest: TextIO, separator: str, path: Path, done: int) -> list[Row]:
    """Parse the lines, and as many more as it takes to close a quoted field."""
    rows: list[Row] = []
    try:
        for row in split_rows(chain(lines, rest), separator, strict=True):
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


def _rows_of_data(rows: list[Row], layout: TextLayout, path: Path) -> tuple[list[Row], list[str]]:
    """Leave out comments among numbers, and the header that a resumed log repeats, with a note."""
    kept, skipped = [], []
    for row in rows:
        cells = row.cells if any(row.cells[layout.width :]) else row.cells[: layout.width]
        is_header = cells == layout.header and (layout.width > 1 or layout.numeric[0])
        if len(cells) == layout.width and not is_header:
            kept.append(Row(row.line, cells))
        elif is_header or (cells and is_comment(cells) and any(layout.numeric)):
            skipped.append(row.line)
        elif cells:
            raise ragged(path, row, layout.width)
    if not skipped:
        return kept, []
    lines = f"{len(skipped):,} line(s), from line {skipped[0]}"
    return kept, [f"Left out, as comments or the header again: {lines}."]


def _describe(layout: TextLayout, encoding: str) -> str:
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
    return f"Table: {', '.join(facts)}."
