"""The pendulum's slow mode, whose energy E₊ makes the change that the paper describes for E₋."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np

from phasescope.analysis.rule import first_passage
from phasescope.analysis.sample import example_rows
from phasescope.core.history import Curve
from phasescope.geometry.regression import linear_r2, radial_fit
from phasescope.papers import GREY, Data
from phasescope.papers.physics.clouds import ABOVE, SIDE, cloud_of, draw_cloud, r2_of, upright
from phasescope.papers.physics.sweeps import group_at
from phasescope.recording import Run
from phasescope.training.sweep import Summary, kaplan_meier

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN_ALPHA = 0.2
LINEAR_R2 = 0.6  # The paper's threshold for E₋.


def linear_and_radial(cloud: Data, energy: str) -> tuple[float, float]:
    """The R² of an energy from a linear fit, and from the distance to the best axis."""
    return r2_of(cloud, energy), radial_fit(cloud["z"], cloud["latents"][energy]).r2


def measure_slow_mode(summary: Summary) -> Data:
    """When E₊ becomes linear at each α, and how it is embedded before that at one α."""
    curves = {t.folder: _r2_curve(Run(t.folder)) for group in summary.groups for t in group.trials}
    times = {folder: first_passage(curve, LINEAR_R2) for folder, curve in curves.items()}
    timings = [
        kaplan_meier([times[t.folder] for t in group.trials], [t.end for t in group.trials])
        for group in summary.groups
    ]
    shown = group_at(summary, SHOWN_ALPHA)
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


def _r2_curve(run: Run) -> Curve:
    probe = run.probe
    energy = probe.latents["E+"]
    rows = example_rows(probe, len(energy))
    return Curve(np.array(run.steps), np.array([linear_r2(z[rows], energy[rows]) for z in run]))


def draw_slow_mode(data: Data, figure: "Figure") -> None:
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
    curves.axhline(LINEAR_R2, color=GREY, linestyle=":", linewidth=1)
    curves.set(title=f"α = {slow['alpha']:g}", xlabel="epoch", ylabel="R² of E₊", ylim=(0, 1))
