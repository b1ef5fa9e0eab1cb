"""What HDF5 and MATLAB files share: arrays in nested groups, and entries that cannot be read."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from phasescope.core.errors import InputError
from phasescope.readers import names
from phasescope.readers.arrays.stored import StoredArray


@dataclass(frozen=True)
class Unreadable:
    """An entry that is no array, or lies in another file. It is a fault only if it is needed."""

    fault: str
    shape: tuple[int, ...] = (0,)

    def read(self) -> NDArray[Any]:
        raise InputError(self.fault)

    def read_slice(self, index: int) -> NDArray[Any]:
        raise InputError(self.fault)


def without_unit_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    """MATLAB has only matrices: a list is one row or one column, and a number is 1×1."""
    return tuple(length for length in shape if length != 1) if len(shape) == 2 else shape


def flattened(by_path: Mapping[str, StoredArray]) -> dict[str, StoredArray]:
    """Call each array by its own name, but by its whole path in a group that has a twin."""
    parts = {path: path.rpartition("/") for path in sorted(by_path, key=names.natural_order)}
    counts = Counter(name for _, _, name in parts.values())
    twins = {group for group, _, name in parts.values() if counts[name] > 1}
    arrays = {p if group in twins else name: by_path[p] for p, (group, _, name) in parts.items()}
    unreadable = [name for name, array in arrays.items() if isinstance(array, Unreadable)]
    if needed := names.find(unreadable, names.EMBEDDINGS[:-2]):
        arrays[needed].read()  # It must not be replaced by some other array in silence.
    if unreadable and all(name in unreadable or names.find([name], names.STEP) for name in arrays):
        arrays[unreadable[0]].read()
    return arrays


def in_group(arrays: Mapping[str, StoredArray], group: str) -> dict[str, StoredArray]:
    """The arrays whose path begins with this group, each by the rest of its path."""
    prefix = f"{group}/"
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}
