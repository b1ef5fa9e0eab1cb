"""Bias and variance of the three estimators, where the true risk is known."""

from typing import TYPE_CHECKING

import numpy as np

from phasescope import risk
from phasescope.papers import GREY, Claim, Context, Data, Experiment, Finding, Paper, Size
from phasescope.papers.risk.population import SHARES, Population

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ROWS, K = 200, 3
LOSS = risk.TupleLoss("logistic", temperature=0.2)
FEW, MANY = ROWS // (K + 2), 10 * ROWS  # FEW is as many as could be disjoint.
ALL, DISJOINT = "all tuples", "disjoint"
NAMES = (DISJOINT, f"{FEW} sampled", f"{MANY:,} sampled", ALL)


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


def draw(data: Data, figure: "Figure") -> None:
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


EXPERIMENT = Experiment(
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
