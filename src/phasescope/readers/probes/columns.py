"""The columns of an evaluation set: which plays which role, and the texts in their cells."""

import ast
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from phasescope.core.arrays import Ints
from phasescope.core.errors import InputError
from phasescope.readers import names
from phasescope.readers.files import itemize
from phasescope.readers.tables.table import Table
from phasescope.recording.examples import text_of

_SIDES = ("sentence", "text", "question", "sent")
# The usual names of each role's column, in order of preference.
USUAL = {
    "text": names.TEXT,
    "label": (*names.LABEL, "intent", "topic"),
    "query": (*names.QUERY, "query_text", "question_text"),
    "document": (
        *names.DOCUMENT, "pos", "positives", "positive_passages", "positive_ctxs", "docs",
        "passages", "context", "contexts", "reference_contexts",
    ),
    "title": (),
    "negative": (
        "negative", "negatives", "neg", "hard_negative", "hard_negatives", "hard_neg", "distractor",
        "distractors", "negative_passages", "negative_ctxs", "hard_negative_ctxs",
    ),
    "grade": ("relevance", "relevant", "grade", "label", "labels", "score"),
    "text1": tuple(side + end for side in _SIDES for end in "1a"),
    "text2": tuple(side + end for side in _SIDES for end in "2b"),
    "score": (
        "score", "similarity", "similarity_score", "relatedness_score", "is_duplicate", "label",
    ),
    "image": ("image", "image_path", "filepath", "file_name", "image_file", "img", "path"),
    "id": ("_id", "id"),
    "relevant": (),
}  # fmt: skip
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")

ColumnNames = Mapping[str, str | Sequence[str]]


def columns_of(flags: Iterable[str]) -> dict[str, list[str]]:
    """The choices of `--columns ROLE=NAME ...`. A role may be given more than once."""
    named: dict[str, list[str]] = {}
    for role, equals, name in (flag.partition("=") for flag in flags):
        if not equals:
            raise InputError(f"--columns has {role!r}; give ROLE=NAME, as in query=question")
        named.setdefault(role, []).append(name)
    return named


def checked_names(columns: ColumnNames | None) -> dict[str, list[str]]:
    if odd := [role for role in columns or () if role not in USUAL]:
        raise InputError(f"{odd[0]!r} is no role of a column; the roles are {', '.join(USUAL)}")
    return {role: [n] if isinstance(n, str) else list(n) for role, n in (columns or {}).items()}


class Columns:
    """A table whose columns are taken by role, so that those which are left over can be named.

    The user's names come first. One may be empty, to leave a role unfilled, or a number from 1 up
    in a table with no header.

    Attributes:
        rows: The number that each of the table's rows had at first, counted from 0.
        is_part: Whether it is some rows of training data, which may be sorted and may have gaps.
    """

    def __init__(
        self, table: Table, named: Mapping[str, Sequence[str]], *, is_part: bool = False
    ) -> None:
        words = [name for usual in (*USUAL.values(), *named.values()) for name in usual]
        self.table = table = with_header(table, [word for word in words if not word.isdecimal()])
        self.named = {
            role: [found for name in wanted if (found := _column(table, name))]
            for role, wanted in named.items()
            if not any(wanted) or any(_column(table, name) for name in wanted)
        }
        self.missing = {name for n in named.values() for name in n if name and not self._has(name)}
        self._used: set[str] = set()
        self.is_part = is_part
        self.rows: Ints = np.arange(len(table))

    def keep(self, rows: Any) -> None:
        """Narrow the table to the rows that a mask or their positions select."""
        self.table, self.rows = self.table.take(rows), self.rows[rows]

    def keep_filled(self, *columns: str | None) -> bool:
        """Pass over the training rows that lack one of these. False if all do; they then stay."""
        if not self.is_part:
            return True
        filled = np.ones(len(self.table), bool)
        for column in filter(None, columns):
            filled &= [bool(cell and cell.strip()) for cell in self.table.written(column)]
        if filled.any():
            self.keep(filled)
        return bool(filled.any())

    def find(self, role: str, *others: str) -> str | None:
        """The column of a role, by its usual names or else by `others`."""
        if role in self.named:
            return next(iter(self.named[role]), None)
        return names.find(self._free(), (*USUAL[role], *others))

    def find_all(self, role: str) -> list[str]:
        """Every column of a role, with those that are numbered as `negative_1` is."""
        if role in self.named:
            return self.named[role]
        return [c for c in self._free() if names.find([c.rstrip("0123456789")], USUAL[role])]

    def use(self, *columns: str | None) -> None:
        self._used.update(filter(None, columns))

    def texts(self, column: str) -> list[str]:
        """One text a row, as it was written."""
        self.use(column)
        texts = [(text or "").strip() for text in self.table.written(column)]
        if "" in texts:
            place = self.table.place(texts.index(""), column)
            raise InputError(f"{place} has no text; fill it in or remove the row")
        return texts

    def lists(self, column: str) -> list[list[str]]:
        """Each row's texts: none, one, or those of a list of texts or of titles with texts.

        In a column of plain texts, one that looks like a list is still a text.
        """
        self.use(column)
        cells = [(cell or "").strip() for cell in self.table.written(column)]
        lists = list(map(_listed_texts, cells))
        are_lists = 2 * (len(lists) - lists.count(None)) > len(cells) - cells.count("")
        return [
            texts if are_lists and texts is not None else [cell] * bool(cell)
            for cell, texts in zip(cells, lists, strict=True)
        ]

    def unused(self) -> list[str]:
        """A sentence on the columns that play no part, if there are any."""
        left = [column for column in self.table.columns if column not in self._used]
        named = f"{itemize(left, len(left))} of {self.table.path.name}"
        return [f"Not used: the column{'s' * (len(left) > 1)} {named}."] if left else []

    def _free(self) -> list[str]:
        taken = {column for columns in self.named.values() for column in columns}
        return [column for column in self.table.columns if column not in taken]

    def _has(self, name: str) -> bool:
        return _column(self.table, name) is not None


def with_header(table: Table, words: Sequence[str]) -> Table:
    """Above texts alone, a header shows only by its words: one of these, which never recurs."""
    first = table.frame.iloc[0]
    if table.has_header or len(table) < 2 or first.isna().any() or not first.is_unique:
        return table
    word = names.find(map(str, first), words)
    if word is None or (table.frame.iloc[1:] == word).any(axis=None):
        return table
    frame = table.frame.iloc[1:].set_axis([names.clean(str(name)) for name in first], axis=1)
    notes = tuple(note.replace("no header", "a header") for note in table.notes)
    return replace(table, frame=frame, has_header=True, notes=notes)


def items_of(cell: str) -> list[Any] | None:
    """The items of a list as Python, JSON or NumPy prints it. None if the cell is no list."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    if not _QUOTED.sub("", cell).strip("[] \n"):  # NumPy puts no commas between its texts.
        cell = f"[{','.join(_QUOTED.findall(cell))}]" if _QUOTED.search(cell) else cell
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return items if isinstance(items := parse(cell), list) else None
    return None


def _listed_texts(cell: str) -> list[str] | None:
    if (items := items_of(cell)) is None or None in (texts := list(map(text_of, items))):
        return None
    return [text.strip() for text in texts if text and text.strip()]


def _column(table: Table, name: str) -> str | None:
    if name in table.columns or not name:
        return name or None
    if not table.has_header and name.isdecimal() and 0 < int(name) <= len(table.columns):
        return table.columns[int(name) - 1]
    return table.find(name)
