"""Settings for training the linear model whose gradient flow is known in closed form."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveInt

from phasescope.training.config.section import Section

Rows = tuple[tuple[float, ...], ...]


def _rectangular(rows: Rows) -> Rows:
    if len({len(row) for row in rows}) != 1 or not rows[0]:
        raise ValueError("it must be a list of rows of one length")
    return rows


Matrix = Annotated[Rows, AfterValidator(_rectangular)]


class LinearData(Section):
    """Inputs x ~ N(0, I), the positive x + d, and an independent negative x′."""

    kind: Literal["gaussian"] = "gaussian"
    # C = E[ddᵀ].
    covariance: Matrix = ((1.0, 0.0), (0.0, 0.0))
    # d is normal, or one of the columns of C's factor. "exact" repeats a batch without noise.
    sampling: Literal["normal", "columns", "exact"] = "normal"
    # Under plain SGD an epoch is one unit of the flow's time, at β = lr × steps_per_epoch.
    steps_per_epoch: PositiveInt = 5
    probe_rows: Annotated[int, Field(ge=16, le=10**6)] = 512


class LinearModel(Section):
    kind: Literal["linear"] = "linear"
    # W₀, with a row for each input. By default it is square and random.
    weights: Matrix | None = None


class TripletMethod(Section):
    kind: Literal["triplet"] = "triplet"
    # ℓ sets each anchor against its own negative, and ℓ∞ against all of the batch's.
    negatives: Literal["one", "many"] = "one"


class RegressionMethod(Section):
    kind: Literal["regression"] = "regression"
    # T, of the weights' shape.
    target: Matrix = ((1.0, 0.0), (0.0, 0.0))


LinearMethod = TripletMethod | RegressionMethod
