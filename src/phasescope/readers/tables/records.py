"""JSON Lines and JSON documents, Hugging Face's trainer_state.json among them, as a table."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from phasescope.core import limits
from phasescope.core.curve_names import is_measure
from phasescope.core.errors import InputError
from phasescope.readers.files import (
    PRINTED_SUFFIXES,
    check_is_merged,
    encoding_of,
    itemize,
    read_text,
    suffix_of,
)
from phasescope.readers.tables.delimited import BLOCK_CHARACTERS
from phasescope.readers.tables.notation import is_word
from phasescope.readers.tables.table import Table, frame_of

_VALUE_COLUMN = "value"
_AS_JSON = {"nan": "NaN", "inf": "Infinity"}
_PYTHON_WORD = re.compile(r"(?<=[ -])(nan|inf)(?=[,}])")


class _Number(str):
    """A number as it was written, also in the text of a list."""

    __slots__ = ()
    __repr__ = str.__str__


_decode = json.JSONDecoder(parse_float=_Number, parse_int=_Number).decode


def read_records(path: Path) -> Iterator[Table]:
    """Many lines of records come a block at a time, and anything else as one table."""
    if not is_many_lines(path):
        yield _read_whole(path)
        return
    with path.open(encoding=encoding_of(path)) as file:
        done = 0
        while text := file.read(BLOCK_CHARACTERS) + file.readline():
            check_is_merged(text, path, done)
            yield _table(*_records_of_lines(text, path, done), path, len(text), "line", done == 0)
            done += text.count("\n")


def is_many_lines(path: Path) -> bool:
    """Whether it is JSON Lines, and larger than a block."""
    if path.stat().st_size <= BLOCK_CHARACTERS or suffix_of(path) in PRINTED_SUFFIXES:
        return False
    with path.open(encoding=encoding_of(path)) as file:
        lines = [file.readline(limits.MAX_LINE_CHARACTERS).strip() for _ in range(2)]
    return all(line.startswith("{") and line.endswith("}") for line in lines)


def _read_whole(path: Path) -> Table:
    text = read_text(path)
    try:
        (records, notes), place_name = _records_of_document(_decode(text), path), "record"
    except json.JSONDecodeError as error:
        check_is_merged(text, path)
        if text.lstrip().partition("\n")[0].strip() in ("{", "["):
            raise _invalid(path, error.lineno, error) from error
        (records, notes), place_name = _records_of_lines(text, path), "line"
    return _table(records, notes, path, len(text), place_name)


def _table(
    records: dict[int, Any],
    notes: tuple[str, ...],
    path: Path,
    characters: int,
    place_name: str,
    is_first: bool = True,
) -> Table:
    rows = [dict(_flatten(record)) for record in records.values()]
    if is_first and _begins_with_settings(rows):
        first = next(iter(records))
        notes = (*notes, f"{place_name.capitalize()} {first} holds settings, and is left out.")
        del rows[0], records[first]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    # Records that share no keys make a table that grows as the square of the file.
    limits.check_compression(characters, 4 * len(rows) * len(columns), str(path))
    cells = {name: pa.array([row.get(name) for row in rows], pa.string()) for name in columns}
    return Table(path, frame_of(pa.table(cells), list(records) if cells else [], place_name), notes)


def _records_of_document(document: Any, path: Path) -> tuple[dict[int, Any], tuple[str, ...]]:
    if isinstance(document, list):
        return dict(enumerate(document, start=1)), ()
    if isinstance(document, dict) and isinstance(document.get("log_history"), list):
        records = dict(enumerate(document["log_history"], start=1))
        return records, ("A Hugging Face trainer state: its log_history is read.",)
    if not isinstance(document, dict):
        return {1: document}, ()
    lists = {name: values for name, values in document.items() if isinstance(values, list)}
    if len(lengths := {len(values) for values in lists.values()}) > 1:
        raise InputError(
            f"the lists {itemize(lists)} in {path} have the lengths {itemize(sorted(lengths))}; "
            "write one record a step, each with its step"
        )
    if len(lists) == 1 and all(isinstance(item, dict) for item in next(iter(lists.values()))):
        return _records_of_document(next(iter(lists.values())), path)
    rows = [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    return dict(enumerate(rows or [document], start=1)), ()


def _records_of_lines(
    text: str, path: Path, done: int = 0
) -> tuple[dict[int, Any], tuple[str, ...]]:
    records: dict[int, Any] = {}
    lines = text.split("\n")
    if suffix_of(path) in PRINTED_SUFFIXES:
        return _printed_records(lines)
    for number, line in enumerate(lines, start=done + 1):
        if not line.strip() or line.lstrip().startswith(("//", "#", "```")):
            continue
        try:
            records[number] = _decode(line.rstrip(", \t"))
        except json.JSONDecodeError as error:
            if number == done + len(lines) and records:  # The log is still being written.
                return records, (f"Line {number} is cut off, and is left out.",)
            raise _invalid(path, number, error) from error
    return records, ()


def _printed_records(lines: list[str]) -> tuple[dict[int, Any], tuple[str, ...]]:
    """A program prints its records after a logger's prefix, and other lines between them."""
    records, others = {}, []
    for number, line in enumerate(lines, start=1):
        text = line[max(line.find("{"), 0) :].rstrip(", \t")
        if text.startswith("{'"):  # As Python prints a dictionary of numbers.
            text = _PYTHON_WORD.sub(lambda word: _AS_JSON[word[0]], text.replace("'", '"'))
        try:
            record = _decode(text)
        except json.JSONDecodeError:
            record = None
        if isinstance(record, dict):
            records[number] = record
        elif line.strip():
            others.append(number)
    if not others:
        return records, ()
    return records, (f"{len(others):,} line(s), from line {others[0]}, hold no whole record.",)


def _begins_with_settings(rows: list[dict[str, str]]) -> bool:
    """mmcv first writes its versions and settings, and after resuming also a step and a date."""
    if len(rows) < 3:
        return False
    own = rows[0].keys() - {name for row in rows[1:] for name in row}
    texts = [name for name in own if is_word(rows[0][name])]
    if any(is_measure(name) for name in rows[0] if not is_word(rows[0][name])):
        return False
    return len(texts) > 1 and 2 * len(own) > len(rows[0])


def _flatten(record: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each value as text, under a name such as `eval/loss`."""
    for key, value in record.items() if isinstance(record, dict) else [(_VALUE_COLUMN, record)]:
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}/")
        elif value is not None and (text := str(value).strip()):
            yield prefix + key, text


def _invalid(path: Path, line: int, error: json.JSONDecodeError) -> InputError:
    return InputError(
        f"{path}, line {line}, character {error.colno} is not valid JSON ({error.msg}); "
        "mend or remove it"
    )
