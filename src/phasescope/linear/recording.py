"""A gradient flow as an ordinary run, whose transitions are known exactly."""

from typing import Any, Protocol

import numpy as np

from phasescope.linear.cosines import cosine_curve
from phasescope.linear.flows import flow_direction, loss_curve
from phasescope.linear.inputs import as_weights

_PROBE_ROWS = 512


class Recording(Protocol):
    """What is used of `phasescope.Recorder`."""

    def record(self, step: float, embeddings: Any = None, **values: Any) -> object: ...


def record_flow(recorder: Recording, covariance: Any, w0: Any, beta: float, times: Any) -> None:
    """Record the flow of ℓ at increasing `times`: its loss, its cosine, and a snapshot each.

    A snapshot is XW_t/‖W_t‖ for fixed normal inputs X. Only the length, which overflows, is lost.
    """
    weights, steps = as_weights(w0), np.atleast_1d(times)
    flow = (covariance, weights, beta, steps)
    directions, losses, cosines = flow_direction(*flow), loss_curve(*flow), cosine_curve(*flow)
    inputs = np.random.default_rng(0).normal(size=(_PROBE_ROWS, len(weights)))
    for step, direction, loss, cosine in zip(steps, directions, losses, cosines, strict=True):
        recorder.record(step, inputs @ direction, loss=loss, cosine=cosine)
