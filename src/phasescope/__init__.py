"""Find, show and measure the phase transitions of contrastive learning.

Names load on first use, so that importing the package costs nothing and only training needs torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from phasescope import geometry, integrations, linear, losses, risk, transitions
    from phasescope.analysis import Event, compare
    from phasescope.config import Config, load_config
    from phasescope.errors import InputError, PhasescopeError, TrainingError
    from phasescope.evaluation import Evaluation, evaluate
    from phasescope.history import History
    from phasescope.integrations import ContrastiveEncoder
    from phasescope.probe import Probe
    from phasescope.relevance import Retrieval
    from phasescope.result import Result, analyze, save_comparison
    from phasescope.runs import Examples, Recorder, Run
    from phasescope.scanning.api import scan
    from phasescope.sweep import run_sweep
    from phasescope.training import train

__version__ = "0.1.0"

__all__ = [
    "Config",
    "ContrastiveEncoder",
    "Evaluation",
    "Event",
    "Examples",
    "History",
    "InputError",
    "PhasescopeError",
    "Probe",
    "Recorder",
    "Result",
    "Retrieval",
    "Run",
    "TrainingError",
    "analyze",
    "compare",
    "evaluate",
    "geometry",
    "integrations",
    "linear",
    "load_config",
    "losses",
    "risk",
    "run_sweep",
    "save_comparison",
    "scan",
    "train",
    "transitions",
]

_HOMES = {
    "Config": "config",
    "ContrastiveEncoder": "integrations",
    "Evaluation": "evaluation",
    "Event": "analysis",
    "Examples": "runs",
    "History": "history",
    "InputError": "errors",
    "PhasescopeError": "errors",
    "Probe": "probe",
    "Recorder": "runs",
    "Result": "result",
    "Retrieval": "relevance",
    "Run": "runs",
    "TrainingError": "errors",
    "analyze": "result",
    "compare": "analysis",
    "evaluate": "evaluation",
    "load_config": "config",
    "run_sweep": "sweep",
    "save_comparison": "result",
    "scan": "scanning.api",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
