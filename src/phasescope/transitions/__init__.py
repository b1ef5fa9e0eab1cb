"""Find phase transitions, in embeddings or in single curves, with no labels and no settings."""

from phasescope.transitions.curves import detect_in_curve
from phasescope.transitions.embeddings import detect
from phasescope.transitions.findings import Detection, Phase, State, Transition
from phasescope.transitions.track import MIN_READINGS
from phasescope.transitions.watcher import Watcher

__all__ = [
    "MIN_READINGS",
    "Detection",
    "Phase",
    "State",
    "Transition",
    "Watcher",
    "detect",
    "detect_in_curve",
]
