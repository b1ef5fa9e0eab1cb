"""Every sentence about a run. They are written from the numbers, and read by nothing but people."""

from phasescope.report.text.comparison import comparison_verdict, ranking_verdict
from phasescope.report.text.events import told
from phasescope.report.text.method import notes, skipped
from phasescope.report.text.story import WHAT_HAPPENED, WHAT_TO_KEEP, Verdict, so_far, verdict

__all__ = [
    "WHAT_HAPPENED",
    "WHAT_TO_KEEP",
    "Verdict",
    "comparison_verdict",
    "notes",
    "ranking_verdict",
    "skipped",
    "so_far",
    "told",
    "verdict",
]
