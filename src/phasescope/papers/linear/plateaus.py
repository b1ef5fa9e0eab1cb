"""Figure 2: a cosine that falls, rises and falls again, and the detector on such flows."""

from itertools import groupby

import numpy as np
from matplotlib.figure import Figure

from phasescope import linear
from phasescope.core.arrays import Floats
from phasescope.core.history import Snapshots
from phasescope.geometry.procrustes import phase_map
from phasescope.linear import Crossover
from phasescope.papers import GREY, Claim, Context, Data, Experiment, Finding, Paper, Size
from phasescope.papers.linear.problems import at_every_scale
from phasescope.recording import Recorder, Run
from phasescope.training.config import Config, load_config
from phasescope.training.config.sections import LinearData, LinearModel
from phasescope.transitions import detect

# A plateau: for this long, the cosine changes by less than this slope.
_SHORTEST_PLATEAU = 200
_FLAT_SLOPE = 2e-4
_BETA = 0.01
_SNAPSHOTS = 150


def flow_of(config: Config) -> tuple[Floats, Floats, float]:
    """The covariance, W₀ and β of the flow that training with `config` approximates."""
    assert isinstance(config.data, LinearData)
    assert isinstance(config.model, LinearModel)
    beta = config.optimizer.lr * config.data.steps_per_epoch
    return np.array(config.data.covariance), np.array(config.model.weights), beta


def measure_plateaus(context: Context) -> Data:
    config = load_config("linear")
    times, exact = context.train(config).scalars["cosine"]
    epochs = context.pick(quick=400, standard=config.epochs, paper=config.epochs)
    noisy = context.train(config.updated({"data.sampling": "normal", "epochs": epochs}))
    return {
        "times": times,
        "theory": linear.cosine_curve(*flow_of(config), times),
        "exact": exact,
        "sampled": noisy.scalars["cosine"].values,
        "crossovers": [crossover.at for crossover in linear.crossovers(*flow_of(config))],
    }


def plateau_levels(times: Floats, values: Floats) -> list[float]:
    """The level of each long, flat stretch of a measured curve."""
    is_flat = np.abs(np.diff(values)) < _FLAT_SLOPE * np.diff(times)
    stretches = (list(rows) for flat, rows in groupby(range(len(is_flat)), is_flat.item) if flat)
    return [
        float(np.median(values[rows]))
        for rows in stretches
        if times[rows[-1] + 1] - times[rows[0]] >= _SHORTEST_PLATEAU
    ]


def draw_plateaus(data: Data, figure: Figure) -> None:
    panels = figure.subplots(1, 2, sharey=True)
    titles = {"exact": "Batches with exact moments", "sampled": "Sampled batches of 64"}
    for axes, (name, title) in zip(panels, titles.items(), strict=True):
        axes.vlines(data["crossovers"], -0.02, 0.64, GREY, ":", label="crossovers", linewidth=0.8)
        axes.plot(data["times"], data["theory"], "C0", label="gradient flow")
        times = data["times"][: len(data[name])]
        axes.plot(times[::3], data[name][::3], "oC1", markersize=2.4, label="training")
        axes.set(title=title, xlabel="time (β = 0.01)")
    panels[0].set_ylabel("cos(W, B)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)


def judge_plateaus(data: Data) -> Finding:
    levels = plateau_levels(data["times"], data["exact"])
    erased = data["times"][: len(data["sampled"])][np.abs(data["sampled"]) < 0.05]
    rises_and_falls = np.diff(levels).max(initial=0) > 0.1 and np.diff(levels).min() < -0.1
    gap = np.abs(data["exact"] - data["theory"]).max()
    return Finding(
        len(levels) >= 3 and bool(rises_and_falls) and gap < 0.02,
        f"Plateaus at {', '.join(f'{level:.2f}' for level in levels)}; training within {gap:.3f} "
        f"of theory. With sampled batches it is under 0.05 by t = {erased.min(initial=np.inf):g}.",
    )


PLATEAUS = Experiment(
    name="linear-plateaus",
    title="Plateaus of the cosine, in any order",
    paper=Paper.TRANSITIONS,
    sizes=at_every_scale(55, "4 dimensions; two runs of 17,500 steps")
    | {"quick": Size(30, "4 dimensions; runs of 17,500 and 2,000 steps")},
    measure=measure_plateaus,
    figures={"figure-2": draw_plateaus},
    claims=(
        Claim(
            "Figure 2",
            "From suitable weights, the cosine passes through plateaus and is not monotonic.",
            f"Training on exact moments shows three or more flat stretches ({_SHORTEST_PLATEAU} "
            f"time units at a slope under {_FLAT_SLOPE}), with a rise and a fall of over 0.1 "
            "between them, and stays within 0.02 of theory.",
            judge_plateaus,
            needs="quick",
        ),
    ),
)


def measure_detection(context: Context) -> Data:
    config = load_config("linear")
    flow, trained = flow_of(config), context.train(config)
    with Recorder(context.shared("linear-flow"), unit="time", overwrite=True) as recorder:
        linear.record_flow(recorder, *flow, trained.steps)
    written, truth = Run(recorder.path), linear.crossovers(*flow)
    rng = np.random.default_rng(0)
    return {
        "times": np.array(written.steps),
        "map": phase_map(written),
        "flow": _score(written.steps, written, truth),
        "trained": _score(trained.steps, trained, truth),
        "designs": [
            _random_design(rng) for _ in range(context.pick(quick=5, standard=40, paper=400))
        ],
    }


def _random_design(rng: np.random.Generator) -> Data:
    """One to four crossovers of unequal speed, 9 to 15 of the slowest timescales apart."""
    gaps = rng.uniform(0.5, 1.5, size=rng.integers(1, 5))
    eigenvalues = np.append(np.cumsum(gaps)[::-1], 0)
    heights = rng.uniform(-1, 1, len(gaps)) * np.sqrt(eigenvalues[:-1] / eigenvalues.sum())
    *ends, last = np.cumsum(rng.uniform(9, 15, len(gaps) + 1)) / (_BETA * gaps.min())
    covariance = np.diag(eigenvalues)
    flow = (covariance, linear.design_weights(covariance, heights, _BETA, ends), _BETA)
    times = np.linspace(0, last, _SNAPSHOTS)
    snapshots = rng.normal(size=(256, len(covariance))) @ linear.flow_direction(*flow, times)
    return _score(times.tolist(), snapshots, linear.crossovers(*flow))


def _score(steps: list[float], snapshots: Snapshots, truth: list[Crossover]) -> Data:
    """For each crossover, how many timescales later the nearest detected transition is."""
    found = [each.at for each in detect(np.array(steps), phase_map(snapshots)).transitions]
    delays = [
        min(((time - at) / timescale for time in found), key=abs, default=np.inf)
        for at, timescale in truth
    ]
    return {"found": found, "true": [crossover.at for crossover in truth], "delays": delays}


def draw_detection(data: Data, figure: Figure) -> None:
    left, right = figure.subplots(1, 2)
    times, flow = data["times"], data["flow"]
    mesh = left.pcolormesh(times, times, data["map"], cmap="Blues", rasterized=True)
    left.plot(flow["true"], flow["true"], "+C6", markersize=9, label="crossover")
    left.plot(flow["found"], flow["found"], "oC1", label="detected")
    left.set(title="Phase map of Figure 2's flow", xlabel="time", ylabel="time", aspect=1)
    figure.colorbar(mesh, label="distance between shapes")
    figure.legend(loc="outside upper left", ncols=2)
    delays = np.concatenate([design["delays"] for design in data["designs"]])
    right.hist(delays[np.abs(delays) <= 1], np.linspace(-1, 1, 42))
    right.axvline(0, color=GREY, linewidth=0.8)
    right.set(title="Random designs", xlabel="detected − true time, in timescales", ylabel="count")


def judge_example(data: Data) -> Finding:
    cases = [data["flow"], data["trained"]]
    flow, trained, true = (
        ", ".join(f"{time:.0f}" for time in times) or "none"
        for times in (data["flow"]["found"], data["trained"]["found"], data["flow"]["true"])
    )
    return Finding(
        all(_hits(case) == len(case["true"]) == len(case["found"]) for case in cases),
        f"Crossovers at {true}. Found in the flow: {flow}; in training: {trained}.",
    )


def judge_designs(data: Data) -> Finding:
    hits = sum(map(_hits, data["designs"]))
    true, found = (sum(len(case[key]) for case in data["designs"]) for key in ("true", "found"))
    error = np.median(np.abs(np.concatenate([case["delays"] for case in data["designs"]])))
    return Finding(
        hits >= 0.9 * true and found - hits <= 0.05 * true,
        f"{hits} of {true} found, {found - hits} other marks; median error {error:.2f} timescales.",
    )


def _hits(case: Data) -> int:
    return sum(abs(delay) <= 1 for delay in case["delays"])


DETECTION = Experiment(
    name="linear-detection",
    title="The detector against exactly known transitions",
    paper=Paper.NEITHER,
    sizes={
        "quick": Size(3, "Figure 2's flow and run; 5 random designs"),
        "standard": Size(25, "Figure 2's flow and run; 40 random designs"),
        "paper": Size(50, "Figure 2's flow and run; 400 random designs"),
    },
    measure=measure_detection,
    figures={"detection": draw_detection},
    claims=(
        Claim(
            "Section 2.3",
            "From the embeddings alone, the detector finds the crossovers of Figure 2.",
            "In the flow and in training, one transition within a timescale of each, and no other.",
            judge_example,
            needs="quick",
            ours=True,
        ),
        Claim(
            "Section 2.3",
            "It also finds those of flows with one to four crossovers of unequal speed.",
            "At least 90% found within a timescale, and at most 5% as many other marks.",
            judge_designs,
            ours=True,
        ),
    ),
)
