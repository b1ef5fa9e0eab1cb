"""Propositions 1 to 3 and the theorem. Where the print has an error, both forms are judged."""

import numpy as np
from matplotlib.figure import Figure

from phasescope import linear
from phasescope.core.arrays import Floats
from phasescope.papers import GREY, Cause, Claim, Context, Data, Experiment, Finding, Paper
from phasescope.papers.linear import problems
from phasescope.papers.linear.problems import BETA, COVARIANCE, TIMES, WEIGHTS

_FLOWS = {"one": linear.one_negative_flow, "many": linear.many_negatives_flow}
_GRADIENTS = {"one": linear.one_negative_gradient, "many": linear.many_negatives_gradient}
_STARTS = 2000
_TARGET = np.array([[1.0, 0, 0], [-1, 0, 0], [1, 0, 0]])
_LONG_TIMES = np.linspace(0, 10 / BETA, 201)


def measure_factor(context: Context) -> Data:
    gaps: dict[str, list[float]] = {"all columns": [], "nonzero columns": []}
    for covariance, w0 in problems.random_problems():
        b = linear.factor(covariance)
        for negatives, gradient in _GRADIENTS.items():
            truth = problems.integrate(covariance, w0, gradient)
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


def draw_factor(data: Data, figure: Figure) -> None:
    titles = {"one": "‖BᵀW‖ with one negative", "many": "‖Bᵀw‖ with many negatives"}
    for axes, (negatives, paths) in zip(figure.subplots(1, 2), data["losses"].items(), strict=True):
        seen = {
            name: np.linalg.norm(linear.factor(COVARIANCE).T @ path, axis=(1, 2))
            for name, path in paths.items()
        }
        problems.compare(axes, titles[negatives], **seen)


def judge_printed_factor(data: Data) -> Finding:
    gaps = data["gaps"]["nonzero columns"]
    return Finding(max(gaps) < 1e-6, f"The weights are off by {np.median(gaps):.0%} (median).")


def judge_corrected_factor(data: Data) -> Finding:
    integrated = max(data["gaps"]["all columns"])
    trained = max(problems.gap(each["trained"], each["theory"]) for each in data["losses"].values())
    return Finding(
        integrated < 1e-6 and trained < 0.03,
        f"Largest gap {integrated:.0e} in integration and {trained:.1%} in training.",
    )


FACTOR = Experiment(
    name="linear-factor",
    title="Augmentations act only through their second moment",
    paper=Paper.TRANSITIONS,
    sizes=problems.at_every_scale(15, problems.SIZE),
    measure=measure_factor,
    figures={"proposition-1": draw_factor},
    claims=(
        Claim(
            "Proposition 1",
            "As printed: drawing d from the m nonzero columns of B leaves the flow as it is.",
            "Under both losses the weights agree to 1e-6 of their norm.",
            judge_printed_factor,
            needs="quick",
            cause=Cause.PAPER,
            why="The proof averages over all n columns of B, and the statement over only m.",
        ),
        Claim(
            "Proposition 1",
            "Corrected: drawing d from all n columns, the zero ones too, does.",
            "Under both losses the weights agree to 1e-6, and to 3% in training on such draws.",
            judge_corrected_factor,
            needs="quick",
            ours=True,
        ),
    ),
)


def measure_decay(context: Context) -> Data:
    cases = [
        _compare(covariance, w0, problems.integrate(covariance, w0))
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


def draw_decay(data: Data, figure: Figure) -> None:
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


def judge_printed_decay(data: Data) -> Finding:
    gaps = [case["printed"] for case in data["integrated"]]
    return Finding(max(gaps) < 1e-6, f"The direction is off by {np.median(gaps):.0%} (median).")


def judge_corrected_decay(data: Data) -> Finding:
    integrated = max(max(case["weights"], case["loss"]) for case in data["integrated"])
    weights, loss = data["trained"]["weights"], data["trained"]["loss"]
    return Finding(
        integrated < 1e-6 and weights < 0.03 and loss < 0.06,
        f"Largest gap {integrated:.0e} in integration; in training {weights:.1%} for the weights "
        f"and {loss:.1%} for the loss.",
    )


DECAY = Experiment(
    name="linear-decay",
    title="The flow of the weights and of the loss",
    paper=Paper.TRANSITIONS,
    sizes=problems.at_every_scale(3, problems.SIZE),
    measure=measure_decay,
    figures={"proposition-2": draw_decay},
    claims=(
        Claim(
            "Proposition 2",
            "As printed: W is a multiple of exp(−2βtC)W₀.",
            "The direction agrees with integration to 1e-6.",
            judge_printed_decay,
            needs="quick",
            cause=Cause.PAPER,
            why="The exponent has a factor of 2 that the paper's own proof lacks.",
        ),
        Claim(
            "Proposition 2",
            "Corrected: W = exp(βt(2I − C))W₀, and the loss is a sum of n exponentials.",
            "Both agree with integration to 1e-6. In training the weights agree to 3% of ‖W‖, "
            "and the loss to 6% of ‖W‖².",
            judge_corrected_decay,
            needs="quick",
            ours=True,
        ),
    ),
)


def measure_supervised(context: Context) -> Data:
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


def draw_supervised(data: Data, figure: Figure) -> None:
    left, right = figure.subplots(1, 2, sharey=True)
    curves = data["some_curves"].T
    left.plot(_LONG_TIMES[: len(curves)], curves, "C0", linewidth=0.6, alpha=0.6)
    left.set(title="Random starts", xlabel=f"time (β = {BETA})", ylabel="cos(W, T)")
    right.plot(TIMES, data["theory"], "C0", label="theory")
    right.plot(TIMES, data["theory"] ** 2, "--", color=GREY, label="its square")
    right.plot(TIMES, data["trained"], "oC1", label="training")
    right.set(title="A start that points away from T", xlabel=f"time (β = {BETA})")
    right.legend()


def judge_supervised(data: Data) -> Finding:
    gap = np.abs(data["trained"] - data["theory"]).max()
    return Finding(
        data["largest_fall"] < 1e-12 and data["lowest_end"] > 1 - 1e-6 and gap < 0.02,
        f"Largest fall {data['largest_fall']:.0e}, lowest end {data['lowest_end']:.6f}, training "
        f"within {gap:.3f}. The square, which the printed proof uses, first falls in "
        f"{data['square_falls']:.0%} of starts.",
    )


SUPERVISED = Experiment(
    name="linear-supervised",
    title="Supervised training has no phases",
    paper=Paper.TRANSITIONS,
    sizes=problems.at_every_scale(
        3, f"{_STARTS:,} random starts; training for 1,000 steps at batch 512"
    ),
    measure=measure_supervised,
    figures={"proposition-3": draw_supervised},
    claims=(
        Claim(
            "Proposition 3",
            "Under the supervised loss, cos(W, T) rises steadily to 1.",
            "No curve falls by 1e-12, all end within 1e-6 of 1, and training follows within 0.02.",
            judge_supervised,
            needs="quick",
        ),
    ),
)


def measure_cosine(context: Context) -> Data:
    cases = []
    for covariance, w0 in problems.random_problems():
        path = problems.integrate(covariance, w0)
        truth = problems.cosines(path, linear.factor(covariance))
        curves = _formulas(covariance, w0, TIMES)
        gaps = {name: np.abs(curve - truth).max() for name, curve in curves.items()}
        cases.append({"gaps": gaps, "limits": _formulas(covariance, w0, np.array(np.inf))})
    trained = problems.cosines(problems.train(context, WEIGHTS), linear.factor(COVARIANCE))
    example = {"trained": trained, **_formulas(COVARIANCE, WEIGHTS, TIMES)}
    return {"cases": cases, "example": example}


def _formulas(covariance: Floats, w0: Floats, times: Floats) -> dict[str, Floats]:
    """Summing over the m positive eigenvalues alone, as printed, drops W₀'s null-space part."""
    visible = np.linalg.pinv(covariance, rtol=1e-10) @ covariance @ w0
    return {
        "theory": linear.cosine_curve(covariance, w0, BETA, times),
        "printed": linear.cosine_curve(covariance, visible, BETA, times),
    }


def draw_cosine(data: Data, figure: Figure) -> None:
    figure.set_figwidth(4)
    problems.compare(figure.subplots(), "cos(W, B)", **data["example"])


def judge_printed_cosine(data: Data) -> Finding:
    gaps = [case["gaps"]["printed"] for case in data["cases"]]
    return Finding(max(gaps) < 1e-6, f"The cosine is off by {np.median(gaps):.2f} (median).")


def judge_corrected_cosine(data: Data) -> Finding:
    integrated = max(case["gaps"]["theory"] for case in data["cases"])
    limit = max(abs(case["limits"]["theory"]) for case in data["cases"])
    trained = np.abs(data["example"]["trained"] - data["example"]["theory"]).max()
    return Finding(
        integrated < 1e-6 and limit < 1e-6 and trained < 0.02,
        f"Largest gap {integrated:.0e} in integration and {trained:.3f} in training; "
        f"largest limit {limit:g}.",
    )


COSINE = Experiment(
    name="linear-cosine",
    title="The cosine with the augmentations, in closed form",
    paper=Paper.TRANSITIONS,
    sizes=problems.at_every_scale(3, problems.SIZE),
    measure=measure_cosine,
    figures={"theorem": draw_cosine},
    claims=(
        Claim(
            "Theorem",
            "As printed: cos²(W, B) is a ratio of sums over the m positive eigenvalues.",
            "The cosine agrees with integration to 1e-6.",
            judge_printed_cosine,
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
            judge_corrected_cosine,
            needs="quick",
            ours=True,
        ),
    ),
)
