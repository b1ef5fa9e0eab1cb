"""The order parameter: a true quantity whose linear R² marks the phase, as in the paper."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from phasescope.analysis.measurements import Measurements
from phasescope.analysis.metrics import LATENTS
from phasescope.core.history import Curve
from phasescope.transitions import Phase, Transition

# The paper averages R² over this many readings before it compares it with the level.
READINGS = 3
# As shares of the level: an R² below the first is low, and one above the second is high.
_LOW, _HIGH = 1 / 2, 3 / 4


@dataclass(frozen=True, eq=False)
class OrderParameter:
    """A run's order parameter, which a task names in its probe's `extras`.

    Attributes:
        latent: The latent whose linear R² marks the phase.
        level: The R² that it must pass.
        names: What a phase is called while that R² is low, and once it is high.
        r2: Its R² at each snapshot.
    """

    latent: str
    level: float
    names: Sequence[str]
    r2: Curve

    @classmethod
    def of(cls, measured: Measurements) -> Self | None:
        """None unless the probe names one, and its R² could be measured."""
        steps, extras = measured.history.steps, measured.history.probe.extras
        latent, level = extras.get("order_parameter") or ("", 0.0)
        if not len(steps) or latent not in measured.sample.targets:
            return None
        r2 = Curve(steps, measured.column(LATENTS, f"r2/{latent}"))
        return cls(latent, level, extras.get("phase_names") or ("", ""), r2)

    @property
    def passage(self) -> float | None:
        """The step of the transition by the paper's rule, if there is one."""
        return first_passage(self.r2, self.level)

    def name_phases(self, phases: Sequence[Phase]) -> list[str]:
        """What each phase is called, going by its later half; "" where that is unclear."""
        found = []
        for phase in phases:
            later_half = np.linspace((phase.start + phase.end) / 2, phase.end)
            share = np.median(np.interp(later_half, *self.r2)) / self.level
            found.append(self.names[0] if share < _LOW else self.names[1] if share > _HIGH else "")
        return found

    def rose_in(self, transitions: Sequence[Transition]) -> Transition | None:
        """The transition across which the R² rose most, of those that took it out of the low phase.

        The R² answers to the first or the last trace of a change of shape, so it is read half the
        change's length before and after it.
        """
        gains = {}
        for found in transitions:
            side = (found.end - found.start) / 2
            before, after = np.interp([found.start - side, found.end + side], *self.r2) / self.level
            if after >= _LOW and after - before >= _HIGH - _LOW:
                gains[found] = after - before
        return max(gains, key=gains.__getitem__, default=None)

    def to_json(self) -> dict[str, Any]:
        best = float(self.r2.values.max())
        return {"latent": self.latent, "level": self.level, "at": self.passage, "best": best}


def first_passage(curve: Curve, level: float) -> float | None:
    """The paper's rule: the first step at which the mean of the last three values is above."""
    if len(curve.values) < READINGS:
        return None
    means = np.convolve(curve.values, np.full(READINGS, 1 / READINGS), mode="valid")
    passed = curve.steps[READINGS - 1 :][means > level]
    return float(passed[0]) if len(passed) else None
