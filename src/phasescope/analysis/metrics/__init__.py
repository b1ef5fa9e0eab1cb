"""The built-in metrics. To add one, write its file here and list it in `METRICS`."""

from phasescope.analysis.metrics.accuracy import ACCURACY
from phasescope.analysis.metrics.clusters import CLUSTERS
from phasescope.analysis.metrics.latents import LATENTS
from phasescope.analysis.metrics.metric import Metric, Reading
from phasescope.analysis.metrics.neighbourhoods import NEIGHBOURHOODS
from phasescope.analysis.metrics.rank import RANK
from phasescope.analysis.metrics.shape import CLOUD, SHAPE
from phasescope.analysis.metrics.topology import TOPOLOGY
from phasescope.analysis.metrics.views import VIEWS

METRICS = (RANK, SHAPE, CLOUD, LATENTS, VIEWS, NEIGHBOURHOODS, ACCURACY, CLUSTERS, TOPOLOGY)

__all__ = ["CLOUD", "LATENTS", "METRICS", "SHAPE", "Metric", "Reading"]
