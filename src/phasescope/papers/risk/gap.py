"""The generalization gap against rows, negatives, class balance and tuples, beside the theorems.

The encoders are norm-limited linear maps, trained on Gaussian mixtures.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from phasescope.core.arrays import Floats, Ints
from phasescope.papers import GREY, Cause, Claim, Context, Data, Experiment, Finding, Paper, Size
from phasescope.papers.risk.population import unit
from phasescope.risk import LinearMaps
from phasescope.training.config.sections import TupleMethod
from phasescope.training.model_class import training_bound, training_loss

CLASSES, WIDTH = 5, 128
NOISE = 0.25  # Enough for the classes to overlap, so that a linear map can overfit.
TEST_ROWS = 1500
MAPS = LinearMaps(spectral=3, row_sum=12, input_bound=4)
SETTINGS = {
    "model.kind": "bounded-linear",
    "model.output": 8,
    **{f"model.{name}": limit for name, limit in vars(MAPS).items()},
    "batch_size": 100,
    "optimizer.lr": 0.03,
}


class Case(NamedTuple):
    """`decay` is each class's share over that of the one before. No `tuples` means all of them."""

    rows: int = 400
    k: int = 2
    decay: float = 1.0
    tuples: int | None = None

    @property
    def shares(self) -> Floats:
        weights = self.decay ** np.arange(CLASSES)
        return weights / weights.sum()

    @property
    def effective_n(self) -> float:
        return float(self.rows * min(self.shares.min() / 2, (1 - self.shares.max()) / self.k))


def run_case(case: Case, seeds: int, steps: int) -> Data:
    """Each seed's scores and bound; for sampled tuples, also the first seed's Rademacher term."""
    from phasescope.papers.risk.fitting import configured, fit, over_seeds, rows_of
    from phasescope.training.rademacher import estimate_rademacher
    from phasescope.training.tasks.labelled import task_of_rows

    method = {"method.kind": "sub-sampled", "method.tuples": case.tuples} if case.tuples else {}
    scores, extras = [], {}
    for seed in range(seeds):
        settings = {**SETTINGS, **method, "method.k": case.k, "seed": seed}
        config = configured(settings, case.tuples or case.rows, steps)
        rng = np.random.default_rng(seed)
        centres = unit(rng.integers(1, 100, (CLASSES, WIDTH)).astype(np.float64))
        tests = _draw(centres, case.shares, TEST_ROWS, rng)
        task = task_of_rows(config, rows_of(*_draw(centres, case.shares, case.rows, rng), *tests))
        bound = training_bound(config, WIDTH, task.description["class_counts"])
        assert bound is not None
        scores.append(fit(config, task) | {"bound": bound.total, "chance": bound.chance})
        if case.tuples and seed == 0:
            assert isinstance(config.method, TupleMethod)
            limit = MAPS.complexity(np.array(case.tuples), case.k, training_loss(config.method))
            fitted = estimate_rademacher(config, 2, task).value
            extras = {"rademacher": fitted, "rademacher_limit": float(limit)}
    return {**over_seeds(scores), **extras, **case._asdict(), "effective_n": case.effective_n}


def _draw(
    centres: Floats, shares: Floats, rows: int, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    labels = rng.choice(CLASSES, rows, p=shares)
    return centres[labels] + NOISE * rng.normal(size=(rows, WIDTH)), labels


SWEEPS = {
    "rows": [Case(rows=rows) for rows in (100, 200, 400, 800, 1600)],
    "k": [Case(k=k) for k in (1, 2, 8, 24)],
    "decay": [Case(decay=decay) for decay in (1.0, 0.7, 0.5, 0.4)],
    "tuples": [Case(tuples=tuples) for tuples in (100, 400, 1600, 6400)],
}
AXES = {
    "rows": "rows, N",
    "k": "negatives, k",
    "decay": "each class's share over the last one's",
    "tuples": "sampled tuples, T",
}
SLOWEST_RATE = -0.4  # The theorems give −0.5; the rest is room for noise.


def measure(context: Context) -> Data:
    seeds, steps = context.pick(quick=(1, 60), standard=(3, 200), paper=(20, 2000))

    def measured(case: Case) -> Data:
        name = f"risk-gap-{'-'.join(map(str, case))}-{seeds}x{steps}"
        return context.cached(name, partial(run_case, case, seeds, steps))

    return {
        sweep: {str(place): measured(case) for place, case in enumerate(cases)}
        for sweep, cases in SWEEPS.items()
    }


def _column(data: Data, sweep: str, key: str) -> Floats:
    """One value a case: the mean over seeds."""
    return np.array([np.mean(case[key]) for case in data[sweep].values()])


def draw(data: Data, figure: Figure) -> None:
    figure.set_figheight(5.4)
    for axes, sweep in zip(figure.subplots(2, 2).flat, SWEEPS, strict=True):
        x, gaps = _column(data, sweep, sweep), _column(data, sweep, "gap")
        rate, law = _column(data, sweep, "effective_n") ** -0.5, "1/√Ñ"
        if sweep == "tuples":
            rate, law = rate + x**-0.5, "1/√Ñ + 1/√T"
            axes.plot(x, _column(data, sweep, "rademacher"), "s-C1", label="Rademacher term")
        axes.plot(x, rate * gaps[0] / rate[0], "--", color=GREY, label=f"{law}, scaled")
        axes.plot(x, gaps, "o-C0", label="test − training loss")
        axes.plot(x, [case["gap"] for case in data[sweep].values()], ".C0", alpha=0.3)
        axes.set(xscale="log", yscale="log", xlabel=AXES[sweep])
        axes.set_xticks(x, [f"{value:,g}" for value in x])
        axes.set_xticks([], minor=True)
        axes.legend()


def _slope(data: Data, sweep: str, key: str) -> float:
    values = np.maximum(_column(data, sweep, key), np.finfo(float).tiny)
    return float(np.polyfit(np.log(_column(data, sweep, sweep)), np.log(values), 1)[0])


def _falls_with_rows(data: Data) -> Finding:
    slope = _slope(data, "rows", "gap")
    return Finding(slope <= SLOWEST_RATE, f"the gap falls as N^{slope:.2f}")


def _rises(sweep: str, data: Data) -> Finding:
    gaps, sizes = _column(data, sweep, "gap"), _column(data, sweep, "effective_n")
    rate = np.sqrt(sizes[0] / sizes[-1])
    measured = f"gap {gaps[0]:.2f} → {gaps[-1]:.2f}, while 1/√Ñ grows {rate:.1f}×"
    return Finding(bool(gaps[-1] > gaps[0]), measured)


def _informative(data: Data) -> Finding:
    least = min((_column(data, s, "bound") / _column(data, s, "chance")).min() for s in SWEEPS)
    return Finding(bool(least < 1), f"the smallest bound is {least:.0f} times chance")


def _rademacher_falls(data: Data) -> Finding:
    slope = _slope(data, "tuples", "rademacher")
    share = _column(data, "tuples", "rademacher") / _column(data, "tuples", "rademacher_limit")
    measured = f"it falls as T^{slope:.2f}, and reaches {share.max():.1%} of our bound on it"
    return Finding(slope <= SLOWEST_RATE and bool(share.max() <= 1), measured)


def _size(seconds: float, effort: str) -> Size:
    return Size(seconds, f"linear maps on 5 Gaussians in 128 dimensions, 15 cases, {effort}")


GAP = Experiment(
    name="risk-gap",
    title="The gap against N, k, class balance and tuples, beside the theorems' rates",
    paper=Paper.GENERALIZATION,
    sizes={
        "quick": _size(30, "1 seed, 60 steps"),
        "standard": _size(150, "3 seeds, 200 steps"),
        "paper": _size(6000, "20 seeds, 2,000 steps"),
    },
    measure=measure,
    figures={"gap": draw},
    claims=(
        Claim(
            source="Theorem 5.1",
            statement="The gap falls at least as fast as 1/√N.",
            rule="The slope of log gap on log N is at most −0.4.",
            judge=_falls_with_rows,
        ),
        Claim(
            source="Theorem 5.1",
            statement="More negatives widen the gap, as Ñ suggests.",
            rule="The mean gap at k = 24 is above that at k = 1.",
            judge=partial(_rises, "k"),
        ),
        Claim(
            source="Theorem 5.1",
            statement="A rarer class widens the gap, as Ñ suggests.",
            rule="The mean gap of the most skewed classes is above that of balanced ones.",
            judge=partial(_rises, "decay"),
        ),
        Claim(
            source="Theorem 5.2",
            statement="The empirical Rademacher term falls as 1/√T.",
            rule="Fitted to random signs, it has log-log slope at most −0.4 and obeys our bound.",
            judge=_rademacher_falls,
        ),
        Claim(
            source="Theorem 5.1",
            statement="With our constants (the slides give none), the bounds are informative here.",
            rule="Some case's bound is below chance.",
            judge=_informative,
            ours=True,
            cause=Cause.SCALE,
            why="The bounds fall as 1/√N, so they need far more rows than these cases have.",
        ),
    ),
)
