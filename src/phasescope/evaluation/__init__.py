"""The risk of embeddings in files and runs: all that `phasescope risk` does, from Python."""

from phasescope.evaluation.measuring import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
