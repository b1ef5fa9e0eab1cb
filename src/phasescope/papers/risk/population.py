"""Bias and variance of the estimators, on finite populations whose true risk is known."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.figure import Figure

from phasescope import risk
from phasescope.core.arrays import Floats, Ints
from phasescope.papers import GREY, Claim, Context, Data, Experiment, Finding, Paper, Size
from phasescope.risk import Design, TupleLoss

WIDTH = 8
MISLABELLED = 0.02  # These give the losses the heavy tail that real data has.
NODE_STEP = 0.4

SHARES = {
    "balanced": np.full(10, 0.1),
    "skewed": np.arange(1, 21) ** -1.5 / np.sum(np.arange(1, 21) ** -1.5),
    "rare": np.repeat([0.192, 0.002], [5, 20]),
}
ROWS, K = 200, 3
LOSS = TupleLoss("logistic", temperature=0.2)
FEW, MANY = ROWS // (K + 2), 10 * ROWS  # FEW is as many as could be disjoint.
ALL, DISJOINT = "all tuples", "disjoint"
NAMES = (DISJOINT, f"{FEW} sampled", f"{MANY:,} sampled", ALL)


@dataclass(frozen=True, eq=False)
class Population:
    """Unit embeddings, classes × members × width. A draw picks a class, then any of its members."""

    members: Floats
    shares: Floats

    @classmethod
    def around_centres(
        cls, shares: Floats, size: int = 1500, noise: float = 0.2, mislabelled: float = MISLABELLED
    ) -> Self:
        rng, classes = np.random.default_rng(0), len(shares)
        centres = unit(rng.normal(size=(classes, WIDTH)))
        own = np.repeat(np.arange(classes)[:, None], size // classes, axis=1)
        true = np.where(rng.random(own.shape) < mislabelled, rng.permuted(own, axis=0), own)
        return cls(unit(centres[true] + noise * rng.normal(size=(*own.shape, WIDTH))), shares)

    def counts(self, rows: int) -> Ints:
        """The class counts of a stratified sample of about this size."""
        return np.maximum(np.round(self.shares * rows).astype(int), 1)

    def draw(self, rows: int, design: Design, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """The class and the member of each row."""
        classes, size, _ = self.members.shape
        if design == "iid":
            labels = rng.choice(classes, rows, p=self.shares)
        else:
            labels = np.repeat(np.arange(classes), self.counts(rows))
        return labels, rng.integers(size, size=len(labels))

    def risk(self, k: int, loss: TupleLoss) -> float:
        """The mean loss of a fresh tuple."""
        _, size, width = self.members.shape
        total = 0.0
        for code, own in enumerate(self.members):
            others = np.delete(self.members, code, axis=0).reshape(-1, width)
            weights = np.repeat(np.delete(self.shares, code), size)
            risks = [anchor_risk(own @ z, others @ z, weights, k, loss) for z in own]
            total += self.shares[code] * np.mean(risks)
        return float(total)


def anchor_risk(
    positives: Floats, negatives: Floats, weights: Floats, k: int, loss: TupleLoss
) -> float:
    """One anchor's zero-one or logistic risk, with its k negatives drawn independently.

    The logistic loss is ∫ x_positive·(1 − Π x_negative) du, for x = exp(−exp(similarity + u)).
    """
    weights = weights / weights.sum()
    if loss.name == "zero-one":
        return float(np.mean(1 - ((negatives < positives[:, None]) @ weights) ** k))
    reach = 1 / loss.temperature
    nodes = np.arange(-reach - 25, reach + 4, NODE_STEP)[:, None]
    lost = 1 - (np.exp(-np.exp(reach * negatives + nodes)) @ weights) ** k
    kept = np.exp(-np.exp(reach * positives + nodes)).mean(axis=1)
    if loss.soft_clip is not None:
        kept -= np.exp(-np.exp(reach * positives + loss.soft_clip + nodes)).mean(axis=1)
    return float(NODE_STEP * kept @ lost)


def unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def measure(context: Context) -> Data:
    repetitions = context.pick(quick=60, standard=500, paper=10_000)
    return {name: _repeat(name, repetitions) for name in ("balanced", "skewed")}


def _repeat(shares: str, repetitions: int) -> Data:
    population, rng = Population.around_centres(SHARES[shares], size=600), np.random.default_rng(0)
    values = []
    for seed in range(repetitions):
        labels, members = population.draw(ROWS, "iid", rng)
        z = population.members[labels, members]
        sampled = risk.sample_tuples(labels, K, MANY + FEW, repetitions + seed)
        lists = (risk.disjoint_tuples(labels, K, seed + 1), sampled[:FEW], sampled[FEW:])
        listed = [risk.tuple_risk(z, tuples, LOSS) for tuples in lists]
        values.append([*listed, risk.u_statistic(z, labels, K, LOSS)])
    errors = np.array(values) - population.risk(K, LOSS)
    return dict(zip(NAMES, errors.T, strict=True))


def draw(data: Data, figure: Figure) -> None:
    figure.set_figheight(2.9)
    for axes, (shares, errors) in zip(
        figure.subplots(1, 2, sharey=True), data.items(), strict=True
    ):
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(errors[ALL]))
        axes.axvline(0, color=GREY, linewidth=1)
        for row, name in enumerate(NAMES):
            axes.plot(errors[name], row + jitter, ".", color=f"C{row}", markersize=2, alpha=0.35)
            axes.errorbar(errors[name].mean(), row, xerr=errors[name].std(), fmt="ok", capsize=3)
        axes.set_yticks(range(len(NAMES)), NAMES)
        axes.set(title=f"{shares.capitalize()} classes", xlabel="estimate − true risk (mean ± sd)")


def _unbiased(data: Data) -> Finding:
    scores = {
        f"{name}, {shares}": abs(values.mean()) / values.std(ddof=1) * len(values) ** 0.5
        for shares, errors in data.items()
        for name, values in errors.items()
    }
    worst = max(scores, key=scores.__getitem__)
    return Finding(
        scores[worst] < 3, f"largest bias: {scores[worst]:.1f} standard errors ({worst})"
    )


def _least_variance(data: Data) -> Finding:
    ratios = np.array([[e[name].var() / e[ALL].var() for name in NAMES[:3]] for e in data.values()])
    listed = ", ".join(
        f"{name} {column.min():.2f}–{column.max():.2f}×"
        for name, column in zip(NAMES[:3], ratios.T, strict=True)
    )
    return Finding(bool((ratios > 1).all()), f"variance over that of all tuples: {listed}")


def _size(seconds: float, repetitions: str) -> Size:
    return Size(seconds, f"{repetitions} samples of {ROWS} rows from each of two populations")


ESTIMATORS = Experiment(
    name="risk-estimators",
    title="Bias and variance of all, sampled and disjoint tuples",
    paper=Paper.GENERALIZATION,
    sizes={"quick": _size(5, "60"), "standard": _size(25, "500"), "paper": _size(450, "10,000")},
    measure=measure,
    figures={"estimators": draw},
    claims=(
        Claim(
            source="Estimators",
            statement="All, sampled and disjoint tuples each estimate the risk without bias.",
            rule="Every mean error is within 3 standard errors of zero.",
            judge=_unbiased,
        ),
        Claim(
            source="Estimators",
            statement="The U-statistic varies least.",
            rule="Its variance is below each other estimator's, for both populations.",
            judge=_least_variance,
        ),
    ),
)
