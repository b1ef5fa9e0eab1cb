"""The loss, the model class and the excess-risk bound that a run's settings stand for."""

from collections.abc import Mapping

import numpy as np

from phasescope.core.probe import Labels
from phasescope.risk.loss import TupleLoss
from phasescope.risk.theorems import (
    ExcessRiskBound,
    LinearMaps,
    ModelClass,
    Networks,
    excess_risk_bound,
)
from phasescope.training.config import Config
from phasescope.training.config.sections import (
    BoundedLinearModel,
    BoundedNetworkModel,
    SubSampledMethod,
    TupleMethod,
)


def training_loss(method: TupleMethod) -> TupleLoss:
    return TupleLoss(method.loss, method.temperature, method.margin, method.soft_clip)


def model_class(model: object, inputs: int) -> ModelClass | None:
    """None for a model with no norm limits."""
    if isinstance(model, BoundedLinearModel):
        return LinearMaps(model.spectral, model.row_sum, model.input_bound)
    if isinstance(model, BoundedNetworkModel):
        return Networks((inputs, *model.hidden, model.output), model.limits, model.input_bound)
    return None


def training_bound(
    config: Config, inputs: int, class_counts: Mapping[str, int], delta: float = 0.05
) -> ExcessRiskBound | None:
    """Theorem 5.1 or 5.2 for a run on rows with these class counts; None if neither covers it."""
    method, encoders = config.method, model_class(config.model, inputs)
    if encoders is None or not isinstance(method, TupleMethod):
        return None
    codes = np.repeat(np.arange(len(class_counts)), list(class_counts.values()))
    tuples = method.tuples if isinstance(method, SubSampledMethod) else None
    labels, loss = Labels(codes, tuple(class_counts)), training_loss(method)
    return excess_risk_bound(encoders, labels, method.k, loss, tuples=tuples, delta=delta)
