"""Reading a run's training data: once, in parts, for its leaks, its duplicates and a sample."""

from phasescope.readers.training.survey import Survey, read_with_training

__all__ = ["Survey", "read_with_training"]
