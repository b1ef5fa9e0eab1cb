"""An evaluation set, in whatever form its owner keeps it, as `Examples`."""

import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from phasescope.core.errors import InputError
from phasescope.core.probe import Probe
from phasescope.readers import files, names
from phasescope.readers.arrays.formats import is_array_file, read_arrays
from phasescope.readers.files import itemize
from phasescope.readers.probes import evaluators, pictures, splits
from phasescope.readers.probes.columns import ColumnNames, Columns, checked_names
from phasescope.readers.probes.corpora import PARTS, examples_by_ids, examples_of_parts
from phasescope.readers.probes.one_table import examples_of_table
from phasescope.readers.tables.formats import joined
from phasescope.readers.tables.table import Table
from phasescope.recording.examples import UNNAMED, Examples, are_named, named_examples

ProbeSource = Any
"""What `read_probe` takes, or a list of such, or a mapping of them by name."""

_LOG = logging.getLogger(__name__)
_FEWEST_ROWS = 50


def read_probe(source: Any, columns: ColumnNames | None = None) -> Examples:
    """Read an evaluation set. docs/reference/evaluation-sets.md lists the layouts.

    Args:
        source: A file or a folder; a DataFrame; a Dataset or DatasetDict of `datasets`; an
            evaluator of sentence-transformers; or a mapping or object with `queries`, `corpus`
            and `relevant_docs`.
        columns: The column of each role whose name is not a usual one, as {"query": "issue"}.
    """
    return Reader(columns).read_all({UNNAMED: source})[UNNAMED]


def read_probes(sources: ProbeSource, columns: ColumnNames | None = None) -> dict[str, Examples]:
    """Read each probe, under its given name or its own. `columns` apply wherever they are found."""
    return Reader(columns).probes(sources)


def examples_to_embed(inputs: Any, facts: dict[str, Any]) -> dict[str, Examples]:
    """A callback's probes. `facts` are arguments of `Examples`, for bare inputs."""
    stray = [name for name in facts if facts[name] is not None]
    if isinstance(inputs, Examples) or are_named(inputs):
        if stray:
            raise InputError(f"give `{stray[0]}` to the Examples that it belongs to")
    elif stray or not (isinstance(inputs, str | Path) or _is_set(inputs) or _are_sets(inputs)):
        inputs = Examples(inputs, **facts)
    probes = read_probes(inputs)
    is_named = len(probes) > 1 or (isinstance(inputs, Mapping) and not _is_set(inputs))
    probes = named_examples(probes if is_named else probes.popitem()[1])
    for examples in probes.values():
        if not examples.parts:
            raise InputError("each probe needs its inputs, or its queries and documents")
        if examples.note:
            level = logging.WARNING if examples.cautions else logging.INFO
            _LOG.log(level, "phasescope read the probe %s: %s", examples.source, examples.note)
    return probes


def _is_set(given: Any) -> bool:
    """Whether it is one evaluation set, as opposed to several or to a model's bare inputs."""
    if isinstance(given, str | os.PathLike):
        with suppress(OSError, RuntimeError):  # Not every text can be a path.
            path = Path(given).expanduser()
            return files.suffix_of(path) in (*splits.SUFFIXES, ".npz") or path.is_dir()
        return False
    if splits.is_table_object(given):
        return "input_ids" not in getattr(given, "column_names", ())
    is_dataset_dict = hasattr(given, "save_to_disk")
    return is_dataset_dict or evaluators.is_evaluator(given) or _parts_of(given) is not None


def _are_sets(given: Any) -> bool:
    """Whether it is several. A text may happen to name a folder, so paths count only if all do."""
    parts = list(given.values()) if isinstance(given, Mapping) else given
    if not isinstance(parts, list | tuple) or not parts:
        return False
    return all(map(_is_set, parts)) or any(map(evaluators.is_evaluator, parts))


def _by_name(sources: ProbeSource) -> tuple[dict[str, Any], list[str]]:
    """Each single source, and a sentence on any evaluator among several that cannot be one."""
    if isinstance(sources, Mapping) and not _is_set(sources):
        return dict(sources), []
    given = list(sources) if isinstance(sources, list | tuple) else [sources]
    if given and all(map(evaluators.is_evaluator, given)):
        given = [part for one in given for part in evaluators.evaluators_in(one)]
        read = list(filter(evaluators.is_readable, given)) or given[:1]
        own = [(one.name or "probe").replace("/", "-") for one in read if hasattr(one, "name")]
        own = own if len(set(own)) == len(read) else [f"probe-{n + 1}" for n in range(len(read))]
        others = [f"The {type(one).__name__} is no probe." for one in given if one not in read]
        return dict(zip(own, read, strict=True)), others
    stems = [
        Path(s).absolute().stem if isinstance(s, str | os.PathLike) else "probe" for s in given
    ]
    if len(set(stems)) < len(stems):
        raise InputError(f"two probes are called {max(stems, key=stems.count)!r}; rename one")
    return dict(zip(stems, given, strict=True)), []


def _parts_of(given: Any) -> list[Any] | None:
    """The queries, corpus and judgements of a mapping or an object that holds all three."""
    held = given if isinstance(given, Mapping) else getattr(given, "__dict__", {})
    keys = [key for key in held if isinstance(key, str)]
    parts = [held.get(names.find(keys, PARTS[part])) for part in ("queries", "corpus", "qrels")]
    return parts if all(isinstance(part, Mapping) for part in parts) else None


class _Rows(NamedTuple):
    """A table that is still to be read. The paths of its images begin in the folder `home`."""

    parts: Iterator[Table]
    home: Path
    cautions: Sequence[str] = ()


class Reader:
    """Reads sources with the user's names of columns, and remembers where it looked for them."""

    def __init__(self, columns: ColumnNames | None) -> None:
        self._named, self._tables = checked_names(columns), list[Columns]()

    def probes(self, sources: ProbeSource) -> dict[str, Examples]:
        named, skipped = _by_name(sources)
        if not named:
            raise InputError("there is no probe; give an evaluation set, or a folder of images")
        probes = self.read_all(named)
        next(iter(probes.values())).noting(cautions=skipped)
        return probes

    def read_all(self, sources: Mapping[str, Any]) -> dict[str, Examples]:
        try:
            probes = {name: self._read(source) for name, source in sources.items()}
        except InputError:
            if len(sources) == 1:
                self._check_names()  # A misspelt name is the likelier cause.
            raise
        self._check_names()
        return probes

    def training_parts(self, source: Any) -> Iterator[tuple[Examples, int]]:
        """Training data, a table's some rows at a time, and how many rows each part spans.

        Of several splits it takes "train". Rows with no label or no relevant document come apart,
        as bare texts that span no further rows, since they may still leak.
        """
        if isinstance(found := self._open(source, "train"), Examples):
            yield found, int(found.records[:, 0].max()) + 1
            return
        for part in _alike(found.parts, self._columns):
            columns = Columns(part, self._named, is_part=True)
            examples = examples_of_table(columns, found.home).noting(*found.cautions)
            yield examples, len(part)
            if column := columns.find("query") or columns.find("text"):
                others = np.setdiff1d(np.arange(len(part)), examples.records[:, 0])
                if texts := list(filter(None, part.take(others).written(column))):
                    yield Examples(texts), 0

    def _read(self, source: Any) -> Examples:
        if isinstance(source, Examples | Probe):
            return named_examples(source)[UNNAMED]
        if isinstance(examples := self._open(source), _Rows):
            table, (_, home, cautions) = joined(examples.parts), examples
            examples = examples_of_table(self._columns(table), home).noting(cautions=cautions)
            if len(examples.probe.ids or ()) < 3:
                raise InputError(
                    f"{table.path} has too few texts to compare; a probe should have hundreds"
                )
        if examples.has_images:
            pictures.add_thumbnails(examples)
        if isinstance(source, str | os.PathLike):
            examples.path = Path(source).expanduser()
        examples.source = str(examples.path or type(source).__name__)
        return examples

    def _open(self, source: Any, split: str = "") -> Examples | _Rows:
        if isinstance(source, Examples):
            return source
        if isinstance(source, str | os.PathLike):
            path = Path(source).expanduser()
            return self._folder(path, split) if path.is_dir() else self._file(path)
        if evaluators.is_evaluator(source):
            return evaluators.examples_of_evaluator(source)
        if splits.is_table_object(source):
            return _Rows(splits.parts_of_object(source), Path())
        if parts := _parts_of(source):
            return examples_by_ids(parts[0], parts[1], parts[2], "the probe")
        if isinstance(source, Mapping) and all(map(splits.is_table_object, source.values())):
            tables = {str(n): partial(splits.parts_of_object, source[n], str(n)) for n in source}
            return self._several(tables, "the dataset", Path(), split)
        raise InputError(
            f"a {type(source).__name__} is no {'training' if split else 'evaluation'} set; give a "
            "path, a table, an evaluator or Examples"
        )

    def _check_names(self) -> None:
        if self._tables and (missing := set.intersection(*(one.missing for one in self._tables))):
            table = self._tables[0].table
            raise InputError(
                f"{table.path} has no column {min(missing)!r}; its columns are "
                f"{itemize(table.columns, 12)}"
            )

    def _columns(self, table: Table) -> Columns:
        self._tables.append(Columns(table, self._named))
        return self._tables[-1]

    def _file(self, path: Path) -> Examples | _Rows:
        from phasescope.readers.tables.records import is_many_lines

        if is_array_file(path):
            return self._arrays(path)
        whole = files.existing_file(path).absolute()
        for home in (whole.parent.parent, whole.parent):  # Judgements choose their set's split.
            name = whole.relative_to(home).as_posix()
            if splits.part_of(name.partition("/")[0]) == "qrels":
                near = [*files.visible_files(home), *files.visible_files(home, "*/*")]
                tables = splits.tables_in(home, near)
                others = {
                    n: tables[n] for n in tables if splits.part_of(n) in ("queries", "corpus")
                }
                if len(set(map(splits.part_of, others))) == 2:
                    own = {name: partial(splits.parts_of_file, path)}
                    return self._several(own | others, path, home)
        document = None
        if files.suffix_of(path) == ".json" and not is_many_lines(path):
            with suppress(json.JSONDecodeError, RecursionError):  # It may be JSON Lines.
                document = json.loads(files.read_text(path))
        with files.reading(path):
            if parts := _parts_of(document):
                return examples_by_ids(parts[0], parts[1], parts[2], path)
            if isinstance(document, dict) and {"images", "annotations"} <= document.keys():
                return pictures.examples_of_coco(document, path)
        return _Rows(splits.parts_of_file(path), path.parent)

    def _arrays(self, path: Path) -> Examples | _Rows:
        import pyarrow as pa

        arrays = {
            n: a.astype(str) if a.dtype.kind == "S" else a for n, a in read_arrays(path).items()
        }
        if not any(array.dtype.kind in "UO" for array in arrays.values()) or names.find(
            arrays, names.PLAIN_EMBEDDINGS
        ):
            raise InputError(
                f"{path} holds the arrays {itemize(arrays)}, and a probe is texts or image files "
                "for a model to embed; if these are embeddings, give them to `analyze` or `risk`"
            )
        keys = [
            names.find(arrays, part) for part in (names.QUERIES, names.DOCUMENTS, names.RELEVANT)
        ]
        if all(keys) and arrays[str(keys[2])].ndim == 2:
            queries, documents, relevant = (arrays.pop(str(key)) for key in keys)
            return Examples(queries=queries, documents=documents, relevant=relevant).noting(
                f"{len(queries):,} queries and {len(documents):,} documents.",
                cautions=[f"Not used: the arrays {itemize(arrays)}."] if arrays else [],
            )
        if len({array.shape[:1] for array in arrays.values()}) > 1:
            raise InputError(
                f"the arrays {itemize(arrays)} of {path} differ in length; give one value a row"
            )
        with files.reading(path):
            cells = pa.table({name: array.tolist() for name, array in arrays.items()})
        return _Rows(splits.parts_of_arrow(cells, path), path.parent)

    def _folder(self, folder: Path, split: str) -> Examples | _Rows:
        folder = pictures.training_folder(folder) if split else folder
        found = files.visible_files(folder, "**/*")
        tables = splits.tables_in(folder, found)
        if any(files.suffix_of(file) in files.IMAGE_SUFFIXES for file in found):
            # As in the image folders of `datasets`. Other tables there are no part of the probe.
            if listed := [name for name in tables if name.startswith("metadata.")]:
                return _Rows(tables[listed[0]](), folder)
            if "corpus" not in map(splits.part_of, tables):
                return pictures.examples_of_images(folder)
        if len(tables) == 1 and (only := folder / next(iter(tables))).is_file():
            return self._file(only)
        if tables:
            return self._several(tables, folder, folder, split)
        return pictures.examples_of_images(folder)

    def _several(
        self, tables: splits.Tables, what: object, home: Path, split: str = ""
    ) -> Examples | _Rows:
        """The three parts of a retrieval set, or else one split of a table."""
        parts = {part: [n for n in tables if splits.part_of(n) == part] for part in PARTS}
        if not (parts["queries"] and parts["corpus"]):
            if parts["qrels"]:
                raise InputError(
                    f"{what} has judgements, but not both queries and a corpus beside them"
                )
            name, notes = splits.choose_split(list(tables), what, split)
            return _Rows(tables[name](), home, notes)
        # MTEB's judgements are its default subset, which lies in `data/`.
        parts["qrels"] = parts["qrels"] or [
            n
            for n in tables
            if n.partition("/")[0] in ("data", "default") and not splits.part_of(n)
        ]
        chosen, notes = dict[str, str](), []
        for part in filter(parts.get, PARTS):
            beside = " ".join(chosen.values()) or split
            chosen[part], more = splits.choose_split(parts[part], what, beside)
            notes += more
        read = {part: joined(tables[name]()) for part, name in chosen.items()}
        queries, corpus = self._columns(read["queries"]), self._columns(read["corpus"])
        return examples_of_parts(queries, corpus, read.get("qrels"), what).noting(cautions=notes)


def _alike(parts: Iterator[Table], columns_of: Callable[[Table], Columns]) -> Iterator[Table]:
    """Parts that all have the header of the first, and none so short as to hide the layout."""
    first = next(parts)
    held = columns_of(first).table
    header = dict(zip(first.columns, held.columns, strict=True))
    for part in parts:
        part = replace(part, frame=part.frame.rename(columns=header), has_header=held.has_header)
        if min(len(held), len(part)) < _FEWEST_ROWS:
            held = joined(iter([held, part]))
        else:
            yield held
            held = part
    yield held
