"""The paper's own test for a transition, which needs a true quantity, and the names of phases."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phasescope.core.history import Curve
from phasescope.transitions import Phase

# The paper averages R² over this many readings before it compares it with the level.
READINGS = 3


class RuleOutcome(NamedTuple):
    """The paper's rule: a transition is when a latent's linear R² first passes a level."""

    latent: str
    level: float
    at: float | None
    best: float


def first_passage(curve: Curve, level: float) -> float | None:
    """The paper's rule: the first step at which the mean of the last three values is above."""
    if len(curve.values) < READINGS:
        return None
    means = np.convolve(curve.values, np.full(READINGS, 1 / READINGS), mode="valid")
    passed = curve.steps[READINGS - 1 :][means > level]
    return float(passed[0]) if len(passed) else None


def name_phases(
    r2: Curve, level: float, names: tuple[str, str], phases: Sequence[Phase]
) -> list[str]:
    """What the probe calls each phase, judged by its order parameter; "" where that is unclear."""
    found = []
    for phase in phases:
        later_half = np.linspace((phase.start + phase.end) / 2, phase.end)
        share = np.median(np.interp(later_half, r2.steps, r2.values)) / level
        found.append(names[0] if share < 1 / 2 else names[1] if share > 3 / 4 else "")
    return found
