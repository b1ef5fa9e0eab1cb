"""The curves that a run is fitted with: smooth trends, steps, and excursions that return."""

from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from phasescope.core.arrays import Floats

SHARPEST = 0.05  # A logistic this narrow, in readings, is a plain jump.
RISE = 2 * np.log(9)  # Widths that a logistic takes to go from a tenth to nine tenths.
LASTING_SHARE = 0.1  # Of the run. What is undone sooner is a spike, and no step is wider.
SLOWEST_DECAY = 8  # Of a spike, in readings. With the trend's help a slower one mimics a step.
LONGEST_BURST = 3  # Readings. A level that is held for no longer is no phase, in any run.
MIN_TEETH = 3  # Two equal gaps are the least that shows a period.


class Kind(IntEnum):
    STEP = 0
    SPIKE = 1
    BURST = 2
    SAWTOOTH = 3


class Template(NamedTuple):
    """One curve of unit height. `place` and `width` are in readings.

    A step is a logistic centred on `place`. A spike jumps there and decays over `width`, and a
    burst jumps there and jumps back after `width`. A sawtooth drops there, and again every
    `width` average gaps before and after.
    """

    kind: Kind
    place: float
    width: float


def evaluate(times: Floats, templates: list[Template]) -> Floats:
    """The M×T values of templates."""
    kinds, places, widths = np.array(templates, dtype=float).reshape(-1, 3).T
    values = np.empty((len(templates), len(times)))
    for kind in set(kinds.tolist()):
        chosen = kinds == kind
        values[chosen] = _CURVES[int(kind)](times, places[chosen, None], widths[chosen, None])
    return values


def _steps(times: Floats, places: Floats, widths: Floats) -> Floats:
    index = np.arange(len(times))
    first, last = np.maximum(places - widths, 0), np.minimum(places + widths, index[-1])
    gap = (np.interp(last, index, times) - np.interp(first, index, times)) / (last - first)
    return 0.5 + 0.5 * np.tanh((times - np.interp(places, index, times)) / (2 * widths * gap))


def _spikes(times: Floats, places: Floats, widths: Floats) -> Floats:
    age = np.arange(len(times)) - np.ceil(places)
    return np.exp(-np.clip(age / widths, 0, 40)) * (age >= 0)


def _bursts(times: Floats, places: Floats, widths: Floats) -> Floats:
    age = np.arange(len(times)) - np.ceil(places)
    return ((age >= 0) & (age < widths)).astype(float)


def _sawteeth(times: Floats, places: Floats, widths: Floats) -> Floats:
    period = widths * (times[-1] - times[0]) / (len(times) - 1)
    return (times - np.interp(places, np.arange(len(times)), times)) / period % 1


_CURVES = (_steps, _spikes, _bursts, _sawteeth)


def step_widths(count: int) -> list[float]:
    """The widths at which a run of `count` readings is scanned for steps."""
    return [SHARPEST, *(2.0 ** np.arange(np.log2(LASTING_SHARE * count))).tolist()]


def scan_grid(times: Floats) -> tuple[list[Template], list[slice], Floats]:
    """Steps of every width and single bad readings, everywhere; their families; their values."""
    return _scan_grid(times.tobytes())


@lru_cache(maxsize=4)
def _scan_grid(packed_times: bytes) -> tuple[list[Template], list[slice], Floats]:
    times = np.frombuffer(packed_times)
    count = len(times)
    families = [
        [Template(Kind.STEP, c, w) for c in np.arange(0.5, count - 1, max(w, 1)).tolist()]
        for w in step_widths(count)
    ]
    families.append([Template(Kind.BURST, place + 0.5, 1) for place in range(count - 1)])
    ends = np.cumsum([0, *map(len, families)]).tolist()
    grid = [template for family in families for template in family]
    return grid, list(map(slice, ends, ends[1:])), evaluate(times, grid)


def excursions(place: float, count: int) -> list[Template]:
    """The spikes and bursts that begin in the gap that holds `place`."""
    gap = min(max(np.floor(place), 0), count - 2) + 0.5
    decays = 2.0 ** np.arange(np.log2(SLOWEST_DECAY) + 1)
    return [Template(Kind.SPIKE, gap, decay) for decay in decays.tolist()] + [
        Template(Kind.BURST, gap, length) for length in range(1, LONGEST_BURST + 1)
    ]


def sawteeth(place: float, periods: Iterable[float]) -> list[Template]:
    """Sawteeth that drop in the gap that holds `place`."""
    return [Template(Kind.SAWTOOTH, np.floor(place) + 0.5, period) for period in periods]


def neighbours(template: Template, count: int, reach: float, side: int) -> list[Template]:
    """A grid about a template: `reach` widths either way, and 2^reach times wider or narrower."""
    kind, place, width = template
    factors = 2 ** np.linspace(-reach, reach, 5)
    if kind == Kind.SPIKE:
        decays = np.minimum(width * factors, SLOWEST_DECAY)
        return [Template(kind, place, decay) for decay in decays.tolist()]
    if kind != Kind.STEP:
        return [template]
    places = np.clip(place + np.linspace(-reach, reach, side) * max(width, 1), 0.5, count - 1.5)
    widths = np.minimum(max(width, 0.25 * (reach >= 1)) * factors, LASTING_SHARE * count)
    widths = np.maximum(widths, SHARPEST)
    return [template, *(Template(kind, c, w) for c in places.tolist() for w in widths.tolist())]


def trend_curves(times: Floats) -> Floats:
    """R×T curves whose random sums are the smooth trends.

    Decays at every time scale span exponentials, power laws and logarithms. The first three
    waves, the faster the fainter, and a parabola add what a schedule does.
    """
    elapsed = (times - times[0]) / (times[-1] - times[0])
    octaves = np.arange(min(np.ceil(-np.log2(elapsed[1])), 30) + 2)
    decays = np.exp(-np.minimum(elapsed * 2 ** octaves[:, None], 40))
    turns = np.arange(1, 4)[:, None]
    waves = np.cos(np.pi * turns * elapsed) * np.exp(-(turns**2) / 2)
    return np.vstack([decays, elapsed, elapsed**2, waves])
