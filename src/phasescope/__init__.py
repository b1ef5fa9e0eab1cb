"""Find, show and measure the phase transitions of contrastive learning.

Names load on first use, so that importing the package costs nothing and only training needs torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from phasescope import geometry, integrations, linear, losses, risk, transitions
    from phasescope.config import Config, load_config
    from phasescope.errors import InputError, PhasescopeError, TrainingError
    from phasescope.integrations import ContrastiveEncoder
    from phasescope.result import Result, analyze
    from phasescope.runs import Recorder, Run
    from phasescope.training import train

__version__ = "0.1.0"

__all__ = [
    "Config",
    "ContrastiveEncoder",
    "InputError",
    "PhasescopeError",
    "Recorder",
    "Result",
    "Run",
    "TrainingError",
    "analyze",
    "geometry",
    "integrations",
    "linear",
    "load_config",
    "losses",
    "risk",
    "train",
    "transitions",
]

_HOMES = {
    "Config": "config",
    "ContrastiveEncoder": "integrations",
    "InputError": "errors",
    "PhasescopeError": "errors",
    "Recorder": "runs",
    "Result": "result",
    "Run": "runs",
    "TrainingError": "errors",
    "analyze": "result",
    "load_config": "config",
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
