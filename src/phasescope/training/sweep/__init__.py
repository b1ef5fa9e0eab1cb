"""Many runs over a grid of settings, here or on a cluster, and when their transitions come."""

from phasescope.training.sweep.executors import DaskExecutor, Executor, LocalExecutor
from phasescope.training.sweep.launch import run_sweep
from phasescope.training.sweep.outcome import Outcome, RunTimes
from phasescope.training.sweep.runner import sweep
from phasescope.training.sweep.summary import Failure, Group, Summary, Trial
from phasescope.training.sweep.timing import Timing, first_passage, kaplan_meier

__all__ = [
    "DaskExecutor",
    "Executor",
    "Failure",
    "Group",
    "LocalExecutor",
    "Outcome",
    "RunTimes",
    "Summary",
    "Timing",
    "Trial",
    "first_passage",
    "kaplan_meier",
    "run_sweep",
    "sweep",
]
