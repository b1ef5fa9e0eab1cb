"""Settings of the parts that many presets use."""

from itertools import pairwise
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from phasescope.training.config.section import Section, Seed, Share


class Rescue(Section):
    """Spells of strong augmentation, for a run that is stuck."""

    # The α of a spell, and its length.
    alpha: Share
    epochs: PositiveFloat = 40.0
    # How many epochs a run must have been stuck for.
    patience: PositiveFloat = 30.0


class WindowedData(Section):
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


class MlpModel(Section):
    kind: Literal["mlp"] = "mlp"
    hidden: tuple[PositiveInt, ...] = (64, 64, 64, 64)
    output: PositiveInt = 3
    activation: Literal["relu", "silu"] = "relu"
    batch_norm: bool = False


class InfoNceMethod(Section):
    kind: Literal["infonce"] = "infonce"
    temperature: PositiveFloat = 0.5
    distance: Literal["euclidean", "cosine"] = "euclidean"
    symmetric: bool = False


class Optimizer(Section):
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


class Recording(Section):
    # Epochs between snapshots; it may be a fraction. By default a run gets about 200.
    every: PositiveFloat | None = None
    # Take more snapshots at the start. By default that is done unless `every` is given.
    dense_start: bool | None = None
    # Regular snapshots between checkpoints, and between kept weights.
    checkpoint_every: PositiveInt = 10
    weights_every: PositiveInt = 10
