"""The papers' claims as experiments: each runs the real code and is judged by a stated rule.

Every area (`linear`, `physics`, `vision`, `risk`) is a package that exports `EXPERIMENTS`.
"""

from phasescope.experiments.catalogue import AREAS, find_experiments
from phasescope.experiments.context import SCALES, Context, MissingData, Scale
from phasescope.experiments.experiment import (
    Cause,
    Claim,
    Experiment,
    Finding,
    Paper,
    Ruling,
    Size,
    Verdict,
)
from phasescope.experiments.results import (
    ExperimentResult,
    Outcome,
    check_folder,
    gather_outcomes,
    run_experiment,
    saved_outcome,
)
from phasescope.experiments.scorecard import scorecard_html, scorecard_markdown
from phasescope.experiments.standings import tally
from phasescope.experiments.storage import Data, load_data
from phasescope.experiments.style import COLOURS, GREY

__all__ = [
    "AREAS",
    "COLOURS",
    "GREY",
    "SCALES",
    "Cause",
    "Claim",
    "Context",
    "Data",
    "Experiment",
    "ExperimentResult",
    "Finding",
    "MissingData",
    "Outcome",
    "Paper",
    "Ruling",
    "Scale",
    "Size",
    "Verdict",
    "check_folder",
    "find_experiments",
    "gather_outcomes",
    "load_data",
    "run_experiment",
    "saved_outcome",
    "scorecard_html",
    "scorecard_markdown",
    "tally",
]
