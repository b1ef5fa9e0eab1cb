"""What a run's snapshots must look like, and turning what users pass into such layers."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from phasescope.analysis.scoring import can_score, check_criterion, is_probe_metric
from phasescope.core.arrays import Floats, to_matrix
from phasescope.core.criterion import Criterion
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe
from phasescope.recording.examples import DOCUMENTS, QUERIES, UNNAMED, Examples, check_name
from phasescope.recording.probe_file import same_examples

Criteria = Criterion | Mapping[str, Criterion]


class _Layer(NamedTuple):
    """One array of a snapshot. `queries` counts its first rows, if they came apart as such."""

    probe: str
    embeddings: Floats
    queries: int | None


class CheckedLayers(dict[str, Floats]):
    """Layers that a `Layout` has checked, and that nobody else holds. They need no second copy."""

    parts: dict[str, _Layer]


class Layout:
    """A run's probes and layers. Each snapshot is checked against them, and the first settles them.

    Args:
        sources: Choices of how to judge, the strongest first. Each is for all layers, or is a
            mapping by the name of a layer or of its probe.

    Attributes:
        probes: Each probe by its name.
        layers: For each layer in order, the name of its probe. At first each probe has one layer.
        shapes: Each layer's shape. While it is empty, a snapshot may still set the layers.
    """

    def __init__(self, examples: Mapping[str, Examples], *sources: Criteria | None) -> None:
        self._examples, self._sources = examples, sources
        self.probes = {name: examples[name].probe for name in examples}
        self.layers: Mapping[str, str] = {name: name for name in examples}
        self.shapes: dict[str, tuple[int, ...]] = {}

    @property
    def probe_by_layer(self) -> dict[str, Probe]:
        return {layer: self.probes[probe] for layer, probe in self.layers.items()}

    @property
    def criteria(self) -> dict[str, Criterion]:
        """What each layer is to be judged by. Only the first probe must have the user's metric."""
        criteria = {}
        for layer, name in self.layers.items():
            chosen = Criterion()
            for source in self._sources:
                own = source.get(layer, source.get(name)) if isinstance(source, Mapping) else source
                if (
                    own
                    and is_probe_metric(own.metric)
                    and not can_score(self.probes[name], own.metric)
                ):
                    insists = own.chosen_by["metric"] == "user" and name == next(iter(self.probes))
                    own = own if insists else own.without("metric", "better")
                chosen = chosen.over(own or Criterion())
            criteria[layer] = chosen
        return criteria

    @property
    def is_retrieval(self) -> bool:
        counted = any(probe.retrieval for probe in self.probes.values())
        return counted or any(examples.is_retrieval for examples in self._examples.values())

    def adopt(
        self,
        probes: dict[str, Probe],
        layers: Mapping[str, str],
        shapes: dict[str, tuple[int, ...]],
    ) -> str | None:
        """Go on with a stored run's probes and layers, or say how they differ from these."""
        given = self.probes
        if list(given) != [UNNAMED] and given.keys() != probes.keys():
            return f"the probes {list(probes)}"
        if not all(_agrees(given.get(name) or given[UNNAMED], probes[name]) for name in probes):
            return "other labels, latents, ids or relevant documents"
        self.probes, self.layers, self.shapes = probes, layers, shapes
        return None

    def checked(self, embeddings: Any, step: float, *, finite: bool = True) -> CheckedLayers:
        """An array, or nested mappings of them, as layers in the run's order.

        Nested names are joined by "/". Where probes are named, a layer's name begins with its
        probe's. A mapping of just "queries" and "documents" is one layer, with the queries first.
        With `finite`, the first snapshot must be. Later, NaN is news of the run and no bad input.
        """
        when = f"at step {step}"
        is_checked = isinstance(embeddings, CheckedLayers)
        layers = embeddings.parts if is_checked else self._layers(embeddings, when)
        if self.shapes:
            self._check_like_earlier(layers, when)
        elif finite:
            for name, layer in layers.items():
                to_matrix(layer.embeddings, _what(name, when))
        probes, rows = dict(self.probes), dict[str, int]()
        for name, layer in layers.items():
            probes[layer.probe] = self._fitted(probes[layer.probe], layer)
            count = rows.setdefault(layer.probe, len(layer.embeddings))
            if count != len(layer.embeddings):
                raise InputError(
                    f"the layer {name!r} has {len(layer.embeddings)} rows {when}, and another "
                    f"{count}; for layers with different rows, give `probe` a mapping of probes"
                )
        if not self.shapes:
            self.probes, self.layers = probes, {name: layers[name].probe for name in layers}
            for name, criterion in self.criteria.items():
                check_criterion(
                    criterion, self.probe_by_layer[name], layers[name].embeddings.shape[1]
                )
        snapshot = CheckedLayers({name: layers[name].embeddings for name in self.layers})
        snapshot.parts = layers
        return snapshot

    def _layers(self, given: Any, when: str) -> dict[str, _Layer]:
        layers: dict[str, _Layer] = {}
        probes = list(self.probes)
        for name, values in _leaves(given, UNNAMED):
            if name in layers:
                raise InputError(f"the embeddings {when} name the layer {name!r} twice")
            what = _what(name, when)
            if (probe := UNNAMED if probes == [UNNAMED] else name.partition("/")[0]) not in probes:
                raise InputError(
                    f"{what} belong to none of the probes {probes}; give a mapping from each "
                    "probe's name to its embeddings, or to a mapping of its layers"
                )
            layers[name] = _Layer(probe, *_matrix(values, what))
        if missing := [name for name in probes if all(x.probe != name for x in layers.values())]:
            lack = f"lack the probe {missing[0]!r}" if layers else "are an empty mapping"
            raise InputError(f"the embeddings {when} {lack}; record every probe at every snapshot")
        return dict(sorted(layers.items(), key=lambda item: probes.index(item[1].probe)))

    def _check_like_earlier(self, layers: Mapping[str, _Layer], when: str) -> None:
        if layers.keys() != self.shapes.keys():
            raise InputError(
                f"the embeddings {when} are {_listed(layers)}, and earlier ones "
                f"{_listed(self.shapes)}; record the same layers at every step"
            )
        for name, layer in layers.items():
            if layer.embeddings.shape != self.shapes[name]:
                raise InputError(
                    f"{_what(name, when)} have shape "
                    f"{layer.embeddings.shape}, and earlier ones {self.shapes[name]}; "
                    "record the same examples at every step"
                )

    def _fitted(self, probe: Probe, layer: _Layer) -> Probe:
        """The layer's probe, with its queries and documents counted if that was still to do."""
        examples, rows = self._examples.get(layer.probe, Examples()), len(layer.embeddings)
        if examples.named_by_texts and not self.shapes and len(probe.ids or ()) != rows:
            probe = replace(probe, ids=None)  # `embed` gives several rows a text, such as views.
        if layer.queries is None:
            if examples.is_retrieval and probe.retrieval is None:
                raise InputError(
                    "a retrieval probe's embeddings are {'queries': q, 'documents': d}"
                )
        elif probe.retrieval is None and not self.shapes:
            counted = examples.as_retrieval(layer.queries, rows - layer.queries)
            probe = replace(probe, retrieval=counted.retrieval)
        elif probe.retrieval is None or probe.retrieval.queries != layer.queries:
            expected = probe.retrieval.queries if probe.retrieval else "none"
            raise InputError(f"there are {layer.queries} queries, and the probe has {expected}")
        elif examples.is_retrieval and examples.probe.retrieval is None:
            counted = examples.as_retrieval(layer.queries, rows - layer.queries)
            if not same_examples(replace(probe, retrieval=counted.retrieval), probe):
                raise InputError("the run was recorded with other relevant documents")
        probe.check_rows(rows)
        return probe


def _agrees(given: Probe, stored: Probe) -> bool:
    """A caller may say nothing of the rows, or name rows that the run left unnamed."""
    if stored.ids is None:
        given = replace(given, ids=None)
    if same_examples(given, Probe()):
        return True
    # Queries and documents that are not texts are counted, and compared, at the first snapshot.
    return same_examples(replace(given, retrieval=given.retrieval or stored.retrieval), stored)


def _leaves(given: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(given, Mapping) or set(given) == {QUERIES, DOCUMENTS}:
        yield prefix, given
        return
    for name, values in given.items():
        check_name(name, "layer")
        yield from _leaves(values, f"{prefix}/{name}" if prefix else name)


def _matrix(values: Any, what: str) -> tuple[Floats, int | None]:
    """The one copy of a snapshot that is made, since a loop may fill the same buffer again."""
    if not isinstance(values, Mapping):
        return np.array(to_matrix(values, what, finite=False), order="C"), None
    queries, documents = (
        to_matrix(values[part], f"{what} ({part})", finite=False) for part in (QUERIES, DOCUMENTS)
    )
    if queries.shape[1] != documents.shape[1]:
        raise InputError(
            f"{what} have {queries.shape[1]} columns for queries and {documents.shape[1]} for "
            "documents; they must lie in one space"
        )
    return np.concatenate([queries, documents]), len(queries)


def _what(layer: str, when: str) -> str:
    return f"the embeddings {f'of {layer!r} ' if layer else ''}{when}"


def _listed(layers: Mapping[str, Any]) -> str:
    return "one array" if UNNAMED in layers else f"the layers {list(layers)}"
