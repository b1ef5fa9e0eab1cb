"""Reading a run's training data: once, in parts, for its leaks, its duplicates and a sample."""

from phasescope.readers.training.survey import Sample, Survey, read_with_training, survey_of

__all__ = ["Sample", "Survey", "read_with_training", "survey_of"]
