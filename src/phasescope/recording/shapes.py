"""Checking that each snapshot fits the run's probes, and the snapshots before it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe
from phasescope.recording.examples import Examples
from phasescope.recording.layers import UNNAMED, Layer, Layout, to_layers
from phasescope.recording.probe_file import same_examples


class Shapes:
    """What a run's snapshots must look like.

    Attributes:
        probes: Each probe by its name.
        layout: The layers, and the probe of each.
        by_layer: Each layer's shape. While it is empty, a snapshot may still set the layers.
    """

    def __init__(self, examples: Mapping[str, Examples]) -> None:
        self._examples = examples
        self.probes = {name: examples[name].probe for name in examples}
        self.layout = Layout(tuple(examples), {}, any(e.is_retrieval for e in examples.values()))
        self.by_layer: dict[str, tuple[int, ...]] = {}

    @property
    def probe_by_layer(self) -> dict[str, Probe]:
        return {layer: self.probes[probe] for layer, probe in self.layout.layers.items()}

    def checked(self, embeddings: Any, step: float, *, finite: bool = True) -> dict[str, Floats]:
        """A user's embeddings as layers, in the run's order.

        With `finite`, the first snapshot must be. Later, NaN is news of the run and no bad input.
        """
        when, settled = f"at step {step}", bool(self.by_layer)
        layers = to_layers(embeddings, self.layout.probes, when, finite=finite and not settled)
        if settled:
            self._check_like_earlier(layers, when)
        probes = dict(self.probes)
        rows: dict[str, int] = {}
        for name, layer in layers.items():
            probes[layer.probe] = self._fitted(probes[layer.probe], layer)
            count = rows.setdefault(layer.probe, len(layer.embeddings))
            if count != len(layer.embeddings):
                raise InputError(
                    f"the layer {name!r} has {len(layer.embeddings)} rows {when}, and another "
                    f"{count}; for layers with different rows, give `probe` a mapping of probes"
                )
        if not settled:
            retrieval = any(probe.retrieval for probe in probes.values())
            owners = {name: layer.probe for name, layer in layers.items()}
            self.probes, self.layout = probes, Layout(self.layout.probes, owners, retrieval)
        return {name: layers[name].embeddings for name in self.layout.layers}

    def _check_like_earlier(self, layers: Mapping[str, Layer], when: str) -> None:
        if layers.keys() != self.by_layer.keys():
            raise InputError(
                f"the embeddings {when} are {_listed(layers)}, and earlier ones "
                f"{_listed(self.by_layer)}; record the same layers at every step"
            )
        for name, layer in layers.items():
            if layer.embeddings.shape != self.by_layer[name]:
                raise InputError(
                    f"the embeddings {f'of {name!r} ' if name else ''}{when} have shape "
                    f"{layer.embeddings.shape}, and earlier ones {self.by_layer[name]}; "
                    "record the same examples at every step"
                )

    def _fitted(self, probe: Probe, layer: Layer) -> Probe:
        """The layer's probe, with its queries and documents counted if that was still to do."""
        examples, rows = self._examples.get(layer.probe, Examples()), len(layer.embeddings)
        if examples.named_by_texts and not self.by_layer and len(probe.ids or ()) != rows:
            probe = replace(probe, ids=None)  # `embed` gives several rows a text, such as views.
        if layer.queries is None:
            if examples.is_retrieval and probe.retrieval is None:
                raise InputError(
                    "a retrieval probe's embeddings are {'queries': q, 'documents': d}"
                )
        elif probe.retrieval is None and not self.by_layer:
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


def _listed(layers: Mapping[str, Any]) -> str:
    return "one array" if UNNAMED in layers else f"the layers {list(layers)}"
