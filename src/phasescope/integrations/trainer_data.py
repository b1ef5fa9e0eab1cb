"""A trainer's own data set, read in the form that the probe has."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

from phasescope.core.arrays import to_numpy
from phasescope.core.errors import InputError
from phasescope.integrations.conventions import NOT_TEXTS
from phasescope.readers import names
from phasescope.readers.probes.examples import Reader
from phasescope.readers.training import Survey
from phasescope.readers.training.contents import size_of, stacked
from phasescope.recording import Examples
from phasescope.recording.examples import count_of

Columns = dict[str, list[Any]]

MOST_ROWS_UNASKED = 2_000_000  # Reading these delays the first step by about a minute.
MOST_BYTES_UNASKED = 2**31
_ROWS_AT_ONCE, _BYTES_AT_ONCE = 20_000, 2**24  # As Python's objects, they take ten times the room.
_LIBRARYS_TRANSFORM = "add_dataset_name_transform"
_CAN_FORK = sys.platform == "linux"


class TrainersData(NamedTuple):
    """What a trainer tells of its data.

    Attributes:
        rows: A data set, or several by name. None if it cannot be found.
        seen: How many rows this process will train on in all steps, or 0 if that is not known.
        tokenizer: It turns tokens into texts again.
        by_position: Columns have their roles as in sentence-transformers, whatever their names.
    """

    rows: Any = None
    seen: float = 0
    tokenizer: Any = None
    by_position: bool = False

    def survey(self, probes: Mapping[str, Examples], most: int | None, *, insist: bool) -> Survey:
        """Read it. Unless the user insists, none of their code is run, and no large set is read.

        Without its transform, a table still shows leaks, but cannot show that there are none.
        """
        sets, probe = self._sets(insist=insist), next(iter(probes.values()))
        as_stored = not insist and any(map(_runs_code, sets.values()))
        survey = Survey("the trainer", probes, 0 if as_stored else most, is_whole=not as_stored)
        for name, dataset in sets.items():
            is_table = _is_table(dataset) and (as_stored or not _runs_code(dataset))
            for columns in _stored_parts(dataset) if is_table else _parts(dataset, probe):
                if as_stored:
                    survey.read(_all_texts(columns))
                else:
                    self._read(survey, columns, probe, f"{name}/" if len(sets) > 1 else "")
        if as_stored and not survey.facts.leaks:
            raise InputError("it has a transform; pass train=True to have that run")
        survey.check_comparable()
        return survey

    def _sets(self, *, insist: bool) -> dict[str, Any]:
        if self.rows is None:
            raise InputError("this trainer's data cannot be found; give the data set as train=")
        named = self.rows if isinstance(self.rows, Mapping) else {"": self.rows}
        sets = list(named.values())
        if any(isinstance(one, IterableDataset) or not hasattr(one, "__len__") for one in sets):
            raise InputError("the trainer's data is a stream; give its files as train=")
        if not insist:
            if not all(_is_table(one) or _is_list_of_mappings(one) for one in sets):
                raise InputError("it is no table; pass train=True to have it read")
            rows, size = sum(map(len, sets)), sum(map(_size, sets))
            if rows > MOST_ROWS_UNASKED or size > MOST_BYTES_UNASKED:
                raise InputError("it is very large; pass train=True to have it read")
        return {name: one for name, one in named.items() if len(one)}

    def _read(self, survey: Survey, columns: Columns, probe: Examples, prefix: str) -> None:
        inputs = next(iter(probe.parts.values()))
        if not (isinstance(inputs, list) and isinstance(inputs[0], str)):
            examples = Examples(_arrays(columns, inputs), _labels(columns))
            survey.read([(examples, examples.counts[0])], prefix)
            return
        table = _texts(columns, self.tokenizer)
        roles = _roles(table) if self.by_position else {}
        try:
            survey.read(list(Reader(roles).training_parts(table)), prefix)
        except InputError:
            if "text2" not in roles:
                raise
            # Classes of pairs, as in NLI, do not say how alike the two are. They may still leak.
            pairs = table[roles["text1"] + roles["text2"]].set_axis(["text1", "text2"], axis=1)
            survey.read(Reader(None).training_parts(pairs.assign(score=0)), leaks_only=True)


def _is_table(dataset: Any) -> bool:
    """Whether it is a Dataset of `datasets`."""
    return hasattr(dataset, "save_to_disk")


def _is_list_of_mappings(dataset: Any) -> bool:
    return type(dataset) in (list, tuple) and _are(dataset, Mapping)


def _runs_code(dataset: Any) -> bool:
    """Whether reading it runs any of the user's code."""
    if not _is_table(dataset):
        return type(dataset) not in (list, tuple, TensorDataset)
    transform = dataset.format["format_kwargs"].get("transform")
    # Each trainer of sentence-transformers wraps the transform in one more of its own.
    while getattr(getattr(transform, "func", None), "__name__", "") == _LIBRARYS_TRANSFORM:
        transform = transform.keywords.get("transform")
    return transform is not None


def _size(dataset: Any) -> int:
    """About how many bytes a table or a list holds, going by its first row."""
    if not len(dataset):
        return 0
    first = dataset.with_format("arrow")[:1] if _is_table(dataset) else dataset[0]
    return size_of(first) * len(dataset)


def _spans(rows: int, size: int) -> list[range]:
    """Parts of equal length, since a short last one might not show what its columns are."""
    cuts = max(rows // _ROWS_AT_ONCE, min(size // _BYTES_AT_ONCE, rows - 1))
    return [range(*ends) for ends in pairwise(np.linspace(0, rows, cuts + 2).astype(int).tolist())]


def _stored_parts(table: Any) -> Iterator[Columns]:
    cells = table.with_format("arrow")
    for span in _spans(len(table), _size(table)):
        columns = cells[span.start : span.stop].to_pydict()
        for name, feature in table.features.items():
            if classes := dict(enumerate(getattr(feature, "names", ()))):
                columns[name] = list(map(classes.get, columns[name]))
        yield columns


def _parts(dataset: Any, probe: Examples) -> Iterator[Columns]:
    """The user's code runs in a copy of this process, where that is safe to make.

    It may draw from a generator of its own, or fill a cache, and so would change the training.
    """
    inputs, apart = next(iter(probe.parts.values())), _runs_code(dataset) and _CAN_FORK
    roles = ("query", "document") if probe.is_retrieval else ("text", "label")
    roles_in_order = ("text1", "text2", "score") if probe.probe.pairs else roles

    def columns_of(rows: list[Any]) -> Columns:
        if not isinstance(rows[0], Mapping):
            items = (row if isinstance(row, list | tuple) else [row] for row in rows)
            rows = [dict(zip(roles_in_order, own, strict=False)) for own in items]
        return {name: [_plain(row[name]) for row in rows] for name in rows[0]}

    size = size_of(inputs) * len(dataset) // count_of(inputs)
    yield from DataLoader(
        dataset,
        batch_sampler=map(list, _spans(len(dataset), size)),
        collate_fn=columns_of,
        num_workers=int(apart),
        multiprocessing_context="fork" if apart else None,
        generator=torch.Generator().manual_seed(0),  # A resumed run then draws the same rows.
    )


def _plain(value: Any) -> Any:
    """A tensor would take an open file to leave its process, and there are too few of those."""
    return to_numpy(value)[()] if torch.is_tensor(value) else value


def _all_texts(columns: Columns) -> list[tuple[Examples, int]]:
    cells = chain.from_iterable(columns.values())
    if not (texts := [cell for cell in cells if isinstance(cell, str)]):
        raise InputError("it stores no texts; pass train=True to have its transform run")
    return [(Examples(texts), len(next(iter(columns.values()))))]


def _texts(columns: Columns, tokenizer: Any) -> pd.DataFrame:
    """The columns of single values. Tokens become a text again, where no text was kept."""
    if tokens := columns.get("input_ids"):
        texts = {n: own for n, own in columns.items() if _are(own, str) and n not in NOT_TEXTS}
        if not names.find(texts, names.TEXT):
            if tokenizer is None:
                raise InputError("the trainer has tokens and no tokenizer; give texts as train=")
            ids = [to_numpy(row).tolist() for row in tokens]
            texts = {"text": tokenizer.batch_decode(ids, skip_special_tokens=True)}
        labels = _labels(columns)
        return pd.DataFrame(texts | ({"label": labels} if labels else {}))
    return pd.DataFrame(columns)


def _roles(table: pd.DataFrame) -> dict[str, list[str]]:
    """The library's losses take a label by its name, and all else as inputs in their order."""
    inputs = [name for name in table.columns if name not in NOT_TEXTS]
    labels = [name for name in table.columns if name in NOT_TEXTS and name != "dataset_name"]
    labels = [name for name in labels if np.ndim(table[name].iloc[0]) == 0][:1]
    if not inputs or not all(_are(table[name].tolist(), str) for name in inputs):
        raise InputError("the trainer's columns are not all texts; give the data as train=")
    if len(inputs) == 1:
        return {"text": inputs, "label": labels or [""]}
    if len(inputs) == 2 and labels:  # The reader refuses a `label` that holds the classes of NLI.
        score = {} if labels == ["label"] else {"score": labels}
        return {"text1": inputs[:1], "text2": inputs[1:], **score}
    unused = {role: [""] for role in ("text1", "grade", "score")}
    return {"query": inputs[:1], "document": inputs[1:2], "negative": inputs[2:] or [""], **unused}


def _arrays(columns: Columns, like: Any) -> Any:
    """The columns that a mapping of tensors has too, or the one with a single tensor's shape."""
    if isinstance(like, Mapping) and set(like) <= set(columns):
        return {name: _as_rows_of(columns[name], like[name]) for name in like}
    shape = tuple(getattr(like, "shape", ()))[1:]
    if shape and (same := [own for own in columns.values() if np.shape(own[0]) == shape]):
        return _as_rows_of(same[0], like)
    raise InputError("the trainer's columns are not the probe's inputs; give the data as train=")


def _as_rows_of(column: Sequence[Any], like: Any) -> Any:
    return stacked([*map(to_numpy, column)]).astype(to_numpy(like[:1]).dtype)


def _labels(columns: Columns) -> list[Any] | None:
    """Classes, as opposed to the targets of a regression or of a language model."""
    column = columns.get("label") or columns.get("labels") or []
    column = [one.item() if getattr(one, "ndim", None) == 0 else one for one in column]
    return column if _are(column, str | Integral) else None


def _are(column: Sequence[Any], kind: Any) -> bool:
    return isinstance(next((one for one in column if one is not None), None), kind)
