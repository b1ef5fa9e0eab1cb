"""The compiled loops that visit every similarity.

For the logistic loss, a similarity s of row i lies in bin ⌊(s − origins[i]) / width⌋, at a
place from −1 to 1 within it.
"""

import numpy as np

from phasescope.core.arrays import Floats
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
