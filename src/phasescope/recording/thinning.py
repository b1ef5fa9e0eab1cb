"""Keeping a run of large snapshots within its room on the disk, by keeping fewer of them.

A snapshot is kept whole or not at all. So every stored step is exact and comparable with every
other, by any metric, width or precision. The scores of the other steps stay, as curves.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from phasescope.analysis.scoring import metric_for
from phasescope.core.arrays import Floats
from phasescope.core.curve_names import our_prefix
from phasescope.core.errors import InputError
from phasescope.recording import logs
from phasescope.recording.run import Run

Measured = Callable[[float, str], dict[str, float] | None]

DEFAULT_GB = 3.0
_SIGNS_OF_COLLAPSE = ("effective_rank", "uniformity")
# What a gap in time weighs, against a bend of the whole range of a score.
_EVENNESS = 0.1


def capacity(layers: Mapping[str, Floats], max_gb: float | None, *, retrieval: bool) -> float:
    """How many such snapshots a run has room for, and at least as many as the detector needs.

    By default only a corpus is limited.
    """
    if max_gb is None:
        max_gb = DEFAULT_GB if retrieval else math.inf
    if (fit := max_gb * 1e9 / sum(layer.nbytes for layer in layers.values())) == math.inf:
        return fit
    from phasescope.transitions import MIN_READINGS  # It loads SciPy.

    return max(MIN_READINGS, math.floor(fit))


def check_room(max_gb: float | None) -> None:
    if max_gb is not None and not max_gb > 0:
        raise InputError(f"max_gb must be above 0, or math.inf to keep everything, not {max_gb!r}")


def steps_to_drop(run: Run, room: float, measured: Measured) -> list[float]:
    """The steps that a run needs least. What is known of every snapshot is first logged as curves.

    `measured(step, layer)` gives the metrics of a snapshot, if it has them at hand.
    """
    traces = [_traces(run, layer, measured) for layer in run.layers]
    pinned = {*np.flatnonzero(np.isin(run.steps, [*run.checkpoints])).tolist()}
    for scores in (trace[:, 0] for trace in traces if np.isfinite(trace[:, 0]).any()):
        pinned |= {int(np.nanargmax(scores)), int(np.nanargmin(scores))}
    times = np.searchsorted(sorted([*run.steps, *run.dropped_steps]), run.steps).tolist()
    return [run.steps[index] for index in least_needed(np.hstack(traces), times, pinned, room)]


def _traces(run: Run, layer: str, measured: Measured) -> Floats:
    """T×3: each stored snapshot's score, and two signs of a collapse that may not harm it yet."""
    from phasescope.analysis.measurements import snapshot_metrics  # It loads the whole analysis.

    history, prefix = run.history(layer), our_prefix(layer)
    names = (metric_for(history.probe, history.criterion), *_SIGNS_OF_COLLAPSE)
    known = {
        name: dict(zip(*history.scalars.get(f"{prefix}{name}", ((), ())), strict=True))
        for name in names
    }
    for step in (step for step in run.steps if step not in known[names[-1]]):
        if not (values := measured(step, layer)):
            z = run.at(step, layer)
            is_finite = np.isfinite(z).all()
            values = snapshot_metrics(z, history.probe, history.criterion) if is_finite else {}
        for name in names:
            known[name][step] = values.get(name or "", math.nan)
        row = {f"{prefix}{name}": known[name][step] for name in names if name}
        logs.append_row(run.folder.scalars, logs.make_row(step, row))
    return np.array([[known[name].get(step, math.nan) for name in names] for step in run.steps])


def least_needed(
    curves: Floats, times: Sequence[float], pinned: Collection[int], room: float
) -> list[int]:
    """The snapshots to drop, so that `room` are left if that can be.

    The first, the newest and the pinned stay. Of the rest, that one goes whose loss changes the
    curves least, as in Visvalingam's simplification of lines:

        cost = (time between its neighbours) × (its distance from their chord + a constant)

    So the edges of a collapse stay, and a smooth stretch is thinned evenly.

    Args:
        curves: T×m readings. A snapshot that was not finite has NaN.
        times: When each was taken.
        pinned: The indices of those that must stay.
    """
    lowest, highest = np.fmin.reduce(curves), np.fmax.reduce(curves)
    # A curve that hardly moves is not magnified, or its noise would count as much as a collapse.
    scale = np.maximum(highest - lowest, np.abs(highest) / 10 + 1e-12)
    heights = np.nan_to_num((curves - lowest) / scale, nan=-1)
    kept, dropped = list(range(len(times))), []

    def cost(place: int) -> float:
        before, here, after = kept[place - 1 : place + 2]
        span = times[after] - times[before]
        share = (times[here] - times[before]) / span
        chord = (1 - share) * heights[before] + share * heights[after]
        return span * (np.abs(heights[here] - chord).sum() + _EVENNESS)

    while len(kept) > room:
        if not (free := [p for p in range(1, len(kept) - 1) if kept[p] not in pinned]):
            break
        dropped.append(kept.pop(min(free, key=cost)))
    return dropped
