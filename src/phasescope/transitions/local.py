"""Transitions in a part of the probe: a class, a cluster or a set of rows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from phasescope.arrays import Floats, Ints
from phasescope.transitions.embeddings import detect_in_features
from phasescope.transitions.findings import LocalTransition, Transition, overlap


def detect_local(
    steps: Any,
    clouds: Floats,
    parts: Ints | None = None,
    rate_changes: Sequence[float] = (),
    *,
    epoch_ends: Sequence[float] = (),
    whole: Sequence[Transition] = (),
) -> list[LocalTransition]:
    """Find the transitions of parts of T×n×k clouds that `whole` does not explain."""
    aligned = clouds / np.maximum(np.linalg.norm(clouds, axis=(1, 2), keepdims=True), 1e-30)
    for index in range(1, len(aligned)):
        left, _, right = np.linalg.svd(aligned[index].T @ aligned[index - 1])
        aligned[index] = aligned[index] @ (left @ right)
    last = aligned[-1]
    seeds = last[:: max(len(last) // 24, 1)]
    codes = ((last[:, None] - seeds) ** 2).sum(axis=2).argmin(axis=1) if parts is None else parts
    found = []
    for code in np.unique(codes):
        rows = np.flatnonzero(codes == code)
        features = aligned[:, rows].reshape(len(aligned), -1) * math.sqrt(len(last) / len(rows))
        for t in detect_in_features(
            steps, features, rate_changes, epoch_ends=epoch_ends
        ).transitions:
            t = replace(t, evidence=t.evidence - math.log10(len(np.unique(codes))))
            if t.evidence >= 2 and not any(overlap(t, other) for other in whole):
                found.append(LocalTransition(t, rows, () if parts is None else (int(code),)))
    return sorted(found, key=lambda local: -local.transition.size * len(local.rows))
