"""Where a run ended up: whether it collapsed, which weights to keep, and the paper's own test."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from phasescope import geometry
from phasescope.history import Curve, History
from phasescope.transitions import Phase

COLLAPSED = "collapsed"
# A cloud is one point when its radius is only the rounding of its distance from the origin, or
# almost none of the largest radius that it had, or small beside both of them.
_ROUNDING = 1e-6
_VANISHED = 1e-4
_TIGHT, _SHRUNK = 1e-3, 1e-2


class RuleOutcome(NamedTuple):
    """The paper's rule: a transition is when a latent's linear R² first passes a level."""

    latent: str
    level: float
    at: float | None
    best: float


def collapse_step(history: History, radii: Curve) -> float | None:
    """The step from which all embeddings have been equal, if they are equal at the end."""
    last = history.snapshots[len(history.snapshots) - 1]
    offset = float(np.linalg.norm(last.mean(axis=0, dtype=np.float64)))
    # One snapshot that blew up does not count.
    widest = median_filter(radii.values, 3, mode="nearest").max()
    limit = max(_ROUNDING * offset, _VANISHED * widest, min(_TIGHT * offset, _SHRUNK * widest))
    if len(last) < 2 or geometry.radius(last) > limit:
        return None
    spread = np.flatnonzero(radii.values[:-1] > limit)
    return float(radii.steps[spread[-1] + 1 if spread.size else 0])


def checkpoint_step(
    history: History, phases: Sequence[Phase], collapse: float | None
) -> float | None:
    """The earliest step of the last phase that has weights; before a collapse, the latest."""
    if collapse is not None:
        return max((step for step in history.weight_steps if step < collapse), default=None)
    if not phases:
        return None
    return min((step for step in history.weight_steps if step >= phases[-1].start), default=None)


def final_polyhedron(history: History) -> str | None:
    """The regular figure that the class means form in the last snapshot, if they form one."""
    if history.probe.labels is None or not len(history.snapshots):
        return None
    last = history.snapshots[len(history.snapshots) - 1]
    figure = geometry.class_polyhedron(last, history.probe.labels.codes)
    return figure.name if figure and figure.fits else None


def apply_rule(history: History, curves: Mapping[str, Curve]) -> RuleOutcome | None:
    """Apply the paper's rule, where the probe names an order parameter."""
    if history.probe.order_parameter is None:
        return None
    latent, level = history.probe.order_parameter
    if (r2 := curves.get(f"r2/{latent}")) is None:
        return None
    passed = r2.steps[r2.values > level]
    return RuleOutcome(latent, level, float(passed[0]) if passed.size else None, r2.values.max())


def name_phases(
    history: History, curves: Mapping[str, Curve], phases: Sequence[Phase]
) -> list[str]:
    """What the probe calls each phase, judged by its order parameter; "" where that is unclear."""
    rule, names = apply_rule(history, curves), history.probe.phase_names
    if rule is None or names is None:
        return [""] * len(phases)
    r2 = curves[f"r2/{rule.latent}"]
    found = []
    for phase in phases:
        later_half = np.linspace((phase.start + phase.end) / 2, phase.end)
        share = np.median(np.interp(later_half, r2.steps, r2.values)) / rule.level
        found.append(names[0] if share < 1 / 2 else names[1] if share > 3 / 4 else "")
    return found
