"""Every sentence about a run. They are written from the numbers, and read by nothing but people."""

from phasescope.report.text.comparison import comparison_verdict, ranking_verdict
from phasescope.report.text.events import told
from phasescope.report.text.findings import CAUTION, TRAINERS_CHOICE
from phasescope.report.text.method import notes, skipped
from phasescope.report.text.overall import (
    CRITERION,
    WHAT_HAPPENED,
    WHAT_TO_KEEP,
    Verdict,
    so_far,
    story,
    verdict,
)
from phasescope.report.text.quality import advice
from phasescope.report.text.training_data import DUPLICATES, GAP, LEAKS, SUSPECTS

__all__ = [
    "CAUTION",
    "CRITERION",
    "DUPLICATES",
    "GAP",
    "LEAKS",
    "SUSPECTS",
    "TRAINERS_CHOICE",
    "WHAT_HAPPENED",
    "WHAT_TO_KEEP",
    "Verdict",
    "advice",
    "comparison_verdict",
    "notes",
    "ranking_verdict",
    "skipped",
    "so_far",
    "story",
    "told",
    "verdict",
]
