"""The logistic loss as an integral that factorises over the points of a tuple.

With x(s, u) = exp(−exp(s + u)), Frullani's formula gives

    log(1 + Σ_n exp(s_n − s_p)) = ∫ x(s_p, u) · (1 − Π_n x(s_n, u)) du.

The mean over tuples is then ∫ P·(1 − G_k) du, where P is the mean of x over the positives and G_j
is the mean product of x over j-subsets of the negatives. The integrand is analytic in a strip, so
the trapezoid rule with step h errs by about 4√h·exp(−π²/h), at any temperature.
"""

import math

import numpy as np

from phasescope.core.arrays import Floats

STEP = 0.4  # The rule then errs by about 1e-10.
TAIL = 1e-10  # What may be cut from each end of the integral.
NODES_UNTIL_ZERO = 9  # x < TAIL once s + u is this many steps above 0.
LARGEST_EXPONENT = 7.0  # x is 0 in float64 from here on.


def nodes_until_one(k: int) -> int:
    """A product of k values of x is within TAIL of 1 once s + u is this many steps below 0."""
    return math.ceil(math.log(k / TAIL) / STEP) + 1


def rates(exponents: Floats) -> Floats:
    """−log x for given values of s + u."""
    return np.exp(np.minimum(exponents, LARGEST_EXPONENT))
