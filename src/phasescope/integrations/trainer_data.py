"""A trainer's own data set, read in the form that the probe has."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from torch.utils.data import IterableDataset

from phasescope.core.arrays import to_numpy
from phasescope.core.errors import InputError
from phasescope.integrations.conventions import NOT_TEXTS
from phasescope.readers import names
from phasescope.readers.probes.examples import Reader
from phasescope.readers.training import Survey
from phasescope.readers.training.contents import size_of, stacked
from phasescope.recording import Examples

Columns = dict[str, list[Any]]

MOST_ROWS_UNASKED = 2_000_000  # Reading these delays the first step by about a minute.
MOST_BYTES_UNASKED = 2**31
_ROWS_AT_ONCE, _BYTES_AT_ONCE = 20_000, 2**24  # As Python's objects, they take ten times the room.
_ONE_OWN_TRANSFORM = "add_dataset_name_transform"


def is_plain(data: Any) -> bool:
    """Whether the data is of a moderate size, and reading it runs none of the user's code.

    Such code may draw from a generator of its own, or fill a cache, and so change the training.
    """
    sets = list(_named(data).values())
    if not all(isinstance(one, list | tuple) or _is_plain_table(one) for one in sets):
        return False
    return sum(map(len, sets)) <= MOST_ROWS_UNASKED and sum(map(_size, sets)) <= MOST_BYTES_UNASKED


def read_trainers_data(
    survey: Survey, data: Any, probe: Examples, tokenizer: Any, *, by_position: bool
) -> None:
    """Let a survey read a data set whose rows are mappings, or several by name.

    With `by_position`, columns have their roles as in sentence-transformers, whatever their names.
    """
    sets, inputs = _named(data), next(iter(probe.parts.values()))
    if any(
        isinstance(one, IterableDataset) or not hasattr(one, "__len__") for one in sets.values()
    ):
        raise InputError("the trainer's data is a stream; give its files as train=")
    are_texts = isinstance(inputs, list) and isinstance(inputs[0], str)
    for name, dataset in sets.items():
        for columns in _in_parts(dataset):
            if are_texts:
                table = _texts(columns, tokenizer)
                parts = Reader(_roles(table) if by_position else None).training_parts(table)
            else:
                examples = Examples(_arrays(columns, inputs), _labels(columns))
                parts = iter([(examples, examples.counts[0])])
            survey.read(parts, f"{name}/" if len(sets) > 1 else "")


def _named(data: Any) -> Mapping[str, Any]:
    return data if isinstance(data, Mapping) else {"": data}


def _is_plain_table(dataset: Any) -> bool:
    """A Dataset of `datasets` with no transform, but for the one that names it in each batch."""
    if not hasattr(dataset, "save_to_disk"):
        return False
    transform = dataset.format["format_kwargs"].get("transform")
    is_librarys = getattr(getattr(transform, "func", None), "__name__", "") == _ONE_OWN_TRANSFORM
    return transform is None or (is_librarys and not transform.keywords.get("transform"))


def _size(dataset: Any) -> int:
    """About how many bytes its rows hold, going by the first."""
    if not len(dataset):
        return 0
    first = dataset.with_format("arrow")[:1] if _is_plain_table(dataset) else dataset[0]
    return size_of(first) * len(dataset)


def _in_parts(dataset: Any) -> Iterator[Columns]:
    """Parts of equal length, since a short last one might not show what its columns are."""
    count = max(
        len(dataset) // _ROWS_AT_ONCE, min(_size(dataset) // _BYTES_AT_ONCE, len(dataset) - 1)
    )
    cuts = np.linspace(0, len(dataset), count + 2).astype(int).tolist()
    is_table = _is_plain_table(dataset)
    cells = dataset.with_format("arrow") if is_table else dataset
    for start, end in pairwise(cuts):
        if is_table:
            columns = cells[start:end].to_pydict()
            for name, feature in dataset.features.items():
                if classes := dict(enumerate(getattr(feature, "names", ()))):
                    columns[name] = list(map(classes.get, columns[name]))
            yield columns
        elif rows := [dataset[row] for row in range(start, end)]:
            if not isinstance(rows[0], Mapping):
                raise InputError("the trainer's rows are no mappings; give the data as train=")
            yield {name: [row[name] for row in rows] for name in rows[0]}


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
