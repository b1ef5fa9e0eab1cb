"""The training loop, and the tasks, encoders and methods that plug into it."""

from phasescope.training.launch import train
from phasescope.training.loop import Progress
from phasescope.training.parts import Batch, Method, Shard, Task, generator
from phasescope.training.stored import load_encoder

__all__ = ["Batch", "Method", "Progress", "Shard", "Task", "generator", "load_encoder", "train"]
