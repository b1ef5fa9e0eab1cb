"""The built-in metrics. To add one, write its record beside those like it, and list it here."""

from phasescope.analysis.metrics.cloud import (
    CLOUD,
    LEADING,
    NEIGHBOURHOODS,
    RANK,
    SHAPE,
    TOPOLOGY,
    cloud_rows,
)
from phasescope.analysis.metrics.known import ACCURACY, CLUSTERS, LATENTS, VIEWS
from phasescope.analysis.metrics.metric import CUSTOM, Metric, Metrics, Reading, custom_metric

METRICS = (RANK, SHAPE, CLOUD, LATENTS, VIEWS, NEIGHBOURHOODS, ACCURACY, CLUSTERS, TOPOLOGY)
# The detector needs only these, so they are read as each snapshot arrives.
DETECTOR_METRICS = (SHAPE, CLOUD)

__all__ = [
    "CLOUD",
    "CUSTOM",
    "DETECTOR_METRICS",
    "LATENTS",
    "LEADING",
    "METRICS",
    "SHAPE",
    "Metric",
    "Metrics",
    "Reading",
    "cloud_rows",
    "custom_metric",
]
