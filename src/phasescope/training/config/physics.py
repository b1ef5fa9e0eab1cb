"""Settings of the double pendulum and of users' trajectories."""

from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
)

from phasescope.training.config.core import WindowedData
from phasescope.training.config.section import Section, Share

# Columns by name, or by position from 0. A lone one needs no brackets.
Columns = Annotated[
    tuple[NonNegativeInt | str, ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str | int) else given),
]


class PendulumData(WindowedData):
    """α is a share of the period of the slow mode, 8.21 time units."""

    kind: Literal["pendulum"] = "pendulum"
    trajectories: Annotated[int, Field(ge=2, le=10**5)] = 1_000
    states: Annotated[int, Field(ge=2, le=1000)] = 16
    probe_trajectories: Annotated[int, Field(ge=16, le=10**4)] = 512


class TrajectoryData(Section):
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


class ConservedMethod(Section):
    kind: Literal["conserved"] = "conserved"
    temperature: PositiveFloat = 0.5
    # The weight of the term that keeps each trajectory's mean state linear in the embedding.
    straighten: NonNegativeFloat = 10.0


PhysicsData = PendulumData | TrajectoryData
PhysicsMethod = ConservedMethod
