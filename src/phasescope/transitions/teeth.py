"""Jumps that repeat at an even pace, as those of a loss at the start of every epoch."""

from itertools import combinations

import numpy as np

from phasescope.transitions.model import Fit, NullModel
from phasescope.transitions.templates import MIN_TEETH, Kind, Template, evaluate

_SLACK = 1.5  # Gaps between readings by which a tooth may miss its place in the period.


def climbs_back(model: NullModel, sawtooth: Template) -> bool:
    """Whether the run undoes some of the drops. If not, these are stairs: a sawtooth on a slope."""
    teeth = np.flatnonzero(np.diff(evaluate(model.times, [sawtooth])[0]) < 0)
    points = model.points
    if len(teeth) < 2:
        return False
    drop = np.mean(points[teeth + 1] - points[teeth], axis=0)
    climbs = points[teeth[:-1] + 1] - points[teeth[1:]]
    return bool(np.mean(climbs @ drop > drop @ drop / 2) >= 1 / MIN_TEETH)


def is_tooth(step: Template, fit: Fit) -> bool:
    """Whether a step only makes one tooth of a fitted sawtooth differ from the others."""
    sawteeth = [template for template in fit.templates if template.kind == Kind.SAWTOOTH]
    if not sawteeth:
        return False
    teeth, own = (np.diff(fit.sum_of(each), axis=0) for each in (sawteeth, [step]))
    return bool(np.linalg.norm(teeth[int(step.place)]) > np.linalg.norm(own.sum(axis=0)))


def evenly_spaced(fit: Fit) -> list[Template]:
    """The longest train of like jumps that recur with one period through most of the run.

    On a falling trend a sawtooth never climbs back, so its teeth are fitted as steps.
    """
    jumps = sorted((step for step in fit.steps if step.width < 1), key=lambda step: step.place)
    if len(jumps) < MIN_TEETH:
        return []
    times, places = fit.model.times, np.array([jump.place for jump in jumps])
    moments = np.interp(places, np.arange(len(times)), times)
    slack = _SLACK * np.interp(places, np.arange(len(times) - 1), np.diff(times))
    drops = np.array([np.diff(fit.sum_of([jump]), axis=0).sum(axis=0) for jump in jumps])
    longest: list[Template] = []
    for first, second in combinations(range(len(jumps)), 2):
        if (period := moments[second] - moments[first]) <= 2 * slack[second]:
            continue
        turns = (moments - moments[first]) / period
        on_time = np.abs(turns - turns.round()) * period <= slack
        train = np.flatnonzero(on_time & (drops @ drops[first] > 0))
        if len(train) >= max(MIN_TEETH, np.ptp(times) / period / 2, len(longest)):
            longest = [jumps[index] for index in train]
    return longest
