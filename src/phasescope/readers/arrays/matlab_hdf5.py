"""The variables of a MATLAB 7.3 file, in the forms that SciPy gives those of older ones."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.readers.arrays import hdf5
from phasescope.readers.arrays.nested import Unreadable

_NUMBERS = (
    "double",
    "single",
    "logical",
    *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)),
)


def load(path: Path) -> dict[str, Any]:
    with hdf5.open_file(path) as file:
        nodes = dict(hdf5.walk(file, path))
        hdf5.check_sizes(list(nodes.values()), path)
        reader = _Reader(path, file, nodes)
        return {name: reader.value(nodes[name]) for name in nodes if not set(name) & {"/", "#"}}


def unreadable_object(path: Path, name: str) -> Unreadable:
    return Unreadable(
        f"{path}, array {name!r}, is a MATLAB object or a sparse matrix, which cannot be read; "
        "convert it with cellstr, double, full or table2array"
    )


@dataclass(frozen=True)
class _Reader:
    """`nodes` holds all that the file itself stores, by path."""

    path: Path
    file: Any
    nodes: dict[str, Any]
    _known: dict[Any, Any] = field(default_factory=dict)

    def value(self, node: Any) -> Any:
        """Cells may refer to one node many times, or to themselves; each is read once."""
        if isinstance(node, Unreadable):
            return node
        if node.id not in self._known:
            self._known[node.id] = unreadable_object(self.path, node.name)
            value = self._convert(node)
            if not isinstance(value, dict) and not _is_cells(value):
                self._known[node.id] = value
            return value
        return self._known[node.id]

    def _convert(self, node: Any) -> Any:
        kind = np.asarray(node.attrs.get("MATLAB_class", b"")).astype(str).item()
        if hdf5.lies_elsewhere(node):
            return hdf5.elsewhere(self.path, node.name)
        if isinstance(node, hdf5.h5py().Group):
            return self._struct(node) if kind == "struct" else self._known[node.id]
        if node.attrs.get("MATLAB_empty"):
            return np.empty(0)
        if kind == "char":
            rows = np.ascontiguousarray(np.atleast_2d(node[()]).T, dtype="<u2")
            return np.array([row.tobytes().decode("utf-16-le") for row in rows])
        if hdf5.h5py().check_ref_dtype(node.dtype):
            return _as_cells([self.value(self.file[reference]) for reference in node[()].ravel()])
        if kind in (*_NUMBERS, "") and node.dtype.kind in "fiub":
            dataset = hdf5.Dataset.of(self.path, node)
            return replace(dataset, axes=dataset.axes[::-1])
        return self._known[node.id]

    def _struct(self, group: Any) -> Any:
        """In an array of structs, each field is a list of references with no class of its own."""
        keys = {name: f"{group.name}/{name}".lstrip("/") for name in group}
        members = {name: self.nodes[key] for name, key in keys.items() if key in self.nodes}
        fields = {name: self.value(node) for name, node in members.items()}
        are_lists = all(map(_is_cells, fields.values()))
        if fields and are_lists and not any("MATLAB_class" in n.attrs for n in members.values()):
            rows = zip(*fields.values(), strict=True)
            return _as_cells([dict(zip(fields, row, strict=True)) for row in rows])
        return fields


def _is_cells(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.hasobject


def _as_cells(values: list[Any]) -> NDArray[Any]:
    cells = np.empty(len(values), dtype=object)
    for index, value in enumerate(values):
        cells[index] = value
    return cells
