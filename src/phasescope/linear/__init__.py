"""Contrastive learning of a linear encoder z = Wᵀx, where all is known in closed form.

Inputs are x ~ N(0, I) in n dimensions, and the positive of x is x + d with E[ddᵀ] = C, the
"covariance". Time follows the gradient flow dW/dt = −β∇ℓ. Norms of matrices are Frobenius norms.
"""

from phasescope.linear.cosines import (
    Crossover,
    Plateau,
    cosine,
    cosine_curve,
    crossovers,
    design_weights,
    plateaus,
    record_flow,
)
from phasescope.linear.flows import (
    flow_direction,
    loss_curve,
    many_negatives_flow,
    many_negatives_gradient,
    many_negatives_loss,
    one_negative_flow,
    one_negative_gradient,
    one_negative_loss,
    supervised_cosine_curve,
    supervised_flow,
)
from phasescope.linear.modes import factor

__all__ = [
    "Crossover",
    "Plateau",
    "cosine",
    "cosine_curve",
    "crossovers",
    "design_weights",
    "factor",
    "flow_direction",
    "loss_curve",
    "many_negatives_flow",
    "many_negatives_gradient",
    "many_negatives_loss",
    "one_negative_flow",
    "one_negative_gradient",
    "one_negative_loss",
    "plateaus",
    "record_flow",
    "supervised_cosine_curve",
    "supervised_flow",
]
