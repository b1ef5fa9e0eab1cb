"""From a training history to its curves, its transitions, and what they mean."""

from phasescope.analysis.meter import snapshot_metrics

__all__ = ["snapshot_metrics"]
