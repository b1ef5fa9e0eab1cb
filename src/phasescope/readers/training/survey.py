"""One pass over the training data, which keeps three numbers a row and a fixed sample."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from phasescope.core.arrays import Ints
from phasescope.core.errors import InputError
from phasescope.core.training_set import TrainingSet
from phasescope.readers.probes import ColumnNames, ProbeSource
from phasescope.readers.probes.examples import Reader
from phasescope.readers.probes.pictures import thumbnails_of
from phasescope.readers.training.contents import UNREADABLE, Contents, size_of, stacked
from phasescope.readers.training.duplicates import duplicates_of
from phasescope.readers.training.leaks import LeakSearch
from phasescope.recording.examples import Examples

Kind = Literal["retrieval", "pairs", "labels", "inputs"]

# So many rows are embedded by default. The larger number is always held, to name duplicates from.
_ON_A_CPU, _ON_AN_ACCELERATOR = 10_000, 50_000
_MOST_HELD_BYTES = 2**29
_MOST_THUMBNAILS = 500


class _Record(NamedTuple):
    """One example with its label, or one pair with its score. `turn` is its place in the draw."""

    turn: float
    row: int
    items: list[Any]
    keys: list[int]
    names: list[str]
    value: Any


class Sample(NamedTuple):
    """Training rows to embed, and for each row of their snapshot its input and its name."""

    examples: Examples
    items: list[Any]
    names: list[str]

    def named(self, facts: TrainingSet, rows: Iterable[int]) -> TrainingSet:
        """The facts, with the names of these rows and the first ones' images."""
        names = {row: self.names[row] for row in rows if self.names[row]}
        files = [row for row in names if isinstance(self.items[row], Path)][:_MOST_THUMBNAILS]
        small = zip(files, thumbnails_of(self.items[row] for row in files), strict=True)
        images = {names[row]: image for row, image in small if not isinstance(image, str)}
        return replace(facts, names=names, thumbnails=images)


class Survey:
    """What the training data shares with some probes, its duplicates, and a sample of its rows.

    Args:
        source: What to call the data.
        probes: By the names that their run gives them.
        most: How many rows the user wants checked for suspects. With 0, only leaks are sought.
        is_whole: If not, training sees more than is read, so to find no leak shows nothing.

    Attributes:
        rows: How many have been read.
        path: The file or folder that holds them, if any.
    """

    def __init__(
        self,
        source: str,
        probes: Mapping[str, Examples],
        most: int | None,
        *,
        is_whole: bool = True,
    ) -> None:
        if most is not None and most < 0:
            raise InputError(f"the number of training rows to check is {most}; give 0 or more")
        self.source, self.most, self.rows, self._first = source, most, 0, ("", 0)
        self.path: Path | None = None
        contents = {name: Contents.of(probe) for name, probe in probes.items()}
        self._searches = {
            name: LeakSearch(probes[name], own)
            for name, own in contents.items()
            if own and _has_a_row_an_input(probes[name])
        }
        self._basis, self._is_whole = next(iter(probes.values())), is_whole
        self._room = 0 if most == 0 else max(most or 0, _ON_AN_ACCELERATOR)
        self._draw = np.random.default_rng(0)
        self._held: dict[Kind, list[_Record]] = {}
        self._tables: dict[tuple[Literal["labels", "document"], str], list[Ints]] = {}
        self._labels: dict[str, int] = {}

    def read(
        self, parts: Iterable[tuple[Examples, int]], prefix: str = "", *, leaks_only: bool = False
    ) -> None:
        """Take further parts, each with the number of rows that it spans.

        `prefix` tells several data sets apart. It goes before their labels, and duplicates are
        sought within each, since a batch is drawn from one.
        """
        for part, rows in parts:
            if (contents := Contents.of(part)) is None:
                raise InputError(
                    f"the inputs of {self.source} are no texts, image files or arrays; give such"
                )
            self._first = self._first if self.rows else (part.note, rows)
            for search in self._searches.values():
                search.look_in(part, contents)
            if self._room and rows and not leaks_only:
                self._keep(part, contents, self._draw.random(rows), prefix)
            self.rows += rows

    @property
    def note(self) -> str:
        """How the data was understood."""
        note, rows = self._first
        where = f" Its first {rows:,}:" if note and rows < self.rows else ""
        return f"Read {self.rows:,} training rows from {self.source}.{where} {note}".strip()

    @cached_property
    def facts(self) -> TrainingSet:
        """Ask only when all has been read."""
        leaks = {name: leak for name, one in self._searches.items() if (leak := one.leak)}
        leaks = {name: leak for name, leak in leaks.items() if self._is_whole or leak.examples}
        held = chain(*self._held.values())
        names = {key: name for one in held for key, name in zip(one.keys, one.names, strict=True)}
        duplicates, counts = [], Counter[str]()
        for (kind, _), tables in self._tables.items():
            groups, count = duplicates_of(kind, np.concatenate(tables), names, list(self._labels))
            duplicates += groups
            counts[kind] += count
        return TrainingSet(self.source, self.rows, leaks, tuple(duplicates), dict(+counts))

    def check_comparable(self) -> None:
        """Once all has been read, refuse data that no probe could be compared with."""
        if not self._searches:
            raise InputError(
                "the probe cannot be compared with training data; give its inputs as texts, image "
                "files or arrays with a row for each example, and not as a DataLoader"
            )
        if not self.facts.leaks:
            raise InputError(
                f"{self.source} holds another kind of examples than the probe, such as texts for "
                "images or single texts for pairs; give the data that the model was trained on"
            )

    def affordable(self, device: str) -> int:
        """How many rows to check for suspects, on this type of device."""
        usual = _ON_A_CPU if device == "cpu" else _ON_AN_ACCELERATOR
        return usual if self.most is None else self.most

    def sample(self, most: int) -> Sample | None:
        """At most so many examples or pairs, in their order. A larger sample holds a smaller one.

        Of data of several kinds, it takes the probe's kind. Bare inputs would show nothing.
        """
        kinds = [kind for kind in (_kind_of(self._basis), *self._held) if kind != "inputs"]
        held = next(filter(None, map(self._held.get, kinds)), [])
        if len(records := sorted(held[:most], key=lambda record: record.row)) < 3:
            return None
        kind = next(kind for kind in kinds if self._held.get(kind))
        sides = list(zip(*(record.items for record in records), strict=True))
        names = list(chain(*zip(*(record.names for record in records), strict=True)))
        values, rows = [record.value for record in records], np.arange(len(records))
        if kind == "labels":
            examples = Examples(stacked(sides[0]), values)
        elif kind == "pairs":
            if min(values) == max(values):  # They have no order that a model could be scored on.
                return None
            pairs = np.column_stack([rows, len(rows) + rows, values])
            examples = Examples(stacked([*sides[0], *sides[1]]), pairs=pairs)
        else:
            return _search_of(records, self.source)
        examples.source = self.source
        sample = examples.as_training([record.row for record in records])
        return Sample(sample, list(chain(*sides)), names)

    def _keep(self, part: Examples, contents: Contents, turns: Any, prefix: str) -> None:
        kind, records = _kind_of(part), part.records
        sides = records[:, 1:] if kind in ("retrieval", "pairs") else records[:, 1:2]
        keys, rows = contents.keys[sides], self.rows + records[:, 0]
        values: Any = part.probe.pairs.scores if part.probe.pairs else np.zeros(len(rows))
        sound = (keys != UNREADABLE).all(axis=1)
        if kind == "labels" and (labels := part.probe.labels):
            known, values = self._labels, np.array([prefix + name for name in labels.names], object)
            codes = np.array([known.setdefault(name, len(known)) for name in values])[labels.codes]
            values = values[labels.codes]
            self._tables.setdefault(("labels", prefix), []).append(np.c_[rows, keys, codes][sound])
        elif kind == "retrieval":
            table = np.c_[rows, keys[:, 1], rows]
            self._tables.setdefault(("document", prefix), []).append(table[sound])
        size = sum(size_of(contents.items[row]) for row in sides[0])
        self._room = min(self._room, max(_MOST_HELD_BYTES // max(size, 1), 1))
        # Each row draws a number, and the lowest are held. How the rows came in parts is no matter.
        held, turns = self._held.setdefault(kind, []), turns[records[:, 0]]
        bar = held[-1].turn if len(held) >= self._room else 1
        drawn = np.flatnonzero(sound & (turns < bar))
        names = part.probe.ids or [""] * len(contents.items)
        for place in drawn[np.argsort(turns[drawn], kind="stable")][: self._room].tolist():
            own = sides[place].tolist()
            # A copy, since a row of an array would keep its whole part in memory.
            items = [deepcopy(contents.items[row]) for row in own]
            called = [names[row] for row in own]
            turn, row = float(turns[place]), int(rows[place])
            held.append(_Record(turn, row, items, keys[place].tolist(), called, values[place]))
        held.sort(key=lambda record: record.turn)
        del held[self._room :]


def read_with_training(
    probe: ProbeSource, train: Any, columns: ColumnNames | None = None, most: int | None = 0
) -> tuple[dict[str, Examples], Survey | None]:
    """The probes by name, and the survey of the training data if there is any.

    `columns` apply wherever they are found. `most` is as for `Survey`.
    """
    reader = Reader(columns)
    if train is None:
        return reader.probes(probe), None
    parts = reader.training_parts(train)
    first = next(parts)  # Its columns may be those that were named.
    probes = reader.probes(probe)
    return probes, survey_of(train, chain([first], parts), probes, most)


def survey_of(
    train: Any,
    parts: Iterable[tuple[Examples, int]],
    probes: Mapping[str, Examples],
    most: int | None,
) -> Survey:
    """Read the parts of the data `train`, and refuse data that no probe can be compared with."""
    path = Path(train).expanduser() if isinstance(train, str | os.PathLike) else None
    survey = Survey(path.absolute().name if path else type(train).__name__, probes, most)
    survey.path = path
    survey.read(parts)
    survey.check_comparable()
    return survey


def _has_a_row_an_input(examples: Examples) -> bool:
    """A user's `embed` may give several views of each, in an order that only it knows."""
    facts = (examples.probe.labels, examples.probe.groups)
    return all(len(known) == sum(examples.counts) for known in facts if known is not None)


def _kind_of(examples: Examples) -> Kind:
    if examples.is_retrieval:
        return "retrieval"
    return "pairs" if examples.probe.pairs else "labels" if examples.probe.labels else "inputs"


def _search_of(records: list[_Record], source: str) -> Sample:
    """Equal queries are one, and so are equal documents, as in a probe."""
    places: tuple[dict[int, int], ...] = {}, {}
    items, names = (list[Any](), list[Any]()), (list[str](), list[str]())
    for record in records:
        for side, key in enumerate(record.keys):
            if places[side].setdefault(key, len(places[side])) == len(items[side]):
                items[side].append(record.items[side])
                names[side].append(record.names[side])
    relevant = [(places[0][record.keys[0]], places[1][record.keys[1]]) for record in records]
    examples = Examples(queries=stacked(items[0]), documents=stacked(items[1]), relevant=relevant)
    examples.probe, examples.source = examples.as_retrieval(*examples.counts), source
    sample = examples.as_training([record.row for record in records])
    return Sample(sample, [*items[0], *items[1]], [*names[0], *names[1]])
