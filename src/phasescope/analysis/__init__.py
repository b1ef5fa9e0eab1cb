"""From a training history to its curves, its transitions, and what they mean."""

from phasescope.analysis.analysis import Analysis, analyze_history
from phasescope.analysis.changes import Change
from phasescope.analysis.curves import Progress
from phasescope.analysis.custom import Metrics
from phasescope.analysis.meter import snapshot_metrics
from phasescope.analysis.verdict import Verdict, verdict

__all__ = [
    "Analysis",
    "Change",
    "Metrics",
    "Progress",
    "Verdict",
    "analyze_history",
    "snapshot_metrics",
    "verdict",
]
