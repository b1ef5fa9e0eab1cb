"""Users' own trajectories: read from arrays or tables, cut, split, and scaled for a network."""

from phasescope.training.data.trajectories.collection import Trajectories
from phasescope.training.data.trajectories.features import Features
from phasescope.training.data.trajectories.preparation import Split, prepare
from phasescope.training.data.trajectories.sources import open_trajectories

__all__ = ["Features", "Split", "Trajectories", "open_trajectories", "prepare"]
