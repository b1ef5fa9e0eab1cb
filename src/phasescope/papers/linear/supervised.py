"""Proposition 3: under a supervised loss the cosine only rises."""

from typing import TYPE_CHECKING

import numpy as np

from phasescope import linear
from phasescope.papers import GREY, Claim, Context, Data, Experiment, Finding, Paper
from phasescope.papers.linear import problems
from phasescope.papers.linear.problems import BETA, TIMES, WEIGHTS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STARTS = 2000
_TARGET = np.array([[1.0, 0, 0], [-1, 0, 0], [1, 0, 0]])
_LONG_TIMES = np.linspace(0, 10 / BETA, 201)


def measure(context: Context) -> Data:
    pairs = np.random.default_rng(0).normal(size=(_STARTS, 2, 4, 4))
    curves = np.array([linear.supervised_cosine_curve(t, w0, BETA, _LONG_TIMES) for t, w0 in pairs])
    settings = {"method.kind": "regression", "method.target": _TARGET.tolist()}
    return {
        "largest_fall": np.max(-np.diff(curves), initial=0),
        "lowest_end": curves[:, -1].min(),
        "square_falls": np.mean(np.diff(curves**2).min(axis=1) < -1e-9),
        "some_curves": curves[:30, TIMES[-1] >= _LONG_TIMES],
        "trained": problems.cosines(problems.train(context, -WEIGHTS, settings), _TARGET),
        "theory": linear.supervised_cosine_curve(_TARGET, -WEIGHTS, BETA, TIMES),
    }


def draw(data: Data, figure: "Figure") -> None:
    left, right = figure.subplots(1, 2, sharey=True)
    curves = data["some_curves"].T
    left.plot(_LONG_TIMES[: len(curves)], curves, "C0", linewidth=0.6, alpha=0.6)
    left.set(title="Random starts", xlabel=f"time (β = {BETA})", ylabel="cos(W, T)")
    right.plot(TIMES, data["theory"], "C0", label="theory")
    right.plot(TIMES, data["theory"] ** 2, "--", color=GREY, label="its square")
    right.plot(TIMES, data["trained"], "oC1", label="training")
    right.set(title="A start that points away from T", xlabel=f"time (β = {BETA})")
    right.legend()


def judge(data: Data) -> Finding:
    gap = np.abs(data["trained"] - data["theory"]).max()
    return Finding(
        data["largest_fall"] < 1e-12 and data["lowest_end"] > 1 - 1e-6 and gap < 0.02,
        f"Largest fall {data['largest_fall']:.0e}, lowest end {data['lowest_end']:.6f}, training "
        f"within {gap:.3f}. The square, which the printed proof uses, first falls in "
        f"{data['square_falls']:.0%} of starts.",
    )


EXPERIMENT = Experiment(
    name="linear-supervised",
    title="Supervised training has no phases",
    paper=Paper.TRANSITIONS,
    sizes=problems.at_every_scale(
        3, f"{_STARTS:,} random starts; training for 1,000 steps at batch 512"
    ),
    measure=measure,
    figures={"proposition-3": draw},
    claims=(
        Claim(
            "Proposition 3",
            "Under the supervised loss, cos(W, T) rises steadily to 1.",
            "No curve falls by 1e-12, all end within 1e-6 of 1, and training follows within 0.02.",
            judge,
            needs="quick",
        ),
    ),
)
