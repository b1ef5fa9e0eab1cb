"""The risk of embeddings in files and runs: all that `phasescope risk` does, from Python."""

from phasescope.evaluation.measuring import evaluate
from phasescope.evaluation.outcome import Evaluation

__all__ = ["Evaluation", "evaluate"]
