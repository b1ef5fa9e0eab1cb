"""Tell from the first lines of a text table where its header and its data are."""

from dataclasses import dataclass
from pathlib import Path

from phasescope.core.errors import InputError
from phasescope.readers import names
from phasescope.readers.files import MERGE_CONFLICT, shorten, unmerged
from phasescope.readers.tables.dialect import Row, is_comment, split_rows, usual_width
from phasescope.readers.tables.notation import Decimal, decimal_of, is_number, is_word

_KNOWN_NAMES = (
    *names.STEP, *names.ID, *names.LABEL, *names.GROUP, *names.TEXT, *names.QUERY, *names.DOCUMENT,
)  # fmt: skip
_MOST_TITLES = 8  # How far down to look for the header of a table that has no numbers.
_JUDGED_CELLS = 3_000  # Enough to know a column's kind; a folder may hold hundreds of tables.


@dataclass(frozen=True)
class Layout:
    """`header` has one name a field, or is None. The data begin after `skipped` lines."""

    separator: str
    decimal: Decimal
    width: int
    header: list[str] | None
    skipped: int
    titles: int
    units_line: int | None = None


def layout_of(lines: list[str], separator: str, path: Path) -> Layout:
    rows = [row for row in split_rows(lines, separator) if row.cells]
    if not rows:
        raise InputError(f"{path} holds only blank lines; save or export it again")
    width = usual_width(rows)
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
        return Layout(separator, decimal, width, found[at], rows[at].line, at, units)
    at = next((i for i, row in enumerate(rows) if not _is_title(row.cells, numeric)), 0)
    if at and separator != " " and sum(map(is_word, rows[at - 1].cells)) > 1:
        raise ragged(path, rows[at - 1], width)  # A header that does not fit is no title.
    _check_titles(rows[:at], width, path)
    return Layout(separator, decimal, width, None, rows[at - 1].line if at else 0, titles=at)


def ragged(path: Path, row: Row, width: int) -> InputError:
    if row.cells[0].startswith(MERGE_CONFLICT):
        return unmerged(path, row.line)
    return InputError(
        f"{path}, line {row.line} ({shorten(' '.join(row.cells))!r}) has {len(row.cells)} fields "
        f"where the table has {width}; mend or remove it, and quote values that hold the separator"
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
