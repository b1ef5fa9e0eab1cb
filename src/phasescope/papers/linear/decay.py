"""Proposition 2: the weights and the loss are sums of exponentials."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from phasescope import linear
from phasescope.core.arrays import Floats
from phasescope.papers import Cause, Claim, Context, Data, Experiment, Finding, Paper
from phasescope.papers.linear import problems
from phasescope.papers.linear.problems import BETA, COVARIANCE, TIMES, WEIGHTS

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def measure(context: Context) -> Data:
    cases = [
        _compare(
            covariance,
            w0,
            problems.integrate(partial(linear.one_negative_gradient, covariance), w0),
        )
        for covariance, w0 in problems.random_problems()
    ]
    trained = problems.train(context, WEIGHTS)
    return {"integrated": cases, "trained": _compare(COVARIANCE, WEIGHTS, trained), "path": trained}


def _compare(covariance: Floats, w0: Floats, path: Floats) -> Data:
    """How far the formulas are from a path of weights."""
    losses = np.array([linear.one_negative_loss(covariance, weights) for weights in path])
    squared_norms = np.sum(path**2, axis=(1, 2))  # The loss crosses zero, so it is no yardstick.
    loss_errors = np.abs(linear.loss_curve(covariance, w0, BETA, TIMES) - losses)
    directions = path / np.sqrt(squared_norms)[:, None, None]
    return {
        "weights": problems.gap(linear.one_negative_flow(covariance, w0, BETA, TIMES), path),
        "loss": np.max(loss_errors / squared_norms),
        "printed": problems.gap(_printed_direction(covariance, w0), directions),
    }


def _printed_direction(covariance: Floats, w0: Floats) -> Floats:
    return linear.flow_direction(covariance, w0, 2 * BETA, TIMES)


def draw(data: Data, figure: "Figure") -> None:
    left, right = figure.subplots(1, 2)
    b, path = linear.factor(COVARIANCE), data["path"]
    problems.compare(
        left,
        "Direction of the weights: cos(W, B)",
        trained=problems.cosines(path, b),
        theory=linear.cosine_curve(COVARIANCE, WEIGHTS, BETA, TIMES),
        printed=problems.cosines(_printed_direction(COVARIANCE, WEIGHTS), b),
    )
    # The printed sum has m terms, so it misses the part of the weights that no d touches.
    visible = np.linalg.pinv(COVARIANCE) @ COVARIANCE @ WEIGHTS
    problems.compare(
        right,
        "Minus the loss",
        trained=-np.array([linear.one_negative_loss(COVARIANCE, weights) for weights in path]),
        theory=-linear.loss_curve(COVARIANCE, WEIGHTS, BETA, TIMES),
        printed=-linear.loss_curve(COVARIANCE, visible, BETA, TIMES),
    )
    right.set_yscale("log")


def judge_printed(data: Data) -> Finding:
    gaps = [case["printed"] for case in data["integrated"]]
    return Finding(max(gaps) < 1e-6, f"The direction is off by {np.median(gaps):.0%} (median).")


def judge_corrected(data: Data) -> Finding:
    integrated = max(max(case["weights"], case["loss"]) for case in data["integrated"])
    weights, loss = data["trained"]["weights"], data["trained"]["loss"]
    return Finding(
        integrated < 1e-6 and weights < 0.03 and loss < 0.06,
        f"Largest gap {integrated:.0e} in integration; in training {weights:.1%} for the weights "
        f"and {loss:.1%} for the loss.",
    )


EXPERIMENT = Experiment(
    name="linear-decay",
    title="The flow of the weights and of the loss",
    paper=Paper.TRANSITIONS,
    sizes=problems.at_every_scale(3, problems.SIZE),
    measure=measure,
    figures={"proposition-2": draw},
    claims=(
        Claim(
            "Proposition 2",
            "As printed: W is a multiple of exp(−2βtC)W₀.",
            "The direction agrees with integration to 1e-6.",
            judge_printed,
            needs="quick",
            cause=Cause.PAPER,
            why="The exponent has a factor of 2 that the paper's own proof lacks.",
        ),
        Claim(
            "Proposition 2",
            "Corrected: W = exp(βt(2I − C))W₀, and the loss is a sum of n exponentials.",
            "Both agree with integration to 1e-6. In training the weights agree to 3% of ‖W‖, "
            "and the loss to 6% of ‖W‖².",
            judge_corrected,
            needs="quick",
            ours=True,
        ),
    ),
)
