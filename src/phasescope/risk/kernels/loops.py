"""The compiled loops that visit every similarity.

For the logistic loss, a similarity s of row i lies in bin ⌊(s − origins[i]) / width⌋, at a
place from −1 to 1 within it.
"""

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.core.compiled import compiled

POWERS = 8  # Degree 7 follows exp(−exp(s)) across a bin to about 1e-10.


@compiled(nogil=True)
def add_moments(values: Floats, origins: Floats, width: float, moments: Floats) -> None:
    """Add the powers of each value's place to `moments` (rows × bins × POWERS)."""
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            position = (values[row, column] - origins[row]) * (1 / width)
            index = np.uint32(position)
            place, power = 2 * (position - index) - 1, 1.0
            for degree in range(POWERS):
                moments[row, index, degree] += power
                power *= place


@compiled(nogil=True)
def evaluate(values: Floats, origins: Floats, width: float, series: Floats, out: Floats) -> None:
    """Write each value's polynomial, from `series` (rows × bins × POWERS), into `out`."""
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            position = (values[row, column] - origins[row]) * (1 / width)
            index = np.uint32(position)
            place, total = 2 * (position - index) - 1, 0.0
            for degree in range(POWERS - 1, -1, -1):
                total = total * place + series[row, index, degree]
            out[row, column] = total


@compiled(nogil=True)
def locate(bars: Floats, values: Floats, places: Ints, counts: Ints) -> None:
    """For each value, count its row's bars that are at most it; and tally those counts by row.

    `bars` rise along each row, whose length is a power of 2 and whose last bar is infinite.
    `places` and `counts` begin at zero. All of a row's binary searches take each step together,
    so that none waits on a branch or on its last load.
    """
    for row in range(values.shape[0]):
        row_bars, row_values, row_places = bars[row], values[row], places[row]
        step = len(row_bars) // 2
        while step:
            ahead = row_bars[step - 1 :]
            for column in range(len(row_values)):
                place = row_places[column]
                row_places[column] = place + step * (ahead[place] <= row_values[column])
            step //= 2
        for place in row_places:
            counts[row, place] += 1
