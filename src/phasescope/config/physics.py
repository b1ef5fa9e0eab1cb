"""Settings of the double pendulum and of users' trajectories."""

from typing import Literal

from phasescope.config.core import WindowedData
from phasescope.config.section import Section


class PendulumData(WindowedData):
    kind: Literal["pendulum"] = "pendulum"


class TrajectoryData(Section):
    kind: Literal["trajectories"] = "trajectories"
    path: str | None = None


PhysicsData = PendulumData | TrajectoryData
