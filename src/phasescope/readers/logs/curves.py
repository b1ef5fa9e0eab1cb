"""From readings in the order in which they were logged to curves whose steps increase."""

from collections.abc import Mapping

import numpy as np

from phasescope.arrays import Floats
from phasescope.errors import InputError
from phasescope.history import Curve, History, is_rate
from phasescope.readers import names
from phasescope.readers.files import listing


def history_of_readings(
    readings: Mapping[str, Curve], name: str, unit: str, what: str, column: str | None
) -> History:
    """Mend each curve, or only `column` and the learning rates."""
    wanted = list(readings)
    if column is not None:
        chosen = find_curve(wanted, column, what)
        wanted = [key for key in wanted if key == chosen or is_rate(key)]
    curves: dict[str, Curve] = {}
    notes: dict[str, list[str]] = {}
    for key in wanted:
        curve, remarks = _mend(readings[key], unit, f"{what}, curve {key!r},")
        for remark in remarks:
            notes.setdefault(remark, []).append(key)
        if np.isfinite(curve.values).any():
            curves[key] = curve
    if not curves:
        raise InputError(f"{what} holds no finite numbers in {listing(wanted)}")
    return History(
        name=name,
        unit=unit,
        scalars=curves,
        notes=tuple(f"In {listing(keys)}: {remark}." for remark, keys in notes.items()),
    )


def find_curve(curves: list[str], wanted: str, what: str) -> str:
    """Match the whole name, or else its end: W&B calls a column `my-run - loss`."""
    if found := wanted if wanted in curves else names.find(curves, [wanted]):
        return found
    if wanted == "loss" and (found := names.training_loss(curves)):
        return found
    endings = [name for name in curves if name.casefold().endswith(f" - {wanted.casefold()}")]
    if len(endings) != 1:
        raise InputError(f"{what} has no curve {wanted!r}; choose from {listing(curves, 12)}")
    return endings[0]


def restarts(steps: Floats) -> list[int]:
    """The rows at which the steps go back to the very start, as when a run is appended."""
    falls = np.flatnonzero(np.diff(steps) < 0) + 1
    return [int(row) for row in falls if steps[row] <= steps[0] and steps[row] in steps[:row]]


def _mend(readings: Curve, unit: str, what: str) -> tuple[Curve, list[str]]:
    steps, values = readings
    remarks = []
    if not (finite := np.isfinite(values)).all():
        first = steps[finite.argmin()]
        remarks.append(f"{np.sum(~finite)} NaN or infinite, from {unit} {first:.12g}")
        values = np.where(finite, values, np.nan)
    distinct, codes, counts = np.unique(steps, return_inverse=True, return_counts=True)
    means = np.bincount(codes, values, len(distinct)) / counts
    if len(distinct) == len(steps) or np.allclose(means[codes], values, 1e-12, 0, True):
        return Curve(distinct, means), remarks
    if unit == "epoch" and (np.diff(steps) >= 0).all():
        return Curve(distinct, means), [*remarks, "the readings within an epoch are averaged"]
    # A run that resumes from a checkpoint logs some steps again, and the earlier try is void.
    lowest_later = np.append(np.minimum.accumulate(steps[::-1])[::-1][1:], np.inf)
    kept = steps < lowest_later
    if restarts(steps) or np.sum(kept) <= len(steps) / 2:
        raise InputError(
            f"{what} has {counts.max()} readings at {unit} {distinct[counts.argmax()]:.12g}, as if "
            "it held several runs; keep one, or add a column 'run' that tells them apart"
        )
    again = f"from {unit} {steps[kept.argmin()]:.12g} some steps were logged twice"
    return Curve(steps[kept], values[kept]), [*remarks, f"{again}, and the later try is used"]
