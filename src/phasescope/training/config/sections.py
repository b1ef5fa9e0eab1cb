"""The tables of a config. docs/reference/training.md describes each key."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

Share = Annotated[float, Field(gt=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
# Columns by name, or by position from 0. A lone one needs no brackets.
Columns = Annotated[
    tuple[NonNegativeInt | str, ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str | int) else given),
]
Rows = tuple[tuple[float, ...], ...]


def _rectangular(rows: Rows) -> Rows:
    if len({len(row) for row in rows}) != 1 or not rows[0]:
        raise ValueError("it must be a list of rows of one length")
    return rows


Matrix = Annotated[Rows, AfterValidator(_rectangular)]


class Settings(BaseModel):
    """Immutable settings. An unknown key or a value that is not finite is refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _true_is_no_number(cls, settings: Any) -> Any:
        for name, value in settings.items() if isinstance(settings, dict) else ():
            field = cls.model_fields.get(name)
            if field and isinstance(value, bool) and "bool" not in str(field.annotation):
                raise ValueError(f"{name} cannot be {str(value).lower()}")
        return settings


class OptimizerSettings(Settings):
    kind: Literal["sgd", "adam", "amsgrad", "lars"] = "sgd"
    lr: PositiveFloat = 0.04
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    weight_decay: NonNegativeFloat = 0.0
    # Longer gradients are scaled down to this norm.
    clip_norm: PositiveFloat | None = None
    schedule: Literal["constant", "cosine"] = "constant"
    warmup_epochs: NonNegativeFloat = 0.0
    # The epochs at which the rate falls to a tenth.
    drops: tuple[PositiveInt, ...] = ()


class RecordSettings(Settings):
    # Epochs between snapshots; it may be a fraction. By default a run gets about 200.
    every: PositiveFloat | None = None
    # Take more snapshots at the start. By default that is done unless `every` is given.
    dense_start: bool | None = None
    # Regular snapshots between checkpoints, and between kept weights.
    checkpoint_every: PositiveInt = 10
    weights_every: PositiveInt = 10


class Rescue(Settings):
    """Spells of strong augmentation, for a run that is stuck."""

    # The α of a spell, and its length.
    alpha: Share
    epochs: PositiveFloat = 40.0
    # How many epochs a run must have been stuck for.
    patience: PositiveFloat = 30.0


class WindowedData(Settings):
    """Simulated trajectories whose positives come from a window of relative length α."""

    alpha: Share = 1.0
    # Pairs [epoch, α]: from that epoch on, the windows have that length instead.
    alpha_schedule: tuple[tuple[PositiveInt, Share], ...] = ()
    rescue: Rescue | None = None
    # The data set's own seed. By default it is the run's.
    seed: Seed | None = None

    @field_validator("alpha_schedule")
    @classmethod
    def _in_order(cls, schedule: tuple[tuple[int, float], ...]) -> tuple[tuple[int, float], ...]:
        if any(first[0] >= second[0] for first, second in pairwise(schedule)):
            raise ValueError("its epochs must increase")
        return schedule

    def alpha_at(self, epoch: int) -> float:
        """The α in force once `epoch` epochs are done."""
        begun = [alpha for start, alpha in self.alpha_schedule if start <= epoch]
        return begun[-1] if begun else self.alpha


class KeplerData(WindowedData):
    kind: Literal["kepler"] = "kepler"
    orbits: Annotated[int, Field(ge=2, le=10**7)] = 10_240
    states: Annotated[int, Field(ge=2, le=1000)] = 10
    probe_orbits: Annotated[int, Field(ge=16, le=10**6)] = 1_024


class PendulumData(WindowedData):
    """α is a share of the period of the slow mode, 8.21 time units."""

    kind: Literal["pendulum"] = "pendulum"
    trajectories: Annotated[int, Field(ge=2, le=10**5)] = 1_000
    states: Annotated[int, Field(ge=2, le=1000)] = 16
    probe_trajectories: Annotated[int, Field(ge=16, le=10**4)] = 512


class TrajectoryData(Settings):
    """What is left unset is worked out from the data. docs/reference/trajectories.md says how."""

    kind: Literal["trajectories"] = "trajectories"
    path: str | None = None
    # The columns that make up a state, and known quantities to compare the embedding with.
    columns: Columns | None = None
    latents: Columns = ()
    # State columns that are angles, in radians and in degrees.
    angles: Columns | None = None
    degrees: Columns = ()
    # The columns of a table that tell trajectories apart, and its time. "" says it has none.
    trajectory_column: Columns | None = None
    time_column: str | None = None
    # Cut the recordings into windows of this duration, and treat each as a trajectory.
    window: PositiveFloat | None = None
    # A positive pair is at most this share of its trajectory's duration apart.
    alpha: Share = 1.0
    held_out: Annotated[float, Field(gt=0, lt=1)] = 0.2


class ImageData(Settings):
    kind: Literal["images"] = "images"
    # Class folders, CIFAR-10, IDX files or an array file; or cifar10, fashion-mnist or digits.
    path: str | None = None
    # The side of the square that the model sees. By default, the arrays' own, or 224 for files.
    size: Annotated[int, Field(ge=4, le=2048)] | None = None
    # Use only the first classes, and only the first images of each.
    classes: Annotated[int, Field(ge=2)] | None = None
    per_class: PositiveInt | None = None
    # "none" gives one view, the image itself; "simclr" gives two distorted ones.
    augment: Literal["none", "simclr"] = "simclr"
    min_area: Share = 0.08
    colour: Annotated[float, Field(ge=0, le=2)] = 1.0
    blur: bool = False
    # The share of the images whose embeddings are recorded. By default, up to 2,048 images.
    probe_share: Share | None = None
    skip_broken: bool = False
    # Files whose pixels would take more memory than this are streamed, by this many processes.
    memory_mb: NonNegativeInt = 2048
    workers: NonNegativeInt = 8


class LabelledData(Settings):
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


class LinearData(Settings):
    """Inputs x ~ N(0, I), the positive x + d, and an independent negative x′."""

    kind: Literal["gaussian"] = "gaussian"
    # C = E[ddᵀ].
    covariance: Matrix = ((1.0, 0.0), (0.0, 0.0))
    # d is normal, or one of the columns of C's factor. "exact" repeats a batch without noise.
    sampling: Literal["normal", "columns", "exact"] = "normal"
    # Under plain SGD an epoch is one unit of the flow's time, at β = lr × steps_per_epoch.
    steps_per_epoch: PositiveInt = 5
    probe_rows: Annotated[int, Field(ge=16, le=10**6)] = 512


DataSettings = KeplerData | PendulumData | TrajectoryData | ImageData | LabelledData | LinearData


class MlpModel(Settings):
    kind: Literal["mlp"] = "mlp"
    hidden: tuple[PositiveInt, ...] = (64, 64, 64, 64)
    output: PositiveInt = 3
    activation: Literal["relu", "silu"] = "relu"
    batch_norm: bool = False


class ConvNetModel(Settings):
    kind: Literal["convnet"] = "convnet"
    # The channels of each 3×3 convolution. Each halves the image's sides.
    channels: tuple[Annotated[int, Field(ge=1, le=2048)], ...] = (16, 32)
    # The projector's hidden layer.
    hidden: PositiveInt = 256
    output: PositiveInt = 3


class ResNetModel(Settings):
    kind: Literal["resnet"] = "resnet"
    depth: Literal[18, 50] = 18
    stem: Literal["imagenet", "cifar"] = "cifar"
    width: Annotated[int, Field(ge=1, le=512)] = 64
    # The projector's hidden layer.
    hidden: PositiveInt = 2048
    output: PositiveInt = 3


class BoundedModel(Settings):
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


class RandomisedModel(Settings):
    """A linear map or ReLU network without biases, whose weights are drawn from a Gaussian."""

    kind: Literal["randomised"] = "randomised"
    hidden: tuple[PositiveInt, ...] = ()
    # By default 8, or the width of the inputs if the prior is the identity.
    output: PositiveInt | None = None
    # The prior's centre. "initial" is the file that `initial_weights` names.
    prior: Literal["zero", "identity", "initial"] = "zero"
    # Give the model the edges of an image, and not its pixels.
    edges: bool = True


class LinearModel(Settings):
    kind: Literal["linear"] = "linear"
    # W₀, with a row for each input. By default it is square and random.
    weights: Matrix | None = None


ModelSettings = (
    MlpModel
    | ConvNetModel
    | ResNetModel
    | BoundedLinearModel
    | BoundedNetworkModel
    | RandomisedModel
    | LinearModel
)


class InfoNceMethod(Settings):
    kind: Literal["infonce"] = "infonce"
    temperature: PositiveFloat = 0.5
    distance: Literal["euclidean", "cosine"] = "euclidean"
    symmetric: bool = False


class ConservedMethod(Settings):
    kind: Literal["conserved"] = "conserved"
    temperature: PositiveFloat = 0.5
    # The weight of the term that keeps each trajectory's mean state linear in the embedding.
    straighten: NonNegativeFloat = 10.0


class SupConMethod(Settings):
    kind: Literal["supcon"] = "supcon"
    temperature: PositiveFloat = 0.2
    alpha: Share = 1.0


class SimClrMethod(Settings):
    kind: Literal["simclr"] = "simclr"
    temperature: PositiveFloat = 0.5
    distance: Literal["euclidean", "cosine"] = "cosine"


class ByolMethod(Settings):
    kind: Literal["byol"] = "byol"
    # The predictor's hidden layer.
    hidden: PositiveInt = 64
    # The share of the target that an update at the peak learning rate keeps.
    momentum: Annotated[float, Field(ge=0, le=1)] = 0.99


class SimSiamMethod(Settings):
    kind: Literal["simsiam"] = "simsiam"
    hidden: PositiveInt = 64


class VicRegMethod(Settings):
    kind: Literal["vicreg"] = "vicreg"
    # The authors' 25, 25 and 1, scaled so that the other methods' learning rates suit it.
    invariance: NonNegativeFloat = 1.0
    variance: NonNegativeFloat = 1.0
    covariance: NonNegativeFloat = 0.04


class BarlowTwinsMethod(Settings):
    kind: Literal["barlow-twins"] = "barlow-twins"
    # The weight of the off-diagonal terms. By default, 1 / model.output.
    redundancy: NonNegativeFloat | None = None


class TupleMethod(Settings):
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


class PacBayesMethod(Settings):
    """A smooth form of the PAC-Bayes bound on the zero-one risk."""

    kind: Literal["pac-bayes"] = "pac-bayes"
    k: PositiveInt = 5
    # The difference of cosines over which the zero-one loss is smoothed.
    temperature: PositiveFloat = 0.025
    # The principal directions of the inputs along which the posterior may leave the prior.
    rank: PositiveInt = 64
    # Sets of weights drawn for each step.
    draws: Annotated[int, Field(ge=1, le=256)] = 4


class TripletMethod(Settings):
    kind: Literal["triplet"] = "triplet"
    # ℓ sets each anchor against its own negative, and ℓ∞ against all of the batch's.
    negatives: Literal["one", "many"] = "one"


class RegressionMethod(Settings):
    kind: Literal["regression"] = "regression"
    # T, of the weights' shape.
    target: Matrix = ((1.0, 0.0), (0.0, 0.0))


MethodSettings = (
    InfoNceMethod
    | ConservedMethod
    | SupConMethod
    | SimClrMethod
    | ByolMethod
    | SimSiamMethod
    | VicRegMethod
    | BarlowTwinsMethod
    | UStatisticMethod
    | SubSampledMethod
    | PacBayesMethod
    | TripletMethod
    | RegressionMethod
)
