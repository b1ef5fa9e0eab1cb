"""How good a snapshot is, with a score for each example. See docs/guide/choosing.md."""

from phasescope.analysis.sample import example_rows
from phasescope.analysis.scoring.classes import group_scorer, label_scorer
from phasescope.analysis.scoring.retrieval import retrieval_scorer
from phasescope.analysis.scoring.scorer import RowChange, Score, Scorer, row_name
from phasescope.core.arrays import Floats
from phasescope.core.probe import Probe

__all__ = ["RowChange", "Score", "Scorer", "row_name", "scorer_for"]

MOST_ROWS = 1_000  # The risk costs the square of this, for every snapshot that is scored.


def scorer_for(probe: Probe, first: Floats, most_rows: int = MOST_ROWS) -> Scorer | None:
    """The first scorer that the probe allows: of retrieval, then labels, then groups of views.

    Args:
        probe: What is known about the rows.
        first: The run's first N×d snapshot, in which identical documents are looked for.
        most_rows: The risk is measured on a fixed sample of this many rows.
    """
    probe.check_rows(len(first))
    if probe.retrieval is not None:
        return retrieval_scorer(probe, probe.retrieval, first)
    examples, scorer = example_rows(probe, len(first)), None
    if probe.labels is not None:
        scorer = label_scorer(probe, probe.labels, examples, most_rows)
    if scorer is None and probe.groups is not None:
        scorer = group_scorer(probe, probe.groups, examples, most_rows)
    return scorer
