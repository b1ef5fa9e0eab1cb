"""From a training history to its curves, its events, and which weights to keep.

docs/architecture.md shows how the parts fit together.
"""

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.assemble import analyze_history
from phasescope.analysis.changes import Change
from phasescope.analysis.comparison import RunComparison, compare
from phasescope.analysis.events import Effect, Event
from phasescope.analysis.measurements import Measurements, Progress, snapshot_metrics
from phasescope.analysis.metrics import Metrics
from phasescope.analysis.verdict import WHAT_HAPPENED, WHAT_TO_KEEP, Verdict, verdict

__all__ = [
    "WHAT_HAPPENED",
    "WHAT_TO_KEEP",
    "Analysis",
    "Change",
    "Effect",
    "Event",
    "Measurements",
    "Metrics",
    "Progress",
    "RunComparison",
    "Verdict",
    "analyze_history",
    "compare",
    "snapshot_metrics",
    "verdict",
]
