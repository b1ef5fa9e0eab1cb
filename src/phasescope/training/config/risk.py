"""Settings of the methods that minimise a risk or a bound on it, their data and their models."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from phasescope.training.config.section import Section


class LabelledData(Section):
    """A table or array with a class for each row, or a folder of IDX images."""

    kind: Literal["labelled"] = "labelled"
    path: str | None = None
    # A file of labels, if the data holds none.
    labels: str | None = None
    # The share of rows kept out of training, as the probe. IDX folders have a test set instead.
    # The pac-bayes method, and no other, takes 0.
    held_out: Annotated[float, Field(ge=0, lt=1)] = 0.2
    # Centre and scale each column by the training rows, to a typical row length of 1.
    standardize: bool = True


class BoundedModel(Section):
    output: PositiveInt = 64
    # Longer inputs are scaled down to this length, so that it bounds every possible input.
    input_bound: PositiveFloat = 2.0


class BoundedLinearModel(BoundedModel):
    kind: Literal["bounded-linear"] = "bounded-linear"
    spectral: PositiveFloat = 4.0
    # The (2,1)-norm: the sum of the lengths of the rows.
    row_sum: PositiveFloat = 40.0


class BoundedNetworkModel(BoundedModel):
    kind: Literal["bounded-network"] = "bounded-network"
    hidden: tuple[PositiveInt, ...] = (128, 128)
    # One limit for all layers, or one for each.
    spectral: PositiveFloat | tuple[PositiveFloat, ...] = 3.0

    @property
    def limits(self) -> tuple[float, ...]:
        if isinstance(self.spectral, tuple):
            return self.spectral
        return (self.spectral,) * (len(self.hidden) + 1)

    @model_validator(mode="after")
    def _one_limit_a_layer(self) -> Self:
        if len(self.limits) != len(self.hidden) + 1:
            raise ValueError(f"spectral must be one limit, or {len(self.hidden) + 1}: one a layer")
        return self


class RandomisedModel(Section):
    """A linear map or ReLU network without biases, whose weights are drawn from a Gaussian."""

    kind: Literal["randomised"] = "randomised"
    hidden: tuple[PositiveInt, ...] = ()
    # By default 8, or the width of the inputs if the prior is the identity.
    output: PositiveInt | None = None
    # The prior's centre. "initial" is the file that `initial_weights` names.
    prior: Literal["zero", "identity", "initial"] = "zero"
    # Give the model the edges of an image, and not its pixels.
    edges: bool = True


class TupleMethod(Section):
    k: PositiveInt = 5
    loss: Literal["logistic", "hinge"] = "logistic"
    temperature: PositiveFloat = 1.0
    margin: PositiveFloat = 1.0
    soft_clip: PositiveFloat | None = None


class UStatisticMethod(TupleMethod):
    """The mean loss over every tuple in a batch of rows."""

    kind: Literal["u-statistic"] = "u-statistic"


class SubSampledMethod(TupleMethod):
    """The mean loss over tuples that are drawn once. A batch is some of those tuples."""

    kind: Literal["sub-sampled"] = "sub-sampled"
    tuples: Annotated[int, Field(ge=1, le=10**8)] = 10_000


class PacBayesMethod(Section):
    """A smooth form of the PAC-Bayes bound on the zero-one risk."""

    kind: Literal["pac-bayes"] = "pac-bayes"
    k: PositiveInt = 5
    # The difference of cosines over which the zero-one loss is smoothed.
    temperature: PositiveFloat = 0.025
    # The principal directions of the inputs along which the posterior may leave the prior.
    rank: PositiveInt = 64
    # Sets of weights drawn for each step.
    draws: Annotated[int, Field(ge=1, le=256)] = 4


RiskData = LabelledData
RiskModel = BoundedLinearModel | BoundedNetworkModel | RandomisedModel
RiskMethod = UStatisticMethod | SubSampledMethod | PacBayesMethod
