"""The tables that a folder or a `datasets` object holds: its parts, splits and shards."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from phasescope.core.errors import InputError
from phasescope.readers import files, names
from phasescope.readers.files import itemize
from phasescope.readers.probes.corpora import PARTS
from phasescope.readers.probes.one_table import CLASS_NAMES
from phasescope.readers.tables.formats import read_table_in_parts
from phasescope.readers.tables.table import Table, frame_of

Tables = Mapping[str, Callable[[], Iterator[Table]]]
"""By a name such as `qrels/test.tsv`, the means to read each table in parts."""

_SPLITS = ("test", "dev", "validation", "valid", "val", "eval", "train")  # In order of preference.
_PART_ROWS = 20_000
SUFFIXES = (*files.TABLE_SUFFIXES, *files.JSON_SUFFIXES, ".arrow")
_SHARD = re.compile(r"-\d+-of-\d+(-[0-9a-f]+)?")
_BOOKKEEPING = re.compile(r"(state|dataset_infos?|dataset_dict)\.json|cache-.*\.arrow")


def tables_in(folder: Path, found: Iterable[Path]) -> Tables:
    """Those of the folder's files that are tables. The shards of one are joined."""
    shards: dict[str, list[Path]] = {}
    for file in found:
        name = file.relative_to(folder).as_posix()
        is_table = files.suffix_of(file) in SUFFIXES or part_of(name) == "qrels"
        if is_table and not _BOOKKEEPING.fullmatch(file.name):
            shards.setdefault(_SHARD.sub("", name), []).append(file)
    return {name: partial(_read_shards, paths) for name, paths in shards.items()}


def part_of(name: str) -> str | None:
    """Which of queries, corpus and qrels a table is, by its name."""
    words = f" {names.words_of(name)} "
    called = (
        part for part in PARTS for word in PARTS[part] if f" {names.words_of(word)} " in words
    )
    return next(called, None)


def choose_split(among: Sequence[str], what: object, beside: str = "") -> tuple[str, list[str]]:
    """The table of the same split as `beside`, or else the most held-out; and a note on others."""
    order = [*(split for split in _SPLITS if split in _words(beside)), *_SPLITS]
    ranks = {n: min(map(order.index, _words(n) & {*order}), default=len(order)) for n in among}
    best = [name for name in among if ranks[name] == min(ranks.values())]
    if len(best) > 1:
        raise InputError(f"{what} holds the tables {itemize(best)}; give the one to use")
    others = [name for name in among if name != best[0]]
    return best[0], [f"{best[0]!r} is read, and not {itemize(others)}."] if others else []


def parts_of_file(path: Path) -> Iterator[Table]:
    """Any table that other commands read, or an Arrow file as `save_to_disk` writes it."""
    if files.suffix_of(path) != ".arrow":
        yield from read_table_in_parts(path)
        return
    import pyarrow as pa

    with files.reading(path), pa.memory_map(str(files.existing_file(path))) as file:
        cells = pa.ipc.open_stream(file).read_all()
    yield from parts_of_arrow(cells, path)


def is_table_object(given: Any) -> bool:
    """Whether it is a DataFrame, or a Dataset of `datasets`."""
    return (hasattr(given, "iloc") and hasattr(given, "columns")) or (
        hasattr(given, "save_to_disk") and not isinstance(given, Mapping)
    )


def parts_of_object(given: Any, name: str = "the table") -> Iterator[Table]:
    import pyarrow as pa

    with files.reading(name):
        if hasattr(given, "iloc"):
            cells = pa.Table.from_pandas(given.rename(columns=str), preserve_index=False)
        else:
            cells = given.with_format("arrow")
        yield from parts_of_arrow(cells, Path(name))


def parts_of_arrow(cells: Any, path: Path) -> Iterator[Table]:
    """The rows of an Arrow table, or of anything whose slices are such."""
    if not len(cells):
        raise InputError(f"{path} has no rows; a probe should have hundreds")
    for start in range(0, len(cells), _PART_ROWS):
        yield _table_of_arrow(cells[start : start + _PART_ROWS], path, start)


def _table_of_arrow(cells: Any, path: Path, start: int) -> Table:
    """`datasets` stores a class as a code, and the classes' names in the schema."""
    frame = frame_of(cells, range(start + 1, start + cells.num_rows + 1), "row")
    stated = json.loads((cells.schema.metadata or {}).get(b"huggingface", "{}"))
    frame.attrs[CLASS_NAMES] = {
        column: {str(code): name for code, name in enumerate(feature["names"])}
        for column, feature in stated.get("info", {}).get("features", {}).items()
        if "names" in feature
    }
    return Table(path, frame)


def _read_shards(paths: Sequence[Path]) -> Iterator[Table]:
    return chain.from_iterable(map(parts_of_file, paths))


def _words(name: str) -> set[str]:
    return set(names.words_of(name).split())
