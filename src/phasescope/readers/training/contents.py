"""Single inputs of a model, and a number for each by which its copies are known."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from phasescope.core.arrays import Ints, to_numpy
from phasescope.core.errors import InputError
from phasescope.readers.probes.pictures import thumbnails_of
from phasescope.recording.examples import Examples, count_of

UNREADABLE = -1  # No hash is −1.
_MASK, _TOKENS = "attention_mask", "input_ids"


class Contents(NamedTuple):
    """The inputs of some examples, in the order of a snapshot's rows.

    Attributes:
        items: Each is a text, an image's path, an array, or a mapping of arrays.
        keys: Their 64-bit hashes, which hold within one process only.
        forms: For each part, what its inputs are. Only inputs of one form can be equal.
    """

    items: list[Any]
    keys: Ints
    forms: list[str]

    @classmethod
    def of(cls, examples: Examples) -> Self | None:
        """None for inputs that cannot be taken apart, such as a DataLoader or graphs."""
        parts = [_items(part) for part in examples.parts.values()]
        if not parts or not all(parts):
            return None
        keys = np.fromiter(chain.from_iterable(map(_keys, parts)), np.int64)
        return cls(list(chain(*parts)), keys, [_form(part[0]) for part in parts])


def stacked(items: Sequence[Any]) -> Any:
    """Items as a model's inputs again. Tokens are padded at the end, and masked there."""
    if isinstance(items[0], Mapping):
        return {name: stacked([item[name] for item in items]) for name in items[0]}
    if not isinstance(items[0], np.ndarray | np.generic):
        return list(items)
    shape = np.max([item.shape for item in items], axis=0).astype(int)
    whole = np.zeros((len(items), *shape), items[0].dtype)
    for row, item in enumerate(items):
        whole[row : row + 1][tuple(map(slice, (1, *item.shape)))] = item
    return whole


def size_of(item: Any) -> int:
    """The bytes in an item's arrays. Texts and paths count as none."""
    if isinstance(item, Mapping):
        return sum(map(size_of, item.values()))
    return int(getattr(item, "nbytes", 0))


def _items(part: Any) -> list[Any]:
    if isinstance(part, Mapping):
        columns = [_items(values) for values in part.values()]
        if any(len(column) != count_of(part) for column in columns):
            return []
        return [dict(zip(part, row, strict=True)) for row in zip(*columns, strict=True)]
    if isinstance(part, list) and part and isinstance(part[0], str | Path | np.ndarray):
        return part
    try:
        array = to_numpy(part) if hasattr(part, "__array__") else np.empty(0)
    except InputError:
        return []
    return list(array) if array.dtype.kind in "fiub" else []


def _form(item: Any) -> str:
    if isinstance(item, str | Path):
        return "texts" if isinstance(item, str) else "images"
    if isinstance(item, Mapping):
        return "tokens" if _TOKENS in item else " and ".join(map(_form, item.values()))
    return f"arrays of {item.size:,} values"


def _keys(items: list[Any]) -> Iterator[int]:
    if isinstance(items[0], str):
        return (hash(plain(text)) for text in items)
    if isinstance(items[0], Path):
        pixels = thumbnails_of(items)
        return (UNREADABLE if isinstance(one, str) else hash(one.tobytes()) for one in pixels)
    return map(_key_of_values, items)


def _key_of_values(item: Any) -> int:
    """Neither padding nor the type in which numbers are stored makes another example."""
    if not isinstance(item, Mapping):
        return hash(item.astype(np.float32).tobytes())
    if _TOKENS in item:
        return _key_of_values(item[_TOKENS][item[_MASK] > 0] if _MASK in item else item[_TOKENS])
    return hash(tuple(map(_key_of_values, item.values())))


class _Kept(dict[int, int | None]):
    """A table for `str.translate` that drops punctuation, spaces and invisible characters."""

    def __missing__(self, code: int) -> int | None:
        category = unicodedata.category(chr(code))
        self[code] = None if category[0] in "PZ" or category in ("Cc", "Cf") else code
        return self[code]


_KEPT = _Kept()
# A decimal point, a minus sign and the sharp of C# are no punctuation, so they become a symbol.
_MEANINGFUL = re.compile(r"[.#-](?:(?<=\d\.)(?=\d)|(?<=\w#)|(?<=-)(?<!\w-)(?=\d))")


def plain(text: str) -> str:
    """A text without its case, spacing and punctuation. Symbols stay, so that C is not C++."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return _MEANINGFUL.sub("^", folded).translate(_KEPT) or text
