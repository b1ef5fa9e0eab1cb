"""The transitions of a history's shape alone."""

from phasescope.analysis.analyzer import Analyzer
from phasescope.analysis.shapes import PhaseMap
from phasescope.history import History
from phasescope.transitions import Detection

__all__ = ["PhaseMap", "search_snapshots"]


def search_snapshots(history: History) -> tuple[Detection, PhaseMap]:
    """Find transitions from the embeddings alone."""
    analyzer = Analyzer(history)
    analyzer.catch_up(history, thorough=False)
    shapes = analyzer.observe().shapes
    assert shapes is not None
    return shapes.detection, shapes.phase_map
