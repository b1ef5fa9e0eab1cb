"""The paper's own test for a transition, which needs a true quantity, and the names of phases."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phasescope.analysis.measurements import Measurements
from phasescope.analysis.metrics import LATENTS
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


def order_parameter(seen: Measurements) -> Curve | None:
    """The R² of the latent that marks the phase, where the probe names one."""
    named = seen.history.probe.order_parameter
    if named is None or seen.shapes is None or named[0] not in seen.sample.targets:
        return None
    return Curve(seen.history.steps, seen.column(LATENTS, f"r2/{named[0]}"))


def rule_of(seen: Measurements) -> RuleOutcome | None:
    """What the paper's R² rule says, where there is an order parameter."""
    r2, named = order_parameter(seen), seen.history.probe.order_parameter
    if r2 is None or named is None:
        return None
    latent, level = named
    return RuleOutcome(latent, level, first_passage(r2, level), float(r2.values.max()))


def phase_names(seen: Measurements) -> list[str]:
    """What the probe calls each phase, or ""."""
    r2, rule, names = order_parameter(seen), rule_of(seen), seen.history.probe.phase_names
    if r2 is None or names is None or rule is None:
        return [""] * len(seen.detection.phases)
    return name_phases(r2, rule.level, names, seen.detection.phases)
