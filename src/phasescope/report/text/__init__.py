"""Every sentence about a run. They are written from the numbers, and read by nothing but people."""

from phasescope.report.text.causes import CAUSE, NEXT_STEP, explained
from phasescope.report.text.comparison import comparison_verdict, ranking_verdict
from phasescope.report.text.events import told
from phasescope.report.text.findings import CAUTION, LOST, TRAINERS_CHOICE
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
    "CAUSE",
    "CAUTION",
    "CRITERION",
    "DUPLICATES",
    "GAP",
    "LEAKS",
    "LOST",
    "NEXT_STEP",
    "SUSPECTS",
    "TRAINERS_CHOICE",
    "WHAT_HAPPENED",
    "WHAT_TO_KEEP",
    "Verdict",
    "advice",
    "comparison_verdict",
    "explained",
    "notes",
    "ranking_verdict",
    "skipped",
    "so_far",
    "story",
    "told",
    "verdict",
]
