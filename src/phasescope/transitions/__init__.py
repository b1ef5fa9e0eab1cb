"""Find phase transitions, in embeddings or in single curves, with no labels and no settings."""

from phasescope.transitions.curves import detect_in_curve, search_curve, search_curves
from phasescope.transitions.embeddings import detect, detect_in_features
from phasescope.transitions.findings import (
    MIN_READINGS,
    CurveSearch,
    Detection,
    Happening,
    LocalTransition,
    LogSearch,
    Phase,
    Spike,
    State,
    Transition,
)
from phasescope.transitions.forecast import forecast
from phasescope.transitions.local import detect_local

__all__ = [
    "MIN_READINGS",
    "CurveSearch",
    "Detection",
    "Happening",
    "LocalTransition",
    "LogSearch",
    "Phase",
    "Spike",
    "State",
    "Transition",
    "detect",
    "detect_in_curve",
    "detect_in_features",
    "detect_local",
    "forecast",
    "search_curve",
    "search_curves",
]
