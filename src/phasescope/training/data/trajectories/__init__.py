"""Users' own trajectories: read from arrays or tables, cut, split, and scaled for a network."""

from phasescope.training.data.trajectories.collection import Trajectories
from phasescope.training.data.trajectories.layouts import open_trajectories
from phasescope.training.data.trajectories.preparation import Features, Split, prepare

__all__ = ["Features", "Split", "Trajectories", "open_trajectories", "prepare"]
