"""Recipes compared over seeds, which differ by luck as well as by the probe's error."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from phasescope.core.arrays import Floats
from phasescope.core.difference import ALPHA, Difference, normal_quantile


class Recipe(NamedTuple):
    """Several runs that differ only by their seed, each at the step that it advises to keep.

    Attributes:
        name: The recipe.
        runs: How many runs it has.
        mean: Their mean value.
        sd: Their standard deviation. None for a single run.
        behind: From the best recipe to this one. It is unbounded if either has a single run.
    """

    name: str
    runs: int
    mean: float
    sd: float | None
    behind: Difference

    def to_json(self) -> dict[str, Any]:
        behind = self.behind._asdict()
        unbounded = {} if np.isfinite(self.behind.high) else {"low": None, "high": None}
        return self._asdict() | {"behind": behind | unbounded}


def rank_recipes(
    values: Mapping[str, Sequence[float]],
    influences: Mapping[str, Floats] | None,
    sign: int,
    margin: float,
) -> list[Recipe]:
    """The recipes, best first. The intervals hold for all pairs together, by Bonferroni's rule.

    Args:
        values: Each recipe's runs.
        influences: Each recipe's mean `Score.influence`, if all were scored on the same rows.
        sign, margin: As for `Difference.of`.
    """
    runs = {name: np.array(one) for name, one in values.items()}
    best, *_ = names = sorted(runs, key=lambda name: sign * runs[name].mean())
    tail, recipes = ALPHA / (len(names) * (len(names) - 1)), []
    for name in names:
        own, radius = runs[name], 0.0
        if name != best:
            by_probe = np.linalg.norm(influences[name] - influences[best]) if influences else 0
            radius = np.hypot(_by_seed(own, runs[best], tail), normal_quantile(tail) * by_probe)
        behind = Difference.of(own.mean() - runs[best].mean(), radius, sign, margin)
        sd = float(own.std(ddof=1)) if len(own) > 1 else None
        recipes.append(Recipe(name, len(own), float(own.mean()), sd, behind))
    return recipes


def _by_seed(first: Floats, second: Floats, tail: float) -> float:
    """The wider of two radii: Welch's is too narrow for two runs against many, and Student's for
    unequal spreads."""
    counts = np.array([len(first), len(second)])
    if counts.min() < 2:
        return np.inf
    variances = np.array([first.var(ddof=1), second.var(ddof=1)])
    if not variances.any():
        return 0.0
    parts, free = variances / counts, counts - 1
    welch = -stdtrit(parts.sum() ** 2 / (parts**2 / free).sum(), tail) * parts.sum() ** 0.5
    pooled = np.average(variances, weights=free) * (1 / counts).sum()
    return float(max(welch, -stdtrit(free.sum(), tail) * pooled**0.5))
