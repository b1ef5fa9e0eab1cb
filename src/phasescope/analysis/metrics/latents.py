"""How well each true quantity can be read from the embeddings."""

from math import isqrt

import numpy as np

from phasescope.analysis.metrics.metric import Metric, Reading
from phasescope.analysis.quantities import Quantity, Role, latent_title
from phasescope.analysis.sample import ROWS_PER_COMPONENT, Need, Sample
from phasescope.analysis.snapshot import Snapshot
from phasescope.geometry.regression import products, r2_of_each

_MOST_SQUARED_COMPONENTS = 10


def _measure(snapshot: Snapshot) -> Reading:
    features, targets = snapshot.features, snapshot.sample.targets
    squared = min(_MOST_SQUARED_COMPONENTS, max(1, isqrt(len(features) // ROWS_PER_COMPONENT)))
    fits = {"r2": features, "r2_quadratic": np.hstack([features, products(features[:, :squared])])}
    return {
        f"{fit}/{name}": score
        for fit, columns in fits.items()
        for name, score in zip(targets, r2_of_each(columns, [*targets.values()]), strict=True)
    }


def _curves(sample: Sample) -> dict[str, Quantity]:
    straight, curved = {}, {}
    for name in sample.targets:
        latent = latent_title(name, sample.probe)
        straight[f"r2/{name}"] = Quantity(
            f"R² of {latent}",
            "How well each true quantity can be read off a straight axis. 1 is perfectly.",
            "What the model has learnt (R²)",
            latent,
            better=1,
            role=Role.SCORE,
            watched=True,
        )
        curved[f"r2_quadratic/{name}"] = Quantity(
            f"Degree-2 R² of {latent}",
            "How well each true quantity can be read with a curved fit.",
            "Degree-2 R²",
            latent,
            better=1,
        )
    return straight | curved


# The paper's rule counts consecutive readings, so R² is measured at every snapshot.
LATENTS = Metric(name="latents", measure=_measure, curves=_curves, needs=(Need.LATENTS,))
