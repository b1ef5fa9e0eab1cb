"""How well a warning foresees the time at which a score passes one half."""

from typing import NamedTuple

import numpy as np
from scipy.stats import spearmanr

from phasescope.transitions.forecast import forecast

# A warning counts only if it comes before the score is visibly on its way, at the first level.
VISIBLE, JUMPED = 0.2, 0.5


class Case(NamedTuple):
    """A score over a run, with any other curves that a rival may warn from."""

    steps: np.ndarray
    score: np.ndarray
    signs: dict
    chance: float = 0.0

    def first_above(self, level):
        """When the score first rose through `level`. An untrained network may start above it."""
        above = self.score > self.chance + level * (1 - self.chance)
        rises = np.flatnonzero(above[1:] & ~above[:-1])
        return self.steps[rises[0] + 1] if len(rises) else None

    @property
    def jump(self):
        return self.first_above(JUMPED)

    @property
    def visible(self):
        return self.first_above(VISIBLE) or self.steps[0]

    def forecasts(self):
        """Each forecast that the run would have been given before its jump, with its time."""
        count = np.searchsorted(self.steps, self.jump or np.inf)
        made = (
            (self.steps[end], forecast(*self._until(end), chance=self.chance))
            for end in range(count)
        )
        return [(time, coming) for time, coming in made if coming]

    def _until(self, end):
        return self.steps[: end + 1], self.score[: end + 1]


def print_header(title, cases, late):
    jumps = [case.jump for case in cases]
    print(
        f"\n{title}: {len(cases)} runs; {sum(bool(t and t > late) for t in jumps)} jump after "
        f"{late:g}, {jumps.count(None)} never\n\n"
        "| Warning | In time | Median lead | False alarms | Follows the jump |\n"
        "|---|---|---|---|---|"
    )


def print_row(name, cases, warnings, late):
    """`warnings` has the time of each case's first warning, or None."""
    pairs = list(zip(cases, warnings, strict=True))
    jumping = [(case, time) for case, time in pairs if case.jump and case.jump > late]
    timely = [(case, time) for case, time in jumping if time is not None and time < case.visible]
    alarms = [time is not None for case, time in pairs if case.jump is None]
    # A run without a timely warning counts as a lead of zero.
    leads = [case.visible - time for case, time in timely] + [0] * (len(jumping) - len(timely))
    times = np.array([(time, case.jump) for case, time in timely])
    follows = "–"
    if len(times) > 2 and np.ptp(times, axis=0).all():
        follows = f"{spearmanr(times).statistic:.2f}"
    print(
        f"| {name} | {len(timely)} of {len(jumping)} | {np.median(leads or [0]):g} | "
        f"{sum(alarms)} of {len(alarms)} | {follows} |"
    )


def print_coverage(cases, forecasts):
    """In a run with no jump, an interval counts as wrong once the run has outlasted it."""
    first, all_moments = [], []
    for case, made in zip(cases, forecasts, strict=True):
        intervals = [coming.interval for _, coming in made]
        if case.jump:
            hits = [low <= case.jump <= high for low, high in intervals]
        else:
            hits = [False for _, high in intervals if high <= case.steps[-1]]
        if hits:
            first.append(hits[0])
            all_moments.append(np.mean(hits))
    if first:
        print(
            f"\nThe first interval held the jump in {sum(first)} of {len(first)} runs. Of all of a "
            f"run's intervals, {np.mean(all_moments):.0%} did on average."
        )


def print_standing(cases, forecasts, late):
    """A forecast may lapse when the score pauses."""
    standing = [
        case.steps[case.steps < case.visible][-1] in dict(made)
        for case, made in zip(cases, forecasts, strict=True)
        if case.jump and case.jump > late and case.visible > case.steps[0]
    ]
    print(
        f"At the last reading before the score passed {VISIBLE}, a forecast stood in "
        f"{sum(standing)} of {len(standing)} runs."
    )
