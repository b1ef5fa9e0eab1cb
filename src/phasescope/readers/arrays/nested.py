"""HDF5 and MATLAB files, whose arrays lie in nested groups. No link to another file is followed."""

import math
import posixpath
import struct
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.core import limits
from phasescope.core.errors import InputError, import_extra
from phasescope.readers import names
from phasescope.readers.arrays.stored import Arrays, Index, StoredArray
from phasescope.readers.files import first_bytes

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_BLOCK_BYTES = 2**28
_ELSEWHERE = (
    "is a link to data in another file, which is never followed; give that file, or copy the data "
    "into this one"
)
_MATLAB_OBJECT = (
    "is a MATLAB object or a sparse matrix, which cannot be read; convert it with cellstr, double, "
    "full or table2array"
)
_MATLAB_COMPRESSED = 15  # The type of an element that zlib packed.
# Which of the saved axes are time, the rows and the coordinates: as saved, as MATLAB's pages, and
# as Julia, R and Fortran write HDF5.
_AXES = ((0, 1, 2), (2, 0, 1), (2, 1, 0))
_STACKS = (*names.EMBEDDING_WORDS, "z", *names.QUERIES, *names.DOCUMENTS)


def open_hdf5(path: Path) -> dict[str, StoredArray]:
    """The data sets, each field of a table of records, and steps or labels among the attributes."""
    with _hdf5(path) as file:
        nodes, links = _nodes(file, path)
        arrays = {key: StoredArray.unreadable(_what(path, key), _ELSEWHERE) for key in links}
        for key, node in {"": file, **nodes}.items():
            if "pandas_type" in node.attrs:
                raise InputError(
                    f"{path} is a pandas HDFStore, which holds pickled Python objects; save the "
                    "table with to_parquet or to_csv"
                )
            for field in (node.dtype.names or [""]) if hasattr(node, "shape") else []:
                arrays[posixpath.join(key, field).rstrip("/")] = _dataset(path, node, field)
            for name, values in _attributes(key, node, nodes):
                held = StoredArray.held(f"{path}, attribute {name!r}", values)
                arrays.setdefault(posixpath.join(key, name), held)
    return _snapshots_first(_by_own_names(arrays), usually_pages=False)


def open_matlab(path: Path) -> dict[str, StoredArray]:
    """Each array has the shape that MATLAB shows, whichever version stored it."""
    pymatreader = import_extra("pymatreader", extra="science")
    if HDF5_SIGNATURE in first_bytes(path, 1024):
        with _hdf5(path) as file:
            for key in _nodes(file, path)[1]:
                raise InputError(f"{_what(path, key)} {_ELSEWHERE}")
    else:
        _check_unpacked_size(path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of MATLAB's objects, which are reported if needed.
        variables = pymatreader.read_mat(path, ignore_fields=["#subsystem#"])
    own = {name: value for name, value in variables.items() if not name.startswith("__")}
    return _snapshots_first(_by_own_names(dict(_variables(own, "", path))), usually_pages=True)


def _h5py() -> ModuleType:
    return import_extra("h5py", extra="science")


def _what(path: Path, key: str) -> str:
    return f"{path}, array {key!r},"


@contextmanager
def _hdf5(path: Path) -> Iterator[Any]:
    """Opened as a plain file, it needs no lock, and may be open in a notebook or a training job."""
    with path.open("rb") as stream, _h5py().File(stream, "r") as file:
        yield file


def _nodes(file: Any, path: Path) -> tuple[dict[str, Any], list[str]]:
    """The groups and data sets that the file itself stores, and the names of what lies outside."""
    found: dict[str, Any] = {}
    links: dict[str, Any] = {}
    file.visititems(found.__setitem__)
    file.visititems_links(links.__setitem__)
    datasets = {key: node for key, node in found.items() if hasattr(node, "shape")}
    outside = [key for key, node in datasets.items() if node.is_virtual or node.external]
    nodes = {key: node for key, node in found.items() if key not in outside}
    for key, link in links.items():
        target = posixpath.join("/", posixpath.dirname(key), getattr(link, "path", ""))
        is_here = isinstance(link, _h5py().SoftLink) and target.lstrip("/") in nodes
        outside += [] if is_here or isinstance(link, _h5py().HardLink) else [key]
    # A data set may claim any shape and store nothing, and a chunk is unpacked whole.
    claimed = sum(
        max(node.nbytes if node.shape else 0, math.prod(node.chunks or ()) * node.dtype.itemsize)
        for key, node in datasets.items()
        if key in nodes
    )
    limits.check_compression(path.stat().st_size, claimed, str(path))
    return nodes, outside


def _dataset(path: Path, node: Any, field: str) -> StoredArray:
    key, dtype = node.name, node.dtype[field] if field else node.dtype
    is_plain = dtype.base.kind in "fiubc" or _h5py().check_string_dtype(dtype.base)
    if node.shape is None or not is_plain:
        return StoredArray.unreadable(_what(path, key), "holds neither numbers nor text")
    shape = node.shape + dtype.shape
    shown = tuple(length for length in shape if length != 1) if len(shape) == 2 else shape
    # A compressed chunk may span many snapshots, and the last axis spans the whole file.
    depths, size = [*(node.chunks or [1] * node.ndim)[:-1], *shape[-1:]], max(node.nbytes, 1)

    def fetch(part: Index) -> NDArray[Any]:
        with _hdf5(path) as file:
            return _with_texts(np.asarray((file[key].fields(field) if field else file[key])[part]))

    @lru_cache(maxsize=1)
    def block(axis: int, start: int, stop: int) -> NDArray[Any]:
        return fetch((*[slice(None)] * axis, slice(start, stop)))

    def load(index: Any) -> NDArray[Any]:
        if not index:
            return fetch(()).reshape(shown)
        axis, at = len(index) - 1, index[-1]
        depth = max(1, min(depths[axis], _BLOCK_BYTES * shape[axis] // size))
        return block(axis, start := at - at % depth, start + depth).take(at - start, axis)

    return StoredArray(_what(path, key), shown, load)


def _attributes(key: str, node: Any, nodes: dict[str, Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    """The steps, and labels if there is one for each row. An attribute may also label the axes."""
    if step := names.find(node.attrs, names.STEP):
        yield step, np.asarray(node.attrs[step])
    if label := names.find(node.attrs, names.LABEL):
        members = [nodes[name] for name in nodes if key in (name, posixpath.dirname(name))]
        rows = [(getattr(member, "shape", None) or ())[-2:-1] for member in members]
        if (labels := np.asarray(node.attrs[label])).ndim == 1 and labels.shape in rows:
            yield label, _with_texts(labels)


def _with_texts(values: NDArray[Any]) -> NDArray[Any]:
    """Bytes become text, and the codes of an enumeration their names."""
    if enum := _h5py().check_enum_dtype(values.dtype):
        named = {code: name for name, code in enum.items()}
        items = [named.get(code, str(code)) for code in values.ravel().tolist()]
    elif values.dtype.kind in "OS":
        items = values.ravel().tolist()
    else:
        return values
    texts = [t.decode(errors="backslashreplace") if isinstance(t, bytes) else t for t in items]
    return np.array(texts, dtype=str).reshape(values.shape)


def _check_unpacked_size(path: Path) -> None:
    """MATLAB's headers do not tell what cells and structs unpack to, so it is counted."""
    size, unpacked = path.stat().st_size, 0
    with path.open("rb") as file:
        # Version 4 has no mark of the byte order, and no compression.
        order = {b"IM": "<II", b"MI": ">II"}.get(file.read(128)[-2:])
        while order and len(tag := file.read(8)) == 8:
            kind, length = struct.unpack(order, tag)
            end, stream = min(file.tell() + length, size), zlib.decompressobj()
            while kind == _MATLAB_COMPRESSED and file.tell() < end:
                unpacked += len(stream.decompress(file.read(min(2**14, end - file.tell()))))
                limits.check_compression(size, unpacked, str(path))
            file.seek(end)


def _variables(value: Any, key: str, path: Path) -> Iterator[tuple[str, StoredArray]]:
    """Take structs apart, and stack cells of one shape. Trials of unequal length stay apart."""
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _variables(member, posixpath.join(key, name), path)
    elif isinstance(value, list) and (
        any(isinstance(cell, dict | list | None) for cell in value)
        or len({np.shape(cell) for cell in value}) > 1
    ):
        for number, cell in enumerate(value, start=1):
            yield from _variables(cell, f"{key}_{number}", path)
    elif (values := np.asarray(value)).dtype.kind in "OV":
        yield key, StoredArray.unreadable(_what(path, key), _MATLAB_OBJECT)
    else:  # The rows of a matrix of characters are padded with spaces.
        values = np.char.rstrip(values) if values.dtype.kind == "U" else values
        yield key, StoredArray.held(_what(path, key), values)


def _by_own_names(by_path: Arrays) -> dict[str, StoredArray]:
    """Call each array by its own name, but by its whole path in a group that has a twin."""
    parts = {path: path.rpartition("/") for path in sorted(by_path, key=names.natural_order)}
    counts = Counter(name for _, _, name in parts.values())
    twins = {group for group, _, name in parts.values() if counts[name] > 1}
    arrays = {p if group in twins else name: by_path[p] for p, (group, _, name) in parts.items()}
    faulty = [name for name, array in arrays.items() if array.fault]
    needed = names.find(faulty, names.EMBEDDING_WORDS)  # No other array may pass for them.
    if needed or (faulty and all(n in faulty or names.find([n], names.STEP) for n in arrays)):
        arrays[needed or faulty[0]].read()
    return arrays


def _snapshots_first(arrays: dict[str, StoredArray], *, usually_pages: bool) -> dict[str, Any]:
    """Turn each stack that fits the counts of steps and labels in only one other order of its axes.

    MATLAB's users stack pages, as N×d×T, and with `usually_pages` that settles a tie.
    """
    beside = (names.find(arrays, names.STEP), names.find(arrays, names.LABEL))
    counts = {axis: arrays[name].shape for axis, name in enumerate(beside) if name}
    for key, array in arrays.items():
        if len(array.shape) == 3 and names.find([key], _STACKS):
            fit = [o for o in _AXES if all(n == (array.shape[o[i]],) for i, n in counts.items())]
            if fit and fit[0] != _AXES[0] and (usually_pages or len(fit) == 1):
                arrays[key] = _last_axis_first(array, fit[0])
    return arrays


def _last_axis_first(array: StoredArray, order: tuple[int, ...]) -> StoredArray:
    def load(index: Index) -> Any:
        if not index:
            return array.load(()).transpose(order)
        return array.load((slice(None), slice(None), *index)).transpose(order[1:])

    return StoredArray(array.what, tuple(array.shape[axis] for axis in order), load)
