"""The probe, as one safetensors file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from phasescope.core.probe import Labels, Probe, Retrieval, ScoredPairs
from phasescope.recording.tensor_file import Arrays, read_tensors, write_tensors

# The facts that belong to a probe's own fields. All others are its extras.
_KEYS = {"ids", "classes", "latents", "angles", "meanings", "trained_on", "distance"}
_KEYS |= {"queries", "documents", "row_keys", "anonymous"}


def write_probe_file(path: Path, probe: Probe) -> None:
    arrays, facts = _flatten(probe)
    naming = {"row_keys": probe.keys, "anonymous": probe.anonymous}
    facts |= {name: value for name, value in naming.items() if value}
    write_tensors(path, arrays, **facts, distance=probe.distance)


def read_probe_file(path: Path) -> Probe:
    arrays, facts = read_tensors(path)
    retrieval = None
    if "relevant" in arrays:
        counts = facts["queries"], facts["documents"]
        retrieval = Retrieval(*counts, arrays["relevant"], arrays["grades"])
        itself = arrays.get("itself", retrieval.itself)
        retrieval = replace(retrieval, itself=itself, shortlist=arrays.get("shortlist"))
    return Probe(
        ids=facts["ids"] and tuple(facts["ids"]),
        keys=tuple(facts.get("row_keys", ())) or None,
        anonymous=facts.get("anonymous", False),
        labels=Labels(arrays["labels"], tuple(facts["classes"])) if "labels" in arrays else None,
        groups=arrays.get("groups"),
        latents={name: arrays[f"latent.{name}"] for name in facts["latents"]},
        angles=tuple(facts["angles"]),
        extras={key: facts[key] for key in facts.keys() - _KEYS if facts[key] is not None},
        meanings=facts["meanings"],
        outline=arrays.get("outline"),
        thumbnails=arrays.get("thumbnails"),
        trained_on=facts.get("trained_on", False),
        retrieval=retrieval,
        pairs=ScoredPairs(arrays["pairs"], arrays["scores"]) if "pairs" in arrays else None,
        distance=facts.get("distance", "cosine"),
    )


def same_examples(a: Probe, b: Probe) -> bool:
    """Whether two probes say the same of every row, up to rounding between machines."""
    (arrays_a, facts_a), (arrays_b, facts_b) = _flatten(a), _flatten(b)
    for arrays in (arrays_a, arrays_b):
        arrays.pop("itself", None)  # It follows from the texts, and not every run has stored it.
    return (
        facts_a == facts_b
        and arrays_a.keys() == arrays_b.keys()
        and all(
            array.shape == arrays_b[name].shape
            and (np.allclose if array.dtype.kind == "f" else np.array_equal)(array, arrays_b[name])
            for name, array in arrays_a.items()
            if name != "thumbnails"
        )
    )


def _flatten(probe: Probe) -> tuple[Arrays, dict[str, Any]]:
    arrays: dict[str, Any] = {
        "labels": None if probe.labels is None else probe.labels.codes,
        "groups": probe.groups,
        "outline": probe.outline,
        "thumbnails": probe.thumbnails,
        **{f"latent.{name}": values for name, values in probe.latents.items()},
    }
    facts: dict[str, Any] = {
        "ids": probe.ids,
        "classes": None if probe.labels is None else probe.labels.names,
        "latents": list(probe.latents),
        "angles": probe.angles,
        **probe.extras,
        "meanings": dict(probe.meanings),
        "trained_on": probe.trained_on,
    }
    if task := probe.retrieval:
        arrays |= {"relevant": task.relevant, "grades": task.grades, "shortlist": task.shortlist}
        facts |= {"queries": int(task.queries), "documents": int(task.documents)}
        arrays["itself"] = task.itself if len(task.itself) else None
    if probe.pairs:
        arrays |= {"pairs": probe.pairs.rows, "scores": probe.pairs.scores}
    return {name: array for name, array in arrays.items() if array is not None}, facts
