"""Named layers: how what users pass maps to them, and which probe each one embeds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from phasescope.core.arrays import Floats, to_matrix
from phasescope.core.errors import InputError

UNNAMED = ""
QUERIES, DOCUMENTS = "queries", "documents"


@dataclass(frozen=True)
class Layout:
    """What a run's snapshots hold.

    Attributes:
        probes: The probes' names, in order. A run's only probe need have none.
        layers: For each layer in order, the name of its probe. Empty until the first snapshot.
        retrieval: Whether any probe holds queries and documents.
    """

    probes: tuple[str, ...] = (UNNAMED,)
    layers: Mapping[str, str] = field(default_factory=dict)
    retrieval: bool = False

    def to_json(self) -> dict[str, Any]:
        layers = [{"name": name, "probe": probe} for name, probe in self.layers.items()]
        return {"probes": list(self.probes), "layers": layers, "retrieval": self.retrieval}

    @classmethod
    def of_manifest(cls, manifest: Mapping[str, Any]) -> Self:
        """Until its first snapshot, a run reads as having one layer for each probe."""
        if manifest["format_version"] == 1:
            return cls(layers={UNNAMED: UNNAMED})
        probes = tuple(manifest["probes"])
        layers = {layer["name"]: layer["probe"] for layer in manifest["layers"]}
        if not probes or not set(layers.values()) <= set(probes):
            raise ValueError("a layer has no probe")
        return cls(probes, layers or {name: name for name in probes}, manifest["retrieval"])


class Layer(NamedTuple):
    """One array of a snapshot. `queries` counts its first rows, if they came apart as such."""

    probe: str
    embeddings: Floats
    queries: int | None


def to_layers(given: Any, probes: tuple[str, ...], when: str, *, finite: bool) -> dict[str, Layer]:
    """Flatten an array, or nested mappings of them, into layers in the order of their probes.

    Nested names are joined by "/". Where probes are named, a layer's name begins with its probe's.
    A mapping of just "queries" and "documents" is one layer, with the queries' rows first.
    """
    layers: dict[str, Layer] = {}
    for name, values in _leaves(given, UNNAMED):
        if name in layers:
            raise InputError(f"the embeddings {when} name the layer {name!r} twice")
        what = f"the embeddings {f'of {name!r} ' if name else ''}{when}"
        layers[name] = Layer(_probe_of(name, probes, what), *_matrix(values, what, finite=finite))
    if missing := [name for name in probes if all(x.probe != name for x in layers.values())]:
        lack = f"lack the probe {missing[0]!r}" if layers else "are an empty mapping"
        raise InputError(f"the embeddings {when} {lack}; record every probe at every snapshot")
    return dict(sorted(layers.items(), key=lambda item: probes.index(item[1].probe)))


def check_name(name: object, what: str) -> None:
    if not isinstance(name, str) or not name or name == "__metadata__":
        raise InputError(f"{name!r} cannot name a {what}; use a text such as 'backbone'")


def _leaves(given: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(given, Mapping) or set(given) == {QUERIES, DOCUMENTS}:
        yield prefix, given
        return
    for name, values in given.items():
        check_name(name, "layer")
        yield from _leaves(values, f"{prefix}/{name}" if prefix else name)


def _probe_of(layer: str, probes: tuple[str, ...], what: str) -> str:
    if probes == (UNNAMED,):
        return UNNAMED
    if (probe := layer.partition("/")[0]) not in probes:
        raise InputError(
            f"{what} belong to none of the probes {list(probes)}; give a mapping from each "
            "probe's name to its embeddings, or to a mapping of its layers"
        )
    return probe


def _matrix(values: Any, what: str, *, finite: bool) -> tuple[Floats, int | None]:
    if not isinstance(values, Mapping):
        return to_matrix(values, what, finite=finite), None
    queries, documents = (
        to_matrix(values[part], f"{what} ({part})", finite=finite) for part in (QUERIES, DOCUMENTS)
    )
    if queries.shape[1] != documents.shape[1]:
        raise InputError(
            f"{what} have {queries.shape[1]} columns for queries and {documents.shape[1]} for "
            "documents; they must lie in one space"
        )
    return np.concatenate([queries, documents]), len(queries)
