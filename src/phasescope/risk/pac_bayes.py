"""A PAC-Bayes bound on the zero-one risk of a randomised encoder, from its own training rows.

Each design has a mean U over tuples that obeys the Chernoff bound of n independent ones. Then with
probability 1 − δ, for every posterior Q at once,

    kl(E_Q[U] ‖ E_Q[risk]) ≤ (KL(Q‖P) + log(n/δ)) / (n − 1).

docs/papers/pac-bayes.md has the derivation.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.risk.certificates.betting import SHUFFLES, lower_limit, prefix_lengths
from phasescope.risk.certificates.chernoff import replacement_gap, stratified_capacity
from phasescope.risk.certificates.kl import kl_upper
from phasescope.risk.checks import check_choice, check_count, check_delta
from phasescope.risk.estimate import Design
from phasescope.risk.loss import TupleLoss
from phasescope.risk.sample import Classes, Sample
from phasescope.risk.tuples import deal_tuples, draw_tuples, is_complete, tuple_losses

EmbedWithNewWeights = Callable[[Ints, np.random.Generator], Floats]
"""Draws one set of weights from the posterior, and embeds the rows with these numbers."""

TUPLES_A_DRAW = 100
SAMPLING_SHARE = 0.1  # Of delta, spent on estimating E_Q[U] from draws of weights and tuples.
TRIES = 100  # That estimate still holds for the best of this many posteriors.
_ZERO_ONE = TupleLoss("zero-one")


@dataclass(frozen=True)
class TrainingBound:
    """With probability 1 − delta, weights drawn from the posterior have a mean risk up to `high`.

    Attributes:
        chance: The risk of an encoder that knows nothing.
        kl: KL(Q‖P), in nats.
        training_risk: An estimate of the mean risk of those weights on the training rows.
        design: How the rows must have been sampled. With None, either design will do.
    """

    high: float
    chance: float
    kl: float
    training_risk: float
    design: Design | None
    delta: float
    k: int

    @property
    def vacuous(self) -> bool:
        """Whether it fails to show that the encoder beats chance."""
        return self.high >= self.chance

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))


class _Statistic(NamedTuple):
    """A mean over tuples whose expectation is at least the risk less `gap`.

    `draw` samples its complete tuples. The others, a share `missing`, count as errors.
    """

    draw: Callable[[np.random.Generator], Ints]
    missing: float
    capacity: float
    gap: float
    choices: int

    def limit(self, mean: float, nats: float, delta: float) -> float:
        """The bound, if the complete tuples' mean loss is at most `mean`."""
        budget = (nats + math.log(self.capacity * self.choices / delta)) / (self.capacity - 1)
        return float(kl_upper(self.missing + (1 - self.missing) * mean, budget)) + self.gap


def pac_bayes_bound(
    embed: EmbedWithNewWeights,
    labels: Any,
    kl: float,
    *,
    k: int = 5,
    design: Design | None = None,
    delta: float = 0.05,
    prior_cost: float = 0.0,
    draws: int = 2000,
) -> TrainingBound:
    """Bound the zero-one risk, under cosine similarity, of the posterior that `embed` draws from.

    Args:
        labels: The class of every training row.
        kl: The posterior's divergence from a prior that was set without those rows.
        design: How they were sampled. None gives the larger of the two designs' bounds.
        prior_cost: If the prior was picked from a family, −log of its weight in that family.
        draws: Sets of weights to estimate the training risk from.
    """
    check_delta(delta)
    check_count("the number of draws", draws)
    if design is not None:
        check_choice("the design", design, get_args(Design))
    classes, nats = Classes.of(labels, k), kl + prior_cost
    for_sampling, for_bound = SAMPLING_SHARE * delta / TRIES, (1 - SAMPLING_SHARE) * delta
    # Seeded by the posterior, so that training cannot adapt to the luck of earlier draws.
    rng = np.random.default_rng(list(np.float64(kl).tobytes()))

    def risks(draw: Callable[[np.random.Generator], Ints], count: int) -> Floats:
        return np.array([_risk(embed, draw(rng), classes, rng) for _ in range(count)])

    def draw_any(rng: np.random.Generator) -> Ints:
        return draw_tuples(classes, TUPLES_A_DRAW, rng)

    over_all_tuples = risks(draw_any, draws)
    training_risk, limits = float(over_all_tuples.mean()), []
    for each in get_args(Design) if design is None else (design,):
        statistics = _dealt(classes) if each == "iid" else _all_tuples(classes, draw_any)
        if not statistics:
            limits.append(1.0)
            continue
        best = min(statistics, key=lambda one: one.limit(training_risk, nats, for_bound))
        sampled = over_all_tuples if best.draw is draw_any else risks(best.draw, draws)
        mean = 1 - lower_limit(1 - sampled, draws, for_sampling)
        limits.append(min(best.limit(mean, nats, for_bound), 1.0))
    return TrainingBound(max(limits), _ZERO_ONE.chance(k), kl, training_risk, design, delta, k)


def _all_tuples(classes: Classes, draw: Callable[[np.random.Generator], Ints]) -> list[_Statistic]:
    """With fixed class counts: the U-statistic itself, by Finner's inequality."""
    counts, k = classes.counts, classes.k
    capacity = stratified_capacity(counts, k)
    if capacity <= 1 or len(classes) - counts.max() < k:
        return []
    missing = 1 - len(classes.anchors) / len(classes)
    return [_Statistic(draw, missing, capacity, replacement_gap(counts, k), choices=1)]


def _dealt(classes: Classes) -> list[_Statistic]:
    """With i.i.d. rows: the first n disjoint tuples of some fixed shuffles, for several n."""
    lengths = [n for n in prefix_lengths(len(classes) / (classes.k + 2)) if n > 1]
    rng = np.random.default_rng(0)
    orders = (rng.permutation(len(classes)) for _ in range(SHUFFLES))
    deals = np.array([deal_tuples(classes, order, max(lengths, default=0)) for order in orders])

    def statistic(length: int) -> _Statistic:
        tuples = deals[:, :length].reshape(-1, classes.k + 2)
        whole = tuples[is_complete(tuples)]
        missing = 1 - len(whole) / len(tuples)
        return _Statistic(
            lambda rng: rng.choice(whole, TUPLES_A_DRAW), missing, length, 0.0, len(lengths)
        )

    return [found for found in map(statistic, lengths) if found.missing < 1]


def _risk(
    embed: EmbedWithNewWeights, tuples: Ints, classes: Classes, rng: np.random.Generator
) -> float:
    """The mean loss of these tuples under one draw of the weights."""
    z = embed(tuples.ravel(), rng).astype(np.float64)
    places = np.arange(tuples.size).reshape(tuples.shape)
    return float(tuple_losses(Sample(z, z, classes).normalized(), places, _ZERO_ONE).mean())
