"""The metrics of a snapshot, under the keys that a trainer's loggers get them by."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from phasescope.analysis import snapshot_metrics
from phasescope.recording import Recorder
from phasescope.recording.examples import Examples
from phasescope.recording.shapes import Shapes

METRIC_PREFIX = "phasescope/"


def prefix_of(run: Path, earlier: Sequence[Path]) -> str:
    """A trainer's later callbacks put their folder's name in their keys, to keep them apart."""
    if not earlier:
        return METRIC_PREFIX
    is_taken = any(other.name == run.name for other in earlier)
    return f"{METRIC_PREFIX}{run.name}{f'-{len(earlier) + 1}' if is_taken else ''}/"


def logged_metrics(
    embeddings: Any,
    examples: Mapping[str, Examples],
    step: int,
    prefix: str,
    recorder: Recorder | None,
) -> dict[str, float]:
    """The metrics of every layer that is finite. A recorder has measured some of them already."""
    shapes = Shapes(examples)
    metrics: dict[str, float] = {}
    for layer, z in shapes.checked(embeddings, step, finite=False).items():
        if np.isfinite(z).all():
            shared = recorder.metrics_at(step, layer) if recorder else None
            values = shared or snapshot_metrics(z, shapes.probe_by_layer[layer])
            start = f"{prefix}{layer}/" if layer else prefix
            metrics |= {start + name: value for name, value in values.items()}
    return metrics
