"""Theorems 5.1 and 5.2 of Hieu and Ledent, with explicit constants. The constants are our own.

For i.i.d. rows, with probability 1 − δ every encoder of the class has |U_N − risk| ≤ D(δ):

    D(δ) = Σ_c ρ̂_c·min(M, 2R(n_c) + M·√(log(4/(ρ̂_c·δ)) / 2n_c))
           + M·(√((C − 1)/N)/2 + √(log(2/δ) / 2N)).

The sum is Hoeffding's blocking, symmetrisation and McDiarmid's inequality within each class; the
rest bounds the total variation between observed and true class shares. The minimiser of U_N then
has excess risk at most 2D(δ), and the minimiser over T sampled tuples at most
2D(δ/2) + 4R(T) + 2M·√(log(4/δ) / 2T).

Each class of encoders bounds R(n), the Rademacher complexity of the loss on any n tuples. The
logistic and hinge losses, clipped or not, are 1-Lipschitz in the largest change of a lead. All
limits must be fixed before the data are seen: norms measured afterwards give a diagnostic only.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.risk.advice import Advice, advise, effective_size
from phasescope.risk.certificates.chernoff import disjoint_by_class
from phasescope.risk.checks import check_count, check_delta, check_positive
from phasescope.risk.loss import LossName, TupleLoss
from phasescope.risk.sample import Classes


@dataclass(frozen=True)
class LinearMaps:
    """x ↦ Ax, with ‖A‖_σ ≤ spectral, row norms that sum to at most row_sum, ‖x‖ ≤ input_bound."""

    spectral: float
    row_sum: float
    input_bound: float = 1.0

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            check_positive(name, limit)

    @property
    def norm_bound(self) -> float:
        return self.spectral * self.input_bound

    def complexity(self, tuples: Floats, k: int, loss: TupleLoss) -> Floats:
        """2√2·b²·s·min(a, √(sa))·√(k/n)/τ: leads are linear in AᵀA, so Maurer's contraction."""
        frobenius = min(self.row_sum, math.sqrt(self.spectral * self.row_sum))
        scale = self.input_bound**2 * self.spectral * frobenius / loss.temperature
        return 2 * scale * np.sqrt(2 * k / tuples)


@dataclass(frozen=True)
class Networks:
    """Bias-free layers of the given widths (the input's first), each with ‖A_l‖_σ ≤ spectral[l].

    Activations fix zero and have the constant `lipschitz`, as ReLU does with 1.
    """

    widths: tuple[int, ...]
    spectral: tuple[float, ...]
    input_bound: float = 1.0
    lipschitz: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < len(self.spectral) == len(self.widths) - 1:
            raise InputError(
                f"there are {len(self.spectral)} spectral limits for the widths {self.widths}; "
                "give one a layer, and begin the widths with the input's"
            )
        for width in self.widths:
            check_count("a width", width)
        for limit in (*self.spectral, self.input_bound, self.lipschitz):
            check_positive("a limit", limit)

    @property
    def norm_bound(self) -> float:
        return self.input_bound * math.prod(self.lipschitz * limit for limit in self.spectral)

    def complexity(self, tuples: Floats, k: int, loss: TupleLoss) -> Floats:
        """M/n + M·√(W·log(1 + 8LB²n/(τM)) / 2n): cover each spectral ball, then Massart's lemma."""
        weights = sum(before * after for before, after in pairwise(self.widths))
        ceiling = loss.ceiling(k, self.norm_bound)
        fineness = 8 * len(self.spectral) * self.norm_bound**2 / (loss.temperature * ceiling)
        return ceiling * (1 / tuples + np.sqrt(weights * np.log1p(fineness * tuples) / tuples / 2))


ModelClass = LinearMaps | Networks


class RademacherEstimate(NamedTuple):
    """A mean over draws of the signs. Training may miss the supremum, so it is no upper bound."""

    value: float
    standard_error: float
    draws: int


@dataclass(frozen=True)
class ExcessRiskBound:
    """How far the trained encoder's risk may be above the best in its class.

    Attributes:
        theorem: "5.1" for the minimiser of the U-statistic, "5.2" for sampled tuples.
        total: The bound. It is the sum of `terms`, but with no class charged more than 2M.
        terms: What each source of error adds, by name.
        effective_n: Ñ, which sets the theorems' rate.
        ceiling: M, the largest loss in the class.
        scaled_by_data: Whether the class depends on the rows, which makes this a diagnostic.
        rademacher_from_below: The Rademacher term of Theorem 5.2, if it was estimated by training.
    """

    theorem: str
    total: float
    terms: Mapping[str, float]
    effective_n: float
    ceiling: float
    chance: float
    delta: float
    advice: Advice
    scaled_by_data: bool = False
    rademacher_from_below: RademacherEstimate | None = None

    @property
    def vacuous(self) -> bool:
        """Whether it fails to show that the trained encoder beats chance."""
        return self.total >= self.chance

    def to_json(self) -> dict[str, Any]:
        fitted = self.rademacher_from_below and self.rademacher_from_below._asdict()
        records = {"advice": self.advice._asdict(), "rademacher_from_below": fitted}
        return {**vars(self), **records, "vacuous": self.vacuous}


def excess_risk_bound(
    model_class: ModelClass,
    labels: Any,
    k: int = 5,
    loss: LossName | TupleLoss = "logistic",
    *,
    tuples: int | None = None,
    delta: float = 0.05,
) -> ExcessRiskBound:
    """Theorem 5.1 for training rows with these labels, or 5.2 if the `tuples` were sampled.

    It assumes that the labels miss no class, and that training reached its objective's minimum.
    """
    classes, loss = Classes.of(labels, k), TupleLoss.of(loss)
    check_delta(delta)
    if loss.name == "zero-one":
        raise InputError("the bounds need a Lipschitz loss; use 'logistic' or 'hinge'")
    ceiling = loss.ceiling(k, model_class.norm_bound)
    check_positive("the largest loss under these limits", ceiling)

    row_delta = delta if tuples is None else delta / 2
    terms, total = _row_terms(model_class, classes, loss, row_delta)
    advice = advise(classes)
    if tuples is not None:
        check_count("the number of tuples", tuples)
        complexity = float(model_class.complexity(np.array(tuples), k, loss))
        tuple_terms = {
            "model complexity on tuples": 4 * complexity,
            "sampling of tuples": 2 * ceiling * math.sqrt(math.log(4 / delta) / (2 * tuples)),
        }
        if sum(tuple_terms.values()) > sum(terms.values()):
            advice = Advice("more tuples", f"the {tuples:,} tuples cost more than the rows do")
        terms, total = terms | tuple_terms, total + sum(tuple_terms.values())
    return ExcessRiskBound(
        theorem="5.1" if tuples is None else "5.2",
        total=float(total),
        terms={name: float(term) for name, term in terms.items()},
        effective_n=effective_size(classes),
        ceiling=ceiling,
        chance=loss.chance(k),
        delta=delta,
        advice=advice,
    )


def _row_terms(
    model_class: ModelClass, classes: Classes, loss: TupleLoss, delta: float
) -> tuple[dict[str, Any], Any]:
    """The parts of 2D(δ) before each class is capped at M, and 2D(δ) itself."""
    rows, k, feasible = len(classes), classes.k, classes.feasible
    ceiling = loss.ceiling(k, model_class.norm_bound)
    shares = classes.counts[feasible] / rows
    disjoint = disjoint_by_class(classes.counts, k)[feasible].astype(np.float64)
    complexity = 2 * model_class.complexity(disjoint, k, loss)
    noise = ceiling * np.sqrt(np.log(4 / (shares * delta)) / (2 * disjoint))
    drift = math.sqrt((len(feasible) - 1) / rows) / 2 + math.sqrt(math.log(2 / delta) / (2 * rows))
    too_small = classes.counts[~feasible].sum() / rows
    terms = {
        "model complexity": 2 * shares @ complexity,
        "sampling within classes": 2 * shares @ noise,
        "class shares": 2 * ceiling * drift,
        "classes too small for a tuple": 2 * ceiling * too_small,
    }
    capped = shares @ np.minimum(ceiling, complexity + noise)
    return terms, 2 * (capped + ceiling * (drift + too_small))
