"""Turn what users pass as steps and values into clean arrays."""

from typing import Any

import numpy as np

from phasescope.core.arrays import Floats, to_numpy
from phasescope.core.errors import InputError
from phasescope.transitions.findings import MIN_READINGS


def to_numbers(values: Any, what: str) -> Floats:
    """One float a reading, from a list, range, array, column or tensor. None becomes NaN."""
    if isinstance(values, list | tuple):
        values = [value.item() if hasattr(value, "detach") else value for value in values]
    array = to_numpy(values, f"the {what}")
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"the {what} must be one number a reading, not of shape {array.shape}")
    try:
        return array.astype(
            np.float64, casting="same_kind" if array.dtype.kind == "c" else "unsafe"
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"the {what} must be real numbers: {error}") from None


def snapshot_steps(steps: Any) -> Floats:
    """The steps of snapshots, which must be finite and increasing."""
    steps = to_numbers(steps, "steps")
    faults = np.flatnonzero(~np.isfinite(steps) | ~(np.diff(steps, prepend=-np.inf) > 0))
    if faults.size:
        raise InputError(
            f"snapshot {faults[0]} has the step {steps[faults[0]]:g}; "
            "steps must be finite, and each larger than the one before"
        )
    return steps


def curve_readings(steps: Any, values: Any) -> tuple[Floats, Floats]:
    """The finite readings of a curve in time order. Of a repeated step, the last one counts."""
    steps, values = to_numbers(steps, "steps"), to_numbers(values, "values")
    if len(steps) != len(values):
        raise InputError(
            f"there are {len(steps)} steps but {len(values)} values; give one of each a reading"
        )
    known = np.isfinite(steps) & np.isfinite(values)
    steps, latest = np.unique(steps[known][::-1], return_index=True)
    return _without_copies(steps, values[known][::-1][latest])


def _without_copies(steps: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Drop the copies that a logger makes when it repeats a value between evaluations."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan))
    if len(starts) < MIN_READINGS:
        return steps, values
    holds = np.diff(starts, append=len(values))
    fresh = (np.arange(len(values)) - np.repeat(starts, holds)) % int(np.median(holds)) == 0
    return steps[fresh], values[fresh]
