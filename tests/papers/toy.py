"""An experiment that takes no time, for tests of the frame."""

from dataclasses import replace

import numpy as np

from phasescope.papers import COMMON_SCALES, Claim, Experiment, Finding, Paper, Size


def mean_is_above(level):
    return lambda data: Finding(data["values"].mean() > level, f"mean {data['values'].mean():g}")


def toy(**changes):
    experiment = Experiment(
        name="linear-toy",
        title="A <toy>",
        paper=Paper.TRANSITIONS,
        sizes={
            scale: Size(3600 * 10**index, f"{scale} size")
            for index, scale in enumerate(COMMON_SCALES)
        },
        measure=lambda context: {"values": np.arange(context.pick(quick=3, standard=5, paper=7))},
        figures={"line": lambda data, figure: figure.set_figheight(data["values"][1])},
        claims=(
            Claim("Figure 10", "It is |positive|.", "Above 0.", mean_is_above(0), needs="quick"),
            Claim("Figure 9", "It is large.", "Above 10.", mean_is_above(10)),
        ),
    )
    return replace(experiment, **changes)
