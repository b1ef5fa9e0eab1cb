"""The theorem: the cosine with the augmentations is a ratio of sums of exponentials."""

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
    cases = []
    for covariance, w0 in problems.random_problems():
        path = problems.integrate(partial(linear.one_negative_gradient, covariance), w0)
        truth = problems.cosines(path, linear.factor(covariance))
        curves = _formulas(covariance, w0, TIMES)
        gaps = {name: np.abs(curve - truth).max() for name, curve in curves.items()}
        cases.append({"gaps": gaps, "limits": _formulas(covariance, w0, np.array(np.inf))})
    trained = problems.cosines(problems.train(context, WEIGHTS), linear.factor(COVARIANCE))
    return {
        "cases": cases,
        "example": {"trained": trained, **_formulas(COVARIANCE, WEIGHTS, TIMES)},
    }


def _formulas(covariance: Floats, w0: Floats, times: Floats) -> dict[str, Floats]:
    """Summing over the m positive eigenvalues alone, as printed, drops W₀'s null-space part."""
    visible = np.linalg.pinv(covariance, rtol=1e-10) @ covariance @ w0
    return {
        "theory": linear.cosine_curve(covariance, w0, BETA, times),
        "printed": linear.cosine_curve(covariance, visible, BETA, times),
    }


def draw(data: Data, figure: "Figure") -> None:
    figure.set_figwidth(4)
    problems.compare(figure.subplots(), "cos(W, B)", **data["example"])


def judge_printed(data: Data) -> Finding:
    gaps = [case["gaps"]["printed"] for case in data["cases"]]
    return Finding(max(gaps) < 1e-6, f"The cosine is off by {np.median(gaps):.2f} (median).")


def judge_corrected(data: Data) -> Finding:
    integrated = max(case["gaps"]["theory"] for case in data["cases"])
    limit = max(abs(case["limits"]["theory"]) for case in data["cases"])
    trained = np.abs(data["example"]["trained"] - data["example"]["theory"]).max()
    return Finding(
        integrated < 1e-6 and limit < 1e-6 and trained < 0.02,
        f"Largest gap {integrated:.0e} in integration and {trained:.3f} in training; "
        f"largest limit {limit:g}.",
    )


EXPERIMENT = Experiment(
    name="linear-cosine",
    title="The cosine with the augmentations, in closed form",
    paper=Paper.TRANSITIONS,
    sizes=problems.at_every_scale(3, problems.SIZE),
    measure=measure,
    figures={"theorem": draw},
    claims=(
        Claim(
            "Theorem",
            "As printed: cos²(W, B) is a ratio of sums over the m positive eigenvalues.",
            "The cosine agrees with integration to 1e-6.",
            judge_printed,
            needs="quick",
            cause=Cause.PAPER,
            why="The denominator leaves out the zero eigenvalues, which the proof sums over.",
        ),
        Claim(
            "Theorem",
            "Corrected: the sums run over all n eigenvalues, and the cosine ends at 0 if W₀ has a "
            "part in the null space of C.",
            "It agrees with integration to 1e-6 and with training to 0.02, and every limit is "
            "below 1e-6.",
            judge_corrected,
            needs="quick",
            ours=True,
        ),
    ),
)
