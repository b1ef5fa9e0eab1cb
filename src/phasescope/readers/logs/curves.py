"""From the readings of one run to curves whose steps increase."""

from collections import defaultdict

import numpy as np

from phasescope.core.curve_names import training_loss
from phasescope.core.errors import InputError
from phasescope.core.history import Curve, History
from phasescope.readers import names
from phasescope.readers.files import listing
from phasescope.readers.logs.epochs import EPOCH_OF_ROWS
from phasescope.readers.logs.readings import Logged, Readings
from phasescope.readers.logs.restarts import (
    conflict,
    counted_on,
    latest_try,
    one_start,
    without_abandoned_tries,
)

# With this many readings a step on average, several are the rule and not a resumed run's overlap.
_SEVERAL = 1.5


def history_of_readings(
    logged: Logged, name: str, unit: str, what: str, run: str | None = None
) -> History:
    """Choose among runs that follow one another, and give each step of a curve one value."""
    logged, of_counting = counted_on(logged) if run is None else (logged, [])
    logged, of_start = one_start(logged, run, what)
    logged, of_resuming = without_abandoned_tries(logged, unit)
    logged, of_ending = _without_tests_after_training(logged)
    curves: dict[str, Curve] = {}
    remarks: defaultdict[str, list[str]] = defaultdict(list)
    for key, readings in logged.items():
        if not np.isfinite(readings.values).any():
            remarks["no reading is finite, so it is left out"].append(key)
            continue
        curves[key], said = _curve(readings, unit)
        for remark in said if key != EPOCH_OF_ROWS else ():
            remarks[remark].append(key)
    if not curves.keys() - {EPOCH_OF_ROWS}:
        raise InputError(f"{what} holds no finite numbers in {listing(logged)}")
    of_curves = [f"In {listing(keys)}: {remark}." for remark, keys in remarks.items()]
    notes = (*of_counting, *of_start, *of_resuming, *of_ending, *of_curves)
    return History(name=name, unit=unit, scalars=curves, notes=notes)


def find_curve(curves: list[str], wanted: str, what: str) -> str:
    """Match the whole name, or else its end: W&B calls a column `my-run - loss`."""
    curves = [name for name in curves if name != EPOCH_OF_ROWS]
    if found := wanted if wanted in curves else names.find(curves, [wanted]):
        return found
    if wanted == "loss" and (found := training_loss(curves)):
        return found
    endings = [name for name in curves if name.casefold().endswith(f" - {wanted.casefold()}")]
    if len(endings) != 1:
        raise InputError(f"{what} has no curve {wanted!r}; choose from {listing(curves, 12)}")
    return endings[0]


def has_several_a_step(readings: Readings) -> bool:
    return len(readings.steps) >= _SEVERAL * len(np.unique(readings.steps)) and conflict(readings)


def _curve(readings: Readings, unit: str) -> tuple[Curve, list[str]]:
    remarks = []
    if conflict(readings):
        kept = latest_try(readings.steps)
        if has_several_a_step(readings.take(kept)):
            remarks.append(f"the readings within one {unit} are averaged")
        else:
            kept &= np.diff(readings.steps, append=np.inf) != 0
        if not kept.all():
            again = f"from {unit} {readings.steps[~kept].min():.12g} some steps were logged twice"
            remarks.append(f"{again}, and the later try is used")
        readings = readings.take(kept)
    _, steps, values = readings
    if not (finite := np.isfinite(values)).all():
        remarks.append(
            f"{np.sum(~finite)} NaN or infinite, from {unit} {steps[~finite].min():.12g}"
        )
    distinct, codes, counts = np.unique(steps, return_inverse=True, return_counts=True)
    means = np.bincount(codes, np.where(finite, values, np.nan), len(distinct)) / counts
    return Curve(distinct, means), remarks


def _without_tests_after_training(logged: Logged) -> tuple[Logged, list[str]]:
    """Hugging Face and Ultralytics may load their best weights at the end, and test them again.

    That reading is logged at the last step, which would then seem as good as the best.
    """
    kept, loss = {}, training_loss(logged)
    for key, readings in logged.items():
        during = readings.take(slice(np.argmax(readings.steps == readings.steps[-1]) + 1))
        is_plain = len(during.steps) > 1 and (np.diff(during.steps) > 0).all()
        only_last_again = (readings.steps[len(during.steps) :] == readings.steps[-1]).all()
        if key not in (loss, EPOCH_OF_ROWS) and is_plain and only_last_again and conflict(readings):
            kept[key] = during
    note = (
        f"In {listing(kept)}: a second reading at the last step is left out, as a test after "
        "training may be of earlier weights."
    )
    return {**logged, **kept}, [note] if kept else []
