"""Putting the weights of a Lightning or plain torch file into a model, and running no code."""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

from phasescope.core.errors import InputError

_COMPILED = "_orig_mod."  # What torch.compile adds to names.


class _Ignored:
    """Stands in for each class that a file names, such as that of a trainer's settings."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


class _PlainDict:
    """Stands in for a kind of dictionary, since torch fills no other kinds than Python's own."""

    def __new__(cls, *arguments: object) -> Any:
        return OrderedDict()


def read_file(path: Path) -> Any:
    """The tensors, numbers and containers in a file. Any other object in it is left empty."""
    if path.suffix.lower() == ".safetensors":
        return load_file(path)
    is_archive = zipfile.is_zipfile(path)
    try:
        named = torch.serialization.get_unsafe_globals_in_checkpoint(path) if is_archive else []
        stand_ins: list[Any] = [
            (_PlainDict if name.lower().endswith("dict") else _Ignored, name) for name in named
        ]
        with torch.serialization.safe_globals(stand_ins):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=is_archive)
    except Exception as error:  # A damaged pickle can fail in any way.
        raise InputError(
            "it holds objects that cannot be read without running code; if you trust it, give "
            "--load a function that takes the path and loads the file"
            if is_archive and isinstance(error, pickle.UnpicklingError)
            else "it is cut off or damaged"
        ) from error


def load_weights(model: nn.Module, path: Path, prefix: str | None = None) -> list[str]:
    """Give every tensor of the model its value from the file, wherever in the file they lie.

    Return the names of the tensors beside them that the model has no place for.
    """
    stored = dict(_tensors(read_file(path)))
    wanted = {name.replace(_COMPILED, ""): value for name, value in model.state_dict().items()}
    if not stored:
        raise InputError("it holds no state dict; save model.state_dict(), not the model itself")
    if not wanted:
        raise InputError("the model that --load builds has no weights")
    prefix = _prefix_of(wanted, stored, prefix)
    for name, value in wanted.items():
        if (found := stored[prefix + name].shape) != value.shape:
            raise InputError(
                f"its {prefix}{name} has the shape {tuple(found)}, and the model's has "
                f"{tuple(value.shape)}; build the model as it was trained"
            )
    names = dict(zip(model.state_dict(), wanted, strict=True))
    model.load_state_dict({own: stored[prefix + name] for own, name in names.items()})
    beside = (name for name in stored if name.startswith(prefix))
    return [name for name in beside if name.removeprefix(prefix) not in wanted]


def _tensors(content: Any, prefix: str = "") -> Iterator[tuple[str, torch.Tensor]]:
    """Every tensor in nested dictionaries, under a name such as `state_dict.encoder.0.weight`."""
    if isinstance(content, Mapping):
        for key, value in content.items():
            if torch.is_tensor(value):
                yield f"{prefix}{key}".replace(_COMPILED, ""), value
            yield from _tensors(value, f"{prefix}{key}.")


def _prefix_of(wanted: Mapping[str, Any], stored: Mapping[str, Any], chosen: str | None) -> str:
    """The one prefix under which the file holds all of the model's tensors."""
    first = next(iter(wanted))
    starts = [name.removesuffix(first) for name in stored if f".{name}".endswith(f".{first}")]
    if chosen is not None:
        starts = [start for start in starts if f".{start}".endswith(f".{chosen.rstrip('.')}.")]
    whole = [start for start in starts if all(start + name in stored for name in wanted)]
    # An encoder and its head may name their layers alike, and differ only in their shapes.
    fitting = [
        start
        for start in whole
        if all(stored[start + name].shape == value.shape for name, value in wanted.items())
    ]
    if len(fitting) > 1:
        choices = ", ".join(repr(start.rstrip(".")) for start in fitting)
        raise InputError(f"it holds the model under {choices}; choose one with --prefix")
    if not whole:
        missing = next(name for name in wanted if not starts or starts[0] + name not in stored)
        under = "" if chosen is None else f" under {chosen!r}"
        raise InputError(
            f"it lacks the model's {missing}{under} (its own names are like {next(iter(stored))}); "
            "build the model as it was trained"
        )
    return (fitting or whole)[0]
