"""Which row of a file describes which row of the embeddings."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from phasescope.core.arrays import Ints
from phasescope.core.errors import InputError
from phasescope.readers.files import itemize

Ids = Sequence[str] | None


def match_rows(
    own_ids: Ids, count: int, ids: Ids, rows: int, what: str, path: Path
) -> tuple[Ints, str]:
    """For each of `rows` embedded rows, its position among the file's `count`; and a note."""
    if own_ids is not None and ids is not None:
        return positions_of(
            ids, own_ids, str(path)
        ), f"The {what} in {path.name} are matched by id."
    if count != rows:
        fix = "give exactly one a row, in the same order"
        if count == rows + 1:
            fix += " (a first line that is a header must be a word such as 'label')"
        raise InputError(f"{path} has {count} {what} for {rows} rows of embeddings; {fix}")
    if own_ids is not None:
        check_in_row_order(own_ids, str(path))
    return np.arange(rows), f"The {what} in {path.name} are matched by row order."


def row_numbers(count: int, first: int = 0) -> list[str]:
    return [str(first + row) for row in range(count)]


def check_in_row_order(ids: Sequence[str], what: str) -> None:
    """Refuse to match a file by order, if its ids are row numbers that say otherwise."""
    countings = (row_numbers(len(ids), first) for first in (0, 1))
    if any(list(ids) != numbers and set(ids) == set(numbers) for numbers in countings):
        raise InputError(
            f"the ids in {what} are row numbers out of order, and the embeddings have no ids; "
            "sort the file by id, or remove its ids if its rows are already in order"
        )


def check_distinct(ids: Sequence[str], what: str) -> None:
    if len(set(ids)) < len(ids):
        name, count = Counter(ids).most_common(1)[0]
        raise InputError(f"{what} has the id {name!r} {count} times; give each example one row")


def positions_of(wanted: Sequence[str], held: Sequence[str], what: str) -> Ints:
    """Where each wanted id is among the held ones."""
    check_distinct(held, what)
    position = {name: index for index, name in enumerate(held)}
    if absent := [name for name in wanted if name not in position]:
        raise InputError(
            f"{what} lacks {len(absent)} of the {len(wanted)} ids of the embeddings "
            f"({itemize(absent, 3)}); its own {len(held)} ids are {itemize(held, 3)}"
        )
    return np.array([position[name] for name in wanted], dtype=np.int64)
