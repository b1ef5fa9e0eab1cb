"""The papers' claims as experiments: each runs the real code and is judged by a stated rule.

Every area (`linear`, `physics`, `vision`, `risk`) is a package that exports `EXPERIMENTS`.
"""

from phasescope.papers.catalogue import AREAS, find_experiments
from phasescope.papers.context import SCALES, Context, MissingData, Scale
from phasescope.papers.experiment import (
    Cause,
    Claim,
    Experiment,
    Finding,
    Paper,
    Ruling,
    Size,
    Verdict,
)
from phasescope.papers.results import (
    ExperimentResult,
    Outcome,
    check_folder,
    gather_outcomes,
    run_experiment,
    saved_outcome,
)
from phasescope.papers.scorecard import scorecard_html, scorecard_markdown
from phasescope.papers.standings import tally
from phasescope.papers.storage import Data, load_data
from phasescope.papers.style import COLOURS, GREY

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
