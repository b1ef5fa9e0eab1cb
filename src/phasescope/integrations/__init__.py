"""phasescope inside other libraries. Each name loads its library only on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from phasescope.integrations.encoder import ContrastiveEncoder
    from phasescope.integrations.huggingface import TrainerCallback
    from phasescope.integrations.lightning import LightningCallback
    from phasescope.integrations.pooling import usual_embed

__all__ = ["ContrastiveEncoder", "LightningCallback", "TrainerCallback", "usual_embed"]

_HOMES = {
    "ContrastiveEncoder": "encoder",
    "LightningCallback": "lightning",
    "TrainerCallback": "huggingface",
    "usual_embed": "pooling",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
