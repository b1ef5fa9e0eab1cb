"""Figures 1 and 3 to 5: the Kepler data, the twisted disk, the bowl, and the change."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phasescope.core.arrays import Floats
from phasescope.papers import (
    COMMON_SCALES,
    GREY,
    Cause,
    Claim,
    Context,
    Data,
    Experiment,
    Finding,
    Paper,
    Size,
)
from phasescope.papers.physics.cloud_views import ABOVE, BOWL_R2, cloud_of, draw_cloud, r2_of
from phasescope.papers.physics.sweeps import CRITICAL, KEPLER, group_at
from phasescope.recording import Run
from phasescope.training.data.kepler import Orbits, window_phases
from phasescope.training.sweep.groups import SweepGroup, Trial
from phasescope.training.sweep.timing import RunTimes

_ORBITS, _STATES, _SHOWN = 10_240, 10, 5
_ALPHAS = (1.0, 0.2, 0.04)
# The loss is compared over three stretches of this many epochs: before, across and after.
_STRETCH = 20


def measure_orbits(context: Context) -> Data:
    rng = np.random.default_rng(0)
    orbits = Orbits.sample(_ORBITS, rng)
    windows = [orbits.states(window_phases(_ORBITS, _STATES, alpha, rng)) for alpha in _ALPHAS]
    back = Orbits.through(windows[0].reshape(-1, 4))
    turned = np.exp(1j * back.orientation) - np.exp(1j * orbits.orientation).repeat(_STATES)
    return {
        "paths": orbits.states_at(np.linspace(0, 2 * np.pi, 200)[None])[:_SHOWN, :, :2],
        "windows": [states[:_SHOWN, :, :2] for states in windows],
        "errors": {
            "H": np.abs(back.energy - orbits.energy.repeat(_STATES)).max(),
            "L": np.abs(back.momentum - orbits.momentum.repeat(_STATES)).max(),
            "φ₀": np.abs(turned).max(),
        },
    }


def draw_orbits(data: Data, figure: Figure) -> None:
    panels = figure.subplots(1, len(_ALPHAS), sharex=True, sharey=True)
    for axes, alpha, windows in zip(panels, _ALPHAS, data["windows"], strict=True):
        for index, (path, states) in enumerate(zip(data["paths"], windows, strict=True)):
            axes.plot(*path.T, color=f"C{index}", linewidth=0.6, alpha=0.6)
            axes.plot(*states.T, "o", color=f"C{index}")
        axes.plot(0, 0, "*", color=GREY, markersize=9)
        axes.set(title=f"α = {alpha:g}: ten states of each orbit", xlabel="x", aspect=1)
    panels[0].set_ylabel("y")


def judge_orbits(data: Data) -> Finding:
    errors = ", ".join(f"{name} {error:.0e}" for name, error in data["errors"].items())
    return Finding(max(data["errors"].values()) < 1e-6, f"Largest errors: {errors}.")


ORBITS = Experiment(
    name="physics-orbits",
    title="The Kepler data",
    paper=Paper.TRANSITIONS,
    sizes=dict.fromkeys(COMMON_SCALES, Size(1, f"{_ORBITS:,} orbits of {_STATES} states")),
    measure=measure_orbits,
    figures={"figure-3": draw_orbits},
    claims=(
        Claim(
            "Figure 3",
            "All states of an orbit share its energy, angular momentum and orientation.",
            "H, L and φ₀, computed from each state, are within 1e-6 of those of its orbit.",
            judge_orbits,
            needs="quick",
        ),
    ),
)


def measure_phases(context: Context) -> Data:
    timing, critical = KEPLER.run(context), CRITICAL.run(context)
    alphas = {"0.01": timing, "0.02": critical, "0.04": critical, "0.05": timing}
    return {key: _of_group(group_at(summary, float(key))) for key, summary in alphas.items()}


def _of_group(group: SweepGroup) -> Data:
    """Its runs' figures, and the story of one: the first seed that reached the bowl, if any."""
    runs = [_of_run(trial) for trial in group.trials]
    index = next((i for i, run in enumerate(runs) if run["bowl_at"] is not None), 0)
    run, middle = Run(group.trials[index].folder), runs[index]["bowl_at"]
    middle = middle or run.steps[-1] / 2
    moments = (middle / 3, middle * 0.75, middle, min(run.steps[-1], middle * 2))
    return {
        "alpha": group.alpha,
        "runs": runs,
        "loss": list(run.scalars["loss"]),
        "r2": [run.steps, _r2_curve(group.trials[index])],
        "clouds": [cloud_of(run, moment) for moment in moments],
    }


def _r2_curve(trial: Trial) -> Floats:
    outcome = RunTimes.load(trial.folder)
    assert outcome
    return np.array(outcome.r2)


def _of_run(trial: Trial) -> Data:
    run, r2 = Run(trial.folder), _r2_curve(trial)
    bowl_at = run.steps[np.argmax(r2 > BOWL_R2)] if r2.max() > BOWL_R2 else None
    scalars, last = run.scalars, cloud_of(run)
    pairs = last["z"].reshape(-1, 2, 3)
    falls = None
    if bowl_at and 1.5 * _STRETCH < bowl_at < trial.end - 1.5 * _STRETCH:
        edges = bowl_at + _STRETCH * np.array([-1.5, -0.5, 0.5, 1.5])
        falls = -np.diff(np.log(np.interp(edges, *scalars["loss"])))
    return {
        "bowl_at": bowl_at,
        "end": trial.end,
        "falls": falls,
        "final_r2": r2_of(last, "L"),
        "scatter": np.sum(np.var(pairs, axis=1, ddof=1)) / len(pairs) / last["z"].var(axis=0).sum(),
        "whole_orbit_loss": scalars["probe_loss"].values[-1],
        "chance": scalars["chance_loss"].values[-1],
    }


def _draw_story(panels: list[Axes], story: Data) -> None:
    for axes, cloud in zip(panels, story["clouds"], strict=True):
        draw_cloud(axes, cloud, "L")
        axes.set_title(f"α = {story['alpha']:g}, epoch {cloud['epoch']:g}")


def draw_loss_and_shapes(data: Data, figure: Figure) -> None:
    figure.set_figheight(3.6)
    story, (top, bottom) = data["0.05"], figure.subfigures(2, 1, squeeze=False).flat
    _draw_story(top.subplots(1, 4), story)
    loss, r2 = bottom.subplots(1, 2)
    loss.semilogy(*story["loss"])
    loss.set_yticks([0.3, 1, 3], ["0.3", "1", "3"])
    loss.minorticks_off()
    loss.set(xlabel="epoch", ylabel="training loss")
    r2.plot(*story["r2"], "C1")
    r2.set(xlabel="epoch", ylabel="R² of L (colour)", ylim=(0, 1))
    for axes in (loss, r2):
        for cloud in story["clouds"]:
            axes.axvline(cloud["epoch"], color=GREY, linestyle=":", linewidth=0.8)


def draw_two_runs(data: Data, figure: Figure) -> None:
    figure.set_figheight(3.8)
    for row, name in zip(figure.subplots(2, 4), ("0.04", "0.01"), strict=True):
        _draw_story(row, data[name])


def draw_one_orbit(data: Data, figure: Figure) -> None:
    figure.set_figheight(3.2)
    panels = figure.subplots(1, 2)
    for axes, story in zip(panels, (data["0.01"], data["0.05"]), strict=True):
        points = draw_cloud(axes, story["clouds"][-1], "L", elevation=ABOVE, outline=True)
        axes.set_title(f"α = {story['alpha']:g}; one orbit in black")
    figure.colorbar(points, ax=panels, label="L", shrink=0.7)


def judge_loss(data: Data) -> Finding:
    falls = np.array([run["falls"] for run in data["0.05"]["runs"] if run["falls"] is not None])
    if not len(falls):
        return Finding(None, "No run had its transition far enough from both ends.")
    before, across, after = 1 - np.exp(-np.median(falls, axis=0))
    return Finding(
        bool(across < 2 * max(before, after)),
        f"In the median of {len(falls)} runs the loss fell {across:.0%} in the {_STRETCH} epochs "
        f"across the transition, {before:.0%} in those before and {after:.0%} in those after.",
    )


def _bowls(group: Data) -> tuple[float, str]:
    """The share of a group's runs that reached the bowl, and the same in words."""
    made, total = sum(run["bowl_at"] is not None for run in group["runs"]), len(group["runs"])
    longest = max(run["end"] for run in group["runs"])
    return made / total, f"{made} of {total} at α = {group['alpha']:g} in {longest:g} epochs"


def judge_two_runs(data: Data) -> Finding:
    (some, first), (none, second) = _bowls(data["0.04"]), _bowls(data["0.01"])
    return Finding(none == 0 < some, f"Runs that reached the bowl: {first}; {second}.")


def judge_weakest(data: Data) -> Finding:
    share, words = _bowls(data["0.02"])
    return Finding(share >= 0.5, f"Runs that reached the bowl: {words}.")


def _medians(data: Data, key: str) -> tuple[float, float]:
    """Of the disks at the weakest α, and of the bowls at α = 0.05."""
    disks = [run[key] for run in data["0.01"]["runs"] if run["final_r2"] < BOWL_R2]
    bowls = [run[key] for run in data["0.05"]["runs"] if run["final_r2"] > BOWL_R2]
    return float(np.median(disks or np.nan)), float(np.median(bowls or np.nan))


def judge_alignment(data: Data) -> Finding:
    disk, bowl = _medians(data, "scatter")
    return Finding(
        disk > 2 * bowl, f"Variance within orbits: {disk:.0%} in the disk, {bowl:.0%} in the bowl."
    )


def judge_whole_orbits(data: Data) -> Finding:
    (disk, bowl), (chance, _) = _medians(data, "whole_orbit_loss"), _medians(data, "chance")
    return Finding(
        disk > chance, f"Disk {disk:.1f}, chance {chance:.1f}; bowls at α = 0.05 score {bowl:.1f}."
    )


def judge_either_or(data: Data) -> Finding:
    between = sum(0.3 < run["final_r2"] < 0.6 for run in data["0.05"]["runs"])
    total = len(data["0.05"]["runs"])
    return Finding(between <= total / 10, f"{between} of {total} runs ended in between.")


PHASES = Experiment(
    name="physics-phases",
    title="The twisted disk and the bowl",
    paper=Paper.TRANSITIONS,
    sizes={
        scale: size._replace(description=f"the timing sweep, and {size.description}")
        for scale, size in CRITICAL.sizes.items()
    },
    measure=measure_phases,
    figures={
        "figure-1": draw_loss_and_shapes,
        "figure-4": draw_two_runs,
        "figure-5": draw_one_orbit,
    },
    claims=(
        Claim(
            "Figure 1",
            "The loss falls smoothly through the transition, with no drop.",
            f"At α = 0.05, it falls less than twice as far in the {_STRETCH} epochs "
            "across the transition as in those before or after, whichever is more.",
            judge_loss,
        ),
        Claim(
            "Figure 4",
            "There is a transition at α = 0.04, and none at α = 0.01.",
            f"The R² of L passes {BOWL_R2} in some runs at 0.04, and in none at 0.01.",
            judge_two_runs,
        ),
        Claim(
            "Section 3.4",
            "Down to about α = 0.02, training ends in the bowl.",
            f"The R² of L passes {BOWL_R2} in at least half of the runs at 0.02.",
            judge_weakest,
            cause=Cause.SCALE,
            why="The paper speaks of fully trained runs, and ours end at 1,000 epochs.",
        ),
        Claim(
            "Figure 5",
            "One orbit is spread out in the disk, and gathered in the bowl.",
            "The share of variance within orbits is over twice as large in the disk.",
            judge_alignment,
        ),
        Claim(
            "Section 3.4",
            "On whole orbits, the disk's loss is worse than chance.",
            "Its median at α = 0.01 is above log 512.",
            judge_whole_orbits,
        ),
        Claim(
            "Section 3.4",
            "A run ends in one phase or the other, not between them.",
            "At α = 0.05, at most a tenth of the runs end with an R² of 0.3 to 0.6.",
            judge_either_or,
        ),
    ),
)
