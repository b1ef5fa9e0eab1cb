"""The papers' claims as experiments: each runs the real code and is judged by a stated rule.

This holds what an experiment is written with. `catalogue` lists the experiments, `judging` runs
them, and `scorecard` shows the verdicts.
"""

from phasescope.papers.context import COMMON_SCALES, SCALES, Context, Data, MissingData, Scale
from phasescope.papers.experiment import Cause, Claim, Experiment, Finding, Paper, Size
from phasescope.papers.style import COLOURS, GREY

__all__ = [
    "COLOURS",
    "COMMON_SCALES",
    "GREY",
    "SCALES",
    "Cause",
    "Claim",
    "Context",
    "Data",
    "Experiment",
    "Finding",
    "MissingData",
    "Paper",
    "Scale",
    "Size",
]
