"""Tell from the first lines of a text table what parts its fields, and where its header is."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from phasescope.core import limits
from phasescope.core.errors import InputError
from phasescope.readers import names
from phasescope.readers.files import shorten
from phasescope.readers.tables.notation import Decimal, decimal_of, is_number, is_word

ONE_COLUMN = "\x1f"  # A separator that no text holds.
CODE_FENCE = "```"  # Comes along when a table is copied from a chat or a README.
# Those that are rarer within a field come first, and win a tie.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", " ": "spaces", ",": "commas"}

_KNOWN_NAMES = (
    *names.STEP, *names.ID, *names.LABEL, *names.GROUP, *names.TEXT, *names.QUERY, *names.DOCUMENT,
)  # fmt: skip
_EXCEL_HINT = re.compile(r'"?sep=([\t;|,])"?\s*')
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A|#{3,}")
_ONE_NUMBER = re.compile(r"(tensor\([^()]*\)|-?\d+(,\d+)?)\s*")
_ONLY_ONE_NUMBER = re.compile(r"tensor|-0,|-?\d+,0\d")
_MOST_TITLES = 8  # How far down to look for the header of a table that has no numbers.
_JUDGED_CELLS = 3_000  # Enough to know a column's kind; a folder may hold hundreds of tables.


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class TextLayout:
    """`header` has one name a field, or is None. The data begin after `skipped` lines."""

    separator: str
    decimal: Decimal
    numeric: list[bool]
    header: list[str] | None
    skipped: int
    titles: int
    units_line: int | None = None

    @property
    def width(self) -> int:
        return len(self.numeric)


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


def separator_of(lines: list[str]) -> str:
    """The one that splits the longest stretch of lines into equally many fields.

    The header is a part of that stretch, so the commas of prose or of decimals do not win.
    """
    if hint := _EXCEL_HINT.fullmatch(lines[0]):
        return hint[1]
    first = names.clean(lines[0]).strip('"').casefold()
    if first in _KNOWN_NAMES or _is_one_column_of_numbers(lines):
        return ONE_COLUMN
    stretches = {separator: _stretch(lines, separator) for separator in SEPARATORS}
    best = max(stretches, key=stretches.__getitem__)
    return best if stretches[best] else ONE_COLUMN


def _is_one_column_of_numbers(lines: list[str]) -> bool:
    """Lines such as `3,25` are two columns, unless a header of one field or a `3,05` says no."""
    above = [line for line in lines if line.strip() and not _ONE_NUMBER.fullmatch(line)]
    if 2 * len(above) > len(lines) or not any(map(_ONE_NUMBER.fullmatch, lines[-2:])):
        return False
    return "," not in above[-1] if above else any(map(_ONLY_ONE_NUMBER.match, lines))


def _stretch(lines: list[str], separator: str) -> int:
    if not any(separator in line for line in lines):
        return 0
    rows = [row for row in split_rows(lines, separator) if row.cells]
    if not rows or (width := _usual_width(rows)) == 1:
        return 0
    if separator == " ":  # Neither names such as "class 1" nor lists such as "1, 2" are columns.
        last = next(row.cells for row in reversed(rows) if len(row.cells) == width)
        are_lists = any("," in cell and (is_word(cell) or cell[-1] == ",") for cell in last)
        if are_lists or 2 * sum(not is_word(cell) for cell in last) <= width:
            return 0
    # A row may span several lines, which another separator would count as rows.
    widths = [len(row.cells) for row in rows for _ in range(1 + "".join(row.cells).count("\n"))]
    return max(len(list(alike)) for fields, alike in groupby(widths) if fields == width)


def _usual_width(rows: list[Row]) -> int:
    """The commonest number of fields. Titles come first, so later rows win a tie."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def layout_of(lines: list[str], separator: str, path: Path) -> TextLayout:
    rows = [row for row in split_rows(lines, separator) if row.cells]
    if not rows:
        raise InputError(f"{path} holds only blank lines; save or export it again")
    limits.check_columns(width := _usual_width(rows), str(path))
    if separator == " ":
        rows = [_split_at_commas(row, width) for row in rows]
    regular = [row.cells for row in rows if len(row.cells) == width]
    body = regular[1:][-max(3, _JUDGED_CELLS // width) :] or regular
    numeric = [_mostly_numbers(column) for column in zip(*body, strict=True)]
    decimal = decimal_of(cell for cells in body for cell in cells)

    start = next((i for i, row in enumerate(rows) if _is_data(row.cells, numeric)), len(rows))
    reach = start + 1 if any(numeric) else _MOST_TITLES
    headers = {i: _as_header(row.cells, body, numeric) for i, row in enumerate(rows[:reach])}
    found = {i: header for i, header in headers.items() if header}
    # Above a row of units, or below a row of group names, the header has the most names. In a
    # single column titles look like it, so it is the last.
    candidates = reversed(found) if width == 1 else found
    at = max(candidates, key=lambda i: len(set(found[i]) - {""}), default=None)
    if at is not None:
        _check_titles(rows[:at], width, path)
        units = next(
            (row.line for row in rows[at + 1 : at + 2] if _is_units(row.cells, numeric)), None
        )
        return TextLayout(separator, decimal, numeric, found[at], rows[at].line, at, units)
    at = next((i for i, row in enumerate(rows) if not _is_title(row.cells, numeric)), 0)
    if at and separator != " " and sum(map(is_word, rows[at - 1].cells)) > 1:
        raise ragged(path, rows[at - 1], width)  # A header that does not fit is no title.
    _check_titles(rows[:at], width, path)
    return TextLayout(separator, decimal, numeric, None, rows[at - 1].line if at else 0, titles=at)


def ragged(path: Path, row: Row, width: int) -> InputError:
    """Further fields are never dropped, since they may be the rest of a value that was split."""
    fix = "mend or remove it, and quote values that hold the separator"
    if len(row.cells) > width:
        fix += ", or cut off further fields that are only remarks"
    return InputError(
        f"{path}, line {row.line} ({shorten(' '.join(row.cells))!r}) has {len(row.cells)} fields "
        f"where the table has {width}; {fix}"
    )


def _split_at_commas(row: Row, width: int) -> Row:
    """NumPy's `savetxt` writes a header as it is given, often with commas, above its spaces."""
    if not is_comment(row.cells):
        return row
    parts = [part.strip() for part in " ".join(row.cells).lstrip("# ").split(",")]
    return Row(row.line, [f"# {parts[0]}", *parts[1:]]) if len(parts) == width > 1 else row


def _mostly_numbers(column: tuple[str, ...]) -> bool:
    numbers = sum(map(is_number, column))
    return numbers > 0 and (numbers == len(column) or numbers >= sum(map(is_word, column)))


def _is_title(cells: list[str], numeric: list[bool]) -> bool:
    """Whether this could be a title, a comment or a `key, value` line, padded or not."""
    if len(cells) != len(numeric) or (is_comment(cells) and numeric[0]):
        return True
    padded = not any(cells[2:]) and not cells[-1]
    return padded and is_word(cells[0]) and (sum(numeric) > 1 or numeric[0])


def _is_units(cells: list[str], numeric: list[bool]) -> bool:
    """Whether a row below the header has no number, but words above several columns of them."""
    if len(cells) != len(numeric) or any(map(is_number, cells)):
        return False
    words = [cell for cell, is_numeric in zip(cells, numeric, strict=True) if is_numeric]
    return sum(is_word(cell) and not cell.startswith("#") for cell in words) > 1


def _is_data(cells: list[str], numeric: list[bool]) -> bool:
    if _is_title(cells, numeric):
        return False
    values = [cell for cell, is_numeric in zip(cells, numeric, strict=True) if is_numeric]
    return not values or any(map(is_number, values))


def _check_titles(rows: list[Row], width: int, path: Path) -> None:
    """Never skip what may be a row of data that lost or gained a field."""
    for row in rows:
        numbers, words = sum(map(is_number, row.cells)), sum(map(is_word, row.cells))
        if numbers > words and not is_comment(row.cells):
            raise ragged(path, row, width)


def _as_header(cells: list[str], body: list[list[str]], numeric: list[bool]) -> list[str] | None:
    """Return the row as one name a field, if it can be the header."""
    cells = _fitted(cells, body)
    if len(cells) != len(numeric) or 2 * sum(map(bool, cells)) < sum(numeric):
        return None
    if _is_title(cells, numeric) and not all(cells[:2]) and any(row[-1] for row in body):
        return None
    above_numbers = [cell for cell, is_numeric in zip(cells, numeric, strict=True) if is_numeric]
    # A word that recurs in its column is a value, unless a resumed log repeats the whole header.
    others = [row for row in body if row != cells]
    named = not cells[0] and numeric[0]
    named |= any(
        is_word(cell)
        and (numeric[i] or names.find([cell], _KNOWN_NAMES) is not None)
        and all(row[i] != cell for row in others)
        for i, cell in enumerate(cells)
    )
    if len(cells) == 1 and len(body) - len(others) > 1:
        return None
    counted = [cell for cell in above_numbers if is_number(cell)]
    if not counted:
        return cells if named else None
    # pandas names the columns of an array 0, 1, 2, ...
    if counted not in ([str(i + first) for i in range(len(counted))] for first in (0, 1)):
        return None
    below = [cell for row in body for cell in row[-len(counted) :]]
    unlike_data = len(counted) > 1 and sum(map(str.isdigit, below)) < len(below) / 4
    return cells if named or unlike_data or (len(counted) > 3 and counted[0] == "0") else None


def _fitted(cells: list[str], body: list[list[str]]) -> list[str]:
    """Undo NumPy's `# `, a separator at the end of one side only, and R's unnamed row names."""
    width = len(body[0])
    if cells[0] == "#" and len(cells) > width:
        cells = cells[1:]
    elif is_comment(cells):
        cells = [cells[0].lstrip("# "), *cells[1:]]
    if not any(cells[width:]):
        cells = cells[:width]
    if len(cells) == width - 1 and all(map(is_word, cells)):
        if not any(row[-1] for row in body):
            return [*cells, ""]
        if width > 2 and _are_row_names([row[0] for row in body]):
            return ["", *cells]
    return cells


def _are_row_names(column: list[str]) -> bool:
    if all(map(is_word, column)):
        return len(set(column)) == len(column)
    whole = [int(cell) for cell in column if cell.isdecimal()]
    return bool(whole) and whole == list(range(whole[0], whole[0] + len(column)))
