"""Proposition 1: any augmentations can be replaced by the columns of one triangular matrix."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from phasescope import linear
from phasescope.papers import Cause, Claim, Context, Data, Experiment, Finding, Paper
from phasescope.papers.linear import problems
from phasescope.papers.linear.problems import BETA, COVARIANCE, TIMES, WEIGHTS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FLOWS = {"one": linear.one_negative_flow, "many": linear.many_negatives_flow}
_GRADIENTS = {"one": linear.one_negative_gradient, "many": linear.many_negatives_gradient}


def measure(context: Context) -> Data:
    gaps: dict[str, list[float]] = {"all columns": [], "nonzero columns": []}
    for covariance, w0 in problems.random_problems():
        b = linear.factor(covariance)
        for negatives, gradient in _GRADIENTS.items():
            truth = problems.integrate(partial(gradient, covariance), w0)
            for name, columns in zip(gaps, (b, b[:, b.any(axis=0)]), strict=True):
                moment = columns @ columns.T / columns.shape[1]
                gaps[name].append(problems.gap(_FLOWS[negatives](moment, w0, BETA, TIMES), truth))
    return {"gaps": gaps, "losses": {each: _example(context, each) for each in _FLOWS}}


def _example(context: Context, negatives: str) -> Data:
    # Rank 2 in 3 dimensions: leaving out the zero column makes the moment 3/2 times as large.
    settings = {"data.sampling": "columns", "method.negatives": negatives}
    w0 = WEIGHTS if negatives == "one" else WEIGHTS[:1].T
    return {
        "trained": problems.train(context, w0, settings),
        "theory": _FLOWS[negatives](COVARIANCE, w0, BETA, TIMES),
        "printed": _FLOWS[negatives](COVARIANCE * 3 / 2, w0, BETA, TIMES),
    }


def draw(data: Data, figure: "Figure") -> None:
    titles = {"one": "‖BᵀW‖ with one negative", "many": "‖Bᵀw‖ with many negatives"}
    for axes, (negatives, paths) in zip(figure.subplots(1, 2), data["losses"].items(), strict=True):
        seen = {
            name: np.linalg.norm(linear.factor(COVARIANCE).T @ path, axis=(1, 2))
            for name, path in paths.items()
        }
        problems.compare(axes, titles[negatives], **seen)


def judge_printed(data: Data) -> Finding:
    gaps = data["gaps"]["nonzero columns"]
    return Finding(max(gaps) < 1e-6, f"The weights are off by {np.median(gaps):.0%} (median).")


def judge_corrected(data: Data) -> Finding:
    integrated = max(data["gaps"]["all columns"])
    trained = max(problems.gap(each["trained"], each["theory"]) for each in data["losses"].values())
    return Finding(
        integrated < 1e-6 and trained < 0.03,
        f"Largest gap {integrated:.0e} in integration and {trained:.1%} in training.",
    )


EXPERIMENT = Experiment(
    name="linear-factor",
    title="Augmentations act only through their second moment",
    paper=Paper.TRANSITIONS,
    sizes=problems.at_every_scale(15, problems.SIZE),
    measure=measure,
    figures={"proposition-1": draw},
    claims=(
        Claim(
            "Proposition 1",
            "As printed: drawing d from the m nonzero columns of B leaves the flow as it is.",
            "Under both losses the weights agree to 1e-6 of their norm.",
            judge_printed,
            needs="quick",
            cause=Cause.PAPER,
            why="The proof averages over all n columns of B, and the statement over only m.",
        ),
        Claim(
            "Proposition 1",
            "Corrected: drawing d from all n columns, the zero ones too, does.",
            "Under both losses the weights agree to 1e-6, and to 3% in training on such draws.",
            judge_corrected,
            needs="quick",
            ours=True,
        ),
    ),
)
