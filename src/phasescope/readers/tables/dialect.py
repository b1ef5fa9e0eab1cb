"""Tell from the first lines of a text table what separates its fields."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from phasescope.readers import names
from phasescope.readers.tables.notation import is_number, is_word

ONE_COLUMN = "\x1f"  # A separator that no text holds.
CODE_FENCE = "```"  # Comes along when a table is copied from a chat or a README.
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}

_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A|#{3,}")
_PRINTED_TENSOR = re.compile(r"tensor\([^()]*\)\s*")  # Its comma, as in (7, device=...), is text.
_COMMA_NUMBER = re.compile(r"-?\d+(,\d+)?\s*")
_ONLY_A_FRACTION = re.compile(r"(-0,|-?\d+,0\d)")
_JUDGED_ROWS, _JUDGED_CELLS = 20, 50


class Row(NamedTuple):
    line: int
    cells: list[str]


def split_rows(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[Row]:
    """Split lines into rows, each with the number of its last line. Blank rows have no cells."""
    if separator == " ":
        lines = (line.strip(" \n") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    for cells in reader:
        cells = [cell.strip() for cell in cells]
        is_blank = not any(cells) or (len(cells) == 1 and cells[0].startswith(CODE_FENCE))
        yield Row(reader.line_num, [] if is_blank else cells)


def is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not _SPREADSHEET_ERROR.fullmatch(cells[0])


def usual_width(rows: list[Row]) -> int:
    """The commonest number of fields. Titles come first, so later rows win a tie."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def separator_of(lines: list[str]) -> str:
    """Pick the separator that gives rows of one width and, of those, the most numbers."""
    if (hint := _EXCEL_HINT.fullmatch(lines[0])) and hint[1] in SEPARATORS:
        return hint[1]
    lines = [line for line in lines if line.strip()]
    if lines and names.clean(lines[0]).strip('"').casefold() in names.TEXT:
        return ONE_COLUMN  # The commas of a text are a part of it.
    if lines and (_PRINTED_TENSOR.fullmatch(lines[-1]) or _is_one_column_of_decimal_commas(lines)):
        return ONE_COLUMN
    scores = {separator: _score(lines, separator) for separator in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else ONE_COLUMN


def _score(lines: list[str], separator: str) -> tuple[float, ...]:
    """Whether a header fits, the share of cells that are numbers, and of rows of one width."""
    if not any(separator in line for line in lines):
        return ()
    try:
        rows = [row for row in split_rows(lines, separator) if row.cells]
    except csv.Error:  # A wide row that this separator does not split is one oversized field.
        return ()
    judged = rows[-_JUDGED_ROWS:]
    if not rows or (width := usual_width(judged)) == 1:
        return ()
    regular = [row.cells for row in judged if len(row.cells) == width]
    cells = [cell for row in regular for cell in row[:_JUDGED_CELLS] if cell]
    numbers = sum(map(is_number, cells)) / max(len(cells), 1)
    if separator != "\t" and all("\t" in "".join(row) for row in regular):
        return ()
    # Neither names such as "class 1" nor the lists in a comma-separated file are columns.
    if separator == " " and (numbers <= 0.5 or any(is_word(c) and "," in c for c in regular[-1])):
        return ()
    first = next(row.cells for row in rows if len(row.cells) == width)
    has_header = separator != " " and numbers > 0 and all(map(is_word, first))
    return has_header, numbers, len(regular) / len(judged)


def _is_one_column_of_decimal_commas(lines: list[str]) -> bool:
    """Lines such as `3,25` are two columns, unless a header of one field or a `3,05` says no."""
    first = next((i for i, line in enumerate(lines) if _COMMA_NUMBER.fullmatch(line)), None)
    if first is None or not all(map(_COMMA_NUMBER.fullmatch, lines[first:])):
        return False
    if first > 0:
        return "," not in lines[first - 1]
    return any(map(_ONLY_A_FRACTION.match, lines))
