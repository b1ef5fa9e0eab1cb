"""The shapes that a run is fitted with: smooth trends, steps and spikes."""

from typing import NamedTuple

import numpy as np

from phasescope.arrays import Floats

SHARPEST = 0.05  # A logistic this narrow, in readings, is a plain jump.
WIDEST_SHARE = 0.1  # Such a logistic takes 44% of the run to go from a tenth to nine tenths.
RECOVERIES = (0.05, 1.5, 4.0, 10.0, 25.0)  # Of spikes, in readings. The first is one bad reading.
HOLDS = (1, 2, 3)  # Further bad readings in a row.
LONGEST_SPIKE_SHARE = 0.125
WAVES = 8


class Shape(NamedTuple):
    """A logistic step or, if `returns`, a jump that is `held` and then decays. All in readings."""

    centre: float
    width: float
    returns: bool = False
    held: int = 0


def step_columns(times: Floats, centres: Floats, widths: Floats) -> Floats:
    """M×T logistic steps from 0 to 1, each as wide in time as `width` readings are around it."""
    index = np.arange(len(times))
    first, last = np.maximum(centres - widths, 0), np.minimum(centres + widths, index[-1])
    pace = (np.interp(last, index, times) - np.interp(first, index, times)) / (last - first)
    offsets = times - np.interp(centres, index, times)[:, None]
    return 0.5 + 0.5 * np.tanh(offsets / (2 * widths * pace)[:, None])


def spike_columns(times: Floats, centres: Floats, widths: Floats, holds: Floats) -> Floats:
    """M×T spikes: 0 before the reading `centre`, 1 from it on, and decaying after the hold."""
    age = np.arange(len(times)) - centres[:, None]
    return np.exp(-np.clip((age - holds[:, None]) / widths[:, None], 0, 40)) * (age >= 0)


def columns(times: Floats, shapes: list[Shape]) -> Floats:
    """M×T values of any shapes."""
    centres, widths, returns, holds = np.array(shapes, dtype=float).reshape(-1, 4).T
    values, spike = np.empty((len(shapes), len(times))), returns == 1
    values[~spike] = step_columns(times, centres[~spike], widths[~spike])
    values[spike] = spike_columns(times, centres[spike], widths[spike], holds[spike])
    return values


def families(count: int) -> list[list[Shape]]:
    """Steps and spikes at every place in a run of `count` readings, one list for each width."""
    widths = [SHARPEST, *2.0 ** np.arange(-1, np.log2(WIDEST_SHARE * count))]
    steps = [
        [Shape(c, w) for c in np.arange(0.5 + int(4.5 * w), count - 2, max(w, 1)).tolist()]
        for w in widths
    ]
    decays = [[Shape(c, w, True) for c in range(int(2 * w), count)] for w in recoveries(count)]
    blocks = [
        [Shape(c, RECOVERIES[0], True, held) for c in range(1, count - held - 1)]
        for held in HOLDS
        if held + 1 <= LONGEST_SPIKE_SHARE * count
    ]
    return steps + decays + blocks


def recoveries(count: int) -> list[float]:
    """The decay times that count as a spike's, in a run of `count` readings."""
    return [time for time in RECOVERIES if time <= LONGEST_SPIKE_SHARE * count]


def trend_columns(times: Floats) -> Floats:
    """R×T curves whose random sums are the smooth trends.

    Decays at every time scale span exponentials, power laws and logarithms. A line and a few
    long waves, the faster the fainter, add what a schedule does.
    """
    elapsed = (times - times[0]) / (times[-1] - times[0])
    octaves = np.arange(min(np.ceil(-np.log2(elapsed[1])), 30) + 1)
    decays = np.exp(-np.minimum(elapsed * 2 ** octaves[:, None], 40))
    turns = np.arange(1, WAVES + 1)[:, None]
    waves = np.cos(np.pi * turns * elapsed) * np.exp(-(turns**2) / 4)
    return np.vstack([decays, elapsed, elapsed**2, waves])
