"""Norm-limited linear maps trained on Gaussian mixtures, beside their excess-risk bounds."""

from typing import NamedTuple

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.papers import Data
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
