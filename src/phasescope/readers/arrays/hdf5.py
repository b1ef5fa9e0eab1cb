"""HDF5 files, read a snapshot at a time. Nothing that lies in another file is ever opened."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.core import limits
from phasescope.core.errors import InputError, import_extra
from phasescope.readers import names
from phasescope.readers.arrays.axes import snapshots_first
from phasescope.readers.arrays.nested import Unreadable, flattened, without_unit_axes
from phasescope.readers.arrays.stored import StoredArray
from phasescope.readers.arrays.tensors import HeldArray
from phasescope.readers.files import reading

SIGNATURE = b"\x89HDF\r\n\x1a\n"
_BLOCK_BYTES = 2**28


def h5py() -> ModuleType:
    return import_extra("h5py", extra="science")


def open_file(path: Path) -> Any:
    """Without a lock, which a training job may hold and a network file system may lack."""
    return h5py().File(path, "r", locking=False)


@dataclass(frozen=True)
class Dataset:
    """One data set, or one field of it. MATLAB stores its axes in reverse, as `axes` can undo."""

    path: Path
    key: str
    stored_shape: tuple[int, ...]
    axes: tuple[int, ...]
    column: str | None = None
    _blocks: dict[int, NDArray[Any]] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, path: Path, node: Any, column: str | None = None) -> "Dataset":
        shape = node.shape + (node.dtype[column].shape if column else ())
        return cls(path.absolute(), node.name, shape, tuple(range(len(shape))), column)

    @property
    def what(self) -> str:
        return f"{self.path}, array {self.key!r}"

    @property
    def shape(self) -> tuple[int, ...]:
        return without_unit_axes(tuple(self.stored_shape[axis] for axis in self.axes))

    def transposed(self, order: tuple[int, ...]) -> "Dataset":
        return replace(self, axes=tuple(self.axes[axis] for axis in order))

    def read(self) -> NDArray[Any]:
        limits.check_values(math.prod(self.shape), self.what)
        with reading(self.what), open_file(self.path) as file:
            return self._load(file[self.key], ()).reshape(self.shape)

    def read_slice(self, index: int) -> NDArray[Any]:
        """A compressed chunk may span many snapshots, so those are loaded and kept together."""
        limits.check_values(each := math.prod(self.shape[1:]), self.what)
        for start, block in self._blocks.items():
            if start <= index < start + len(block):
                return block[index - start].copy()
        with reading(self.what), open_file(self.path) as file:
            node, axis = file[self.key], self.axes[0]
            is_last = axis == node.ndim - 1
            depth = node.shape[axis] if is_last else (node.chunks or (1,) * node.ndim)[axis]
            depth = max(1, min(depth, _BLOCK_BYTES // max(each * node.dtype.itemsize, 1)))
            start = index - index % depth
            block = self._load(node, (*[slice(None)] * axis, slice(start, start + depth)))
        self._blocks.clear()
        self._blocks[start] = block
        return block[index - start].copy()

    def _load(self, node: Any, part: tuple[slice, ...]) -> NDArray[Any]:
        values = _with_texts(np.asarray((node.fields(self.column) if self.column else node)[part]))
        return values.astype(values.dtype.newbyteorder("="), copy=False).transpose(self.axes)


def open_hdf5(path: Path) -> dict[str, StoredArray]:
    arrays: dict[str, StoredArray] = {}
    with open_file(path) as file:
        nodes = dict(walk(file, path))
        check_sizes(list(nodes.values()), path)
        for key, node in {"": file, **nodes}.items():
            if isinstance(node, Unreadable):
                arrays[key] = node
                continue
            if "pandas_type" in node.attrs:
                raise InputError(
                    f"{path} is a pandas HDFStore, which holds pickled Python objects; save the "
                    "table with to_parquet or to_csv"
                )
            if isinstance(node, h5py().Dataset):
                arrays |= _arrays_of(node, key, path)
            for name, values in _attributes(node).items():
                held = HeldArray(f"{path}, attribute {name!r}", values)
                arrays.setdefault(f"{key}/{name}".lstrip("/"), held)
    return snapshots_first(flattened(arrays), usually_pages=False)


def _attributes(node: Any) -> dict[str, NDArray[Any]]:
    """The steps, and labels if there is one for each row. An attribute may also label the axes."""
    found = {}
    if step := names.find(node.attrs, names.STEP):
        found[step] = np.asarray(node.attrs[step])
    if label := names.find(node.attrs, names.LABEL):
        members = [node] if isinstance(node, h5py().Dataset) else _own_members(node)
        rows = [(getattr(member, "shape", None) or ())[-2:-1] for member in members]
        if (labels := np.asarray(node.attrs[label])).ndim == 1 and labels.shape in rows:
            found[label] = _with_texts(labels)
    return found


def _own_members(group: Any) -> list[Any]:
    links = {name: group.get(name, getlink=True) for name in group}
    return [group[name] for name in links if isinstance(links[name], h5py().HardLink)]


def _with_texts(values: NDArray[Any]) -> NDArray[Any]:
    """Bytes become text, and the codes of an enumeration their names."""
    if enum := h5py().check_enum_dtype(values.dtype):
        named = {code: name for name, code in enum.items()}
        items = [named.get(code, str(code)) for code in values.ravel().tolist()]
    elif values.dtype.kind in "OS":
        items = values.ravel().tolist()
    else:
        return values
    texts = [t.decode(errors="backslashreplace") if isinstance(t, bytes) else t for t in items]
    return np.array(texts, dtype=str).reshape(values.shape)


def walk(group: Any, path: Path) -> Iterator[tuple[str, Any]]:
    """Every group and data set once, by its path. What lies elsewhere comes as `Unreadable`."""
    seen, waiting = {group.id}, [(group, "")]
    while waiting:
        parent, prefix = waiting.pop()
        for name in parent:
            link = parent.get(name, getlink=True)
            if isinstance(link, h5py().SoftLink) and _is_here(parent, link.path):
                continue  # Its target is listed under its own name.
            node = parent[name] if isinstance(link, h5py().HardLink) else None
            if node is None or lies_elsewhere(node):
                yield prefix + name, elsewhere(path, prefix + name)
            elif node.id not in seen:
                seen.add(node.id)
                yield prefix + name, node
                if isinstance(node, h5py().Group):
                    waiting.append((node, f"{prefix}{name}/"))


def _is_here(group: Any, target: str) -> bool:
    """Whether a soft link's target is in this file. A step on the way there may lead out of it."""
    node = group.file if target.startswith("/") else group
    for name in filter(None, target.split("/")):
        if not isinstance(node, h5py().Group):
            return False
        if not isinstance(node.get(name, getlink=True), h5py().HardLink):
            return False
        node = node[name]
    return not lies_elsewhere(node)


def lies_elsewhere(node: Any) -> bool:
    return isinstance(node, h5py().Dataset) and bool(node.is_virtual or node.external)


def elsewhere(path: Path, key: str) -> Unreadable:
    return Unreadable(
        f"{path}, array {key!r}, is a link to data in another file, which is never followed; "
        "give that file, or copy the data into this one"
    )


def check_sizes(nodes: list[Any], path: Path) -> None:
    """A data set may claim any shape and store nothing, and a chunk is unpacked whole."""
    claimed = sum(
        max(math.prod(node.shape or ()), math.prod(node.chunks or ())) * node.dtype.itemsize
        for node in nodes
        if isinstance(node, h5py().Dataset)
    )
    limits.check_compression(path.stat().st_size, claimed, str(path))


def _arrays_of(node: Any, key: str, path: Path) -> dict[str, StoredArray]:
    """A table of records gives one array for each of its fields."""
    arrays: dict[str, StoredArray] = {}
    for column in node.dtype.names or [None]:
        name, dtype = (f"{key}/{column}", node.dtype[column].base) if column else (key, node.dtype)
        if node.shape is not None and (dtype.kind in "fiubc" or h5py().check_string_dtype(dtype)):
            arrays[name] = Dataset.of(path, node, column)
        else:
            arrays[name] = Unreadable(f"{path}, array {name!r}, holds neither numbers nor text")
    return arrays
