"""Figures 10 and 11: the double pendulum's radial and linear phases."""

from dataclasses import asdict

import numpy as np
from matplotlib.figure import Figure

from phasescope.core.history import Curve
from phasescope.geometry.regression import radial_fit
from phasescope.papers import GREY, Cause, Claim, Context, Data, Experiment, Finding, Paper
from phasescope.papers.physics.cloud_views import (
    ABOVE,
    LABELS,
    SIDE,
    cloud_of,
    draw_cloud,
    r2_curve,
    r2_of,
    upright,
)
from phasescope.papers.physics.sweeps import (
    PENDULUM,
    TIMING_RULE,
    draw_r2,
    group_at,
    judge_timing,
    timing_claims,
    timing_of,
    train_seeds,
)
from phasescope.recording import Run
from phasescope.training.config import load_config
from phasescope.training.order_parameter import first_passage
from phasescope.training.sweep.groups import SweepSummary
from phasescope.training.sweep.sweep_page import draw_timing
from phasescope.training.sweep.timing import kaplan_meier

_SHOWN_ALPHA, _EARLY_EPOCH = 0.05, 20
_HIDDEN, _SHOWN, _EASY = 0.2, 0.4, 0.8
# Where else the radial phase is sought.
_SEARCHED_EPOCHS = (5, 10, 20, 40, 80, 150, 300, 1000)
_RECIPES: Data = {
    "α = 0.01": {"alpha": 0.01},
    "α = 0.1": {"alpha": 0.1},
    "a tenth of the rate": {"optimizer.lr": 0.004},
    "Adam": {"optimizer.kind": "adam", "optimizer.lr": 0.001},
    "batch norm and τ = 0.1": {"model.batch_norm": True, "method.temperature": 0.1},
}
_SLOW_ALPHA = 0.2
_LINEAR_R2 = 0.6  # The paper's threshold for E₋.


def measure_pendulum(context: Context) -> Data:
    summary = PENDULUM.run(context)
    runs = [Run(trial.folder) for trial in group_at(summary, _SHOWN_ALPHA).trials]
    seeds, epochs = context.pick(quick=(2, 100), standard=(16, 500), paper=(16, 1000))
    whole = load_config("pendulum", {"alpha": 1.0, "epochs": epochs})
    finals = [cloud_of(run) for run in train_seeds(context, whole, seeds, every=epochs)]
    moments = {"untrained": 0, "early": _EARLY_EPOCH, "last": None}
    return {
        **timing_of(summary),
        "clouds": [cloud_of(runs[0], _EARLY_EPOCH), cloud_of(runs[0])],
        "fits": _fits_at(runs, moments),
        "slow": measure_slow_mode(summary),
        "search": {name: _most_radial(context, changes) for name, changes in _RECIPES.items()},
        "whole": {name: [r2_of(cloud, name) for cloud in finals] for name in ("E", "E+", "E-")},
    }


def _fits_at(runs: list[Run], moments: Data) -> Data:
    return {
        name: [linear_and_radial(cloud_of(run, at), "E-") for run in runs]
        for name, at in moments.items()
    }


def _most_radial(context: Context, changes: Data) -> float:
    """The best radial R² of E₋ at any of a few epochs, in the mean of some seeds."""
    seeds, epochs = context.pick(quick=(1, 10), standard=(2, 300), paper=(8, 1000))
    runs = train_seeds(context, load_config("pendulum", {**changes, "epochs": epochs}), seeds, 5)
    fits = _fits_at(runs, {str(at): at for at in _SEARCHED_EPOCHS if at <= epochs})
    return float(np.mean(list(fits.values()), axis=1)[:, 1].max())


def linear_and_radial(cloud: Data, energy: str) -> tuple[float, float]:
    """The R² of an energy from a linear fit, and from the distance to the best axis."""
    return r2_of(cloud, energy), radial_fit(cloud["z"], cloud["latents"][energy]).r2


def measure_slow_mode(summary: SweepSummary) -> Data:
    """When E₊, which changes as the paper says of E₋, becomes linear, and its form before that."""
    curves = {}
    for trial in (trial for group in summary.groups for trial in group.trials):
        run = Run(trial.folder)
        curves[trial.folder] = Curve(np.array(run.steps), r2_curve(run, "E+"))
    times = {folder: first_passage(curve, _LINEAR_R2) for folder, curve in curves.items()}
    timings = [
        kaplan_meier([times[t.folder] for t in group.trials], [t.end for t in group.trials])
        for group in summary.groups
    ]
    shown = group_at(summary, _SLOW_ALPHA)
    folders = [trial.folder for trial in shown.trials]
    turned = [(Run(folder), time) for folder in folders if (time := times[folder])]
    example, time = turned[0] if turned else (Run(folders[0]), shown.trials[0].end)
    return {
        "alpha": shown.alpha,
        "timings": [asdict(timing) for timing in timings],
        "steps": example.steps,
        "r2": [curves[folder].values for folder in folders],
        "halfway_fits": [linear_and_radial(cloud_of(run, at / 2), "E+") for run, at in turned],
        "clouds": [cloud_of(example, time / 2), cloud_of(example)],
    }


def draw_slow_mode(data: Data, figure: Figure) -> None:
    slow = data["slow"]
    early, last = slow["clouds"]
    *panels, curves = figure.subplots(1, 3, width_ratios=(1, 1, 1.5))
    frames = radial_fit(early["z"], early["latents"]["E+"]).frame, upright(last, "E+")
    for axes, cloud, frame, height in zip(
        panels, (early, last), frames, (ABOVE, SIDE), strict=True
    ):
        points = draw_cloud(axes, cloud, "E+", frame=frame, elevation=height)
        axes.set_title(f"epoch {cloud['epoch']:g}", loc="center")
    figure.colorbar(points, ax=panels, label="E₊", location="bottom", shrink=0.5)
    curves.plot(slow["steps"], np.transpose(slow["r2"]), "C0", alpha=0.55, linewidth=0.8)
    curves.axhline(_LINEAR_R2, color=GREY, linestyle=":", linewidth=1)
    curves.set(title=f"α = {slow['alpha']:g}", xlabel="epoch", ylabel="R² of E₊", ylim=(0, 1))


def draw_phases(data: Data, figure: Figure) -> None:
    figure.set_figheight(3.0)
    early, last = data["clouds"]
    axial = radial_fit(early["z"], early["latents"]["E+"]).frame
    views = [
        (early, "E+", axial, ABOVE),
        (early, "E-", axial, ABOVE),
        (last, "E-", upright(last, "E-"), SIDE),
    ]
    for axes, (cloud, name, frame, height) in zip(figure.subplots(1, 3), views, strict=True):
        points = draw_cloud(axes, cloud, name, frame=frame, elevation=height, outline=True)
        axes.set_title(f"epoch {cloud['epoch']:g}", loc="center")
        figure.colorbar(points, ax=axes, label=LABELS[name], location="bottom", shrink=0.7)
    figure.suptitle(f"α = {data['alpha']:g}; one pendulum in black", fontsize="medium")


def draw_times(data: Data, figure: Figure) -> None:
    figure.set_figheight(3.0)
    times, curves = figure.subplots(1, 2)
    draw_timing(times, data["groups"], "R² of E₋ above 0.6")
    draw_r2(data, curves)


def judge_phases(data: Data) -> Finding:
    untrained, early, last = (np.median(fits, axis=0) for fits in data["fits"].values())
    searched = ", ".join(f"{r2:.2f} with {name}" for name, r2 in data["search"].items())
    return Finding(
        bool(early[0] < _HIDDEN and early[1] > _SHOWN and last[0] > 0.6),
        f"Median R² of E₋, linear and radial: {early[0]:.2f} and {early[1]:.2f} at epoch "
        f"{_EARLY_EPOCH}; linear {last[0]:.2f} at the end. Untrained: {untrained[0]:.2f} and "
        f"{untrained[1]:.2f}. The best radial R² at any epoch tried: {searched}.",
    )


def judge_slow_mode(data: Data) -> Finding:
    fits, runs = data["slow"]["halfway_fits"], len(data["slow"]["r2"])
    if not fits:
        return Finding(False, f"E₊ became linear in none of {runs} runs.")
    linear, radial = np.median(fits, axis=0)
    return Finding(
        bool(2 * len(fits) > runs and linear < _HIDDEN and radial > _SHOWN),
        f"E₊ became linear in {len(fits)} of {runs} runs. Halfway to that, its median R² was "
        f"{linear:.2f} from a linear fit and {radial:.2f} from the distance to an axis.",
    )


def judge_whole(data: Data) -> Finding:
    medians = {name: float(np.median(scores)) for name, scores in data["whole"].items()}
    listed = ", ".join(f"{name} {median:.2f}" for name, median in medians.items())
    return Finding(min(medians.values()) > _EASY, f"Median R² at low energy: {listed}.")


DOUBLE_PENDULUM = Experiment(
    name="physics-pendulum",
    title="The double pendulum",
    paper=Paper.TRANSITIONS,
    sizes=PENDULUM.sizes,
    measure=measure_pendulum,
    figures={"figure-10": draw_phases, "figure-11": draw_times, "slow-mode": draw_slow_mode},
    claims=(
        Claim(
            "Figure 10",
            "At weak augmentation, E₋ is first embedded radially and then linearly.",
            f"At α = {_SHOWN_ALPHA} and epoch {_EARLY_EPOCH}, its median R² is under {_HIDDEN} "
            f"from a linear fit and over {_SHOWN} from the distance to an axis; at the end the "
            "linear fit is over 0.6.",
            judge_phases,
            why="On the pendulum it is E₊, not E₋, that is radial first. Our formulas are those of "
            "Lu et al., but their data files store E₋ before E₊, unnamed, so the paper may have "
            "the two exchanged.",
        ),
        Claim(
            "Figure 10",
            "Added after the claim above failed: E₊ is first embedded radially and then linearly.",
            f"At α = {_SLOW_ALPHA}, its linear R² passes {_LINEAR_R2} in most runs. Halfway to "
            "that time, it meets the same two limits.",
            judge_slow_mode,
            ours=True,
        ),
        *timing_claims(
            "Figure 11",
            "The weaker the augmentation, the later the pendulum's transition.",
            why="The pendulum's transitions come in the paper's order up to α = 0.2, but later "
            "again at 0.4. The paper speaks of two phases only below 0.1, and does not say what "
            "its α is a share of.",
        ),
        Claim(
            "Figure 11",
            "The same holds for the time at which E₊ becomes linear.",
            f"By the same R² rule on E₊, {TIMING_RULE}",
            lambda data: judge_timing(data["slow"]["timings"]),
            ours=True,
            cause=Cause.SCALE,
            why="The medians are in order, but only two are reached within 1,000 epochs.",
        ),
        Claim(
            "Appendix B",
            "At α = 1, E, E₊ and E₋ are all linear in the embedding.",
            f"Over the seeds, the median R² of each is above {_EASY}.",
            judge_whole,
        ),
    ),
)
