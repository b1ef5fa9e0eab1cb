"""Putting the weights of a Lightning or plain torch file into a model, and running no code."""

import json
import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

from phasescope.checkpoints.pretrained import find_file
from phasescope.checkpoints.series import Source
from phasescope.core.errors import InputError

_COMPILED = "_orig_mod."  # What torch.compile adds to names.
_IN_A_FOLDER = ("model.safetensors", "pytorch_model.bin")  # As Hugging Face's trainer saves them.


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


def without_stand_ins(content: Any) -> Any:
    """A file's content with None for each object that was left empty, so that it can be saved."""
    if isinstance(content, dict):  # In place, since a state dict has attributes of its own.
        content.update({key: without_stand_ins(value) for key, value in content.items()})
    elif type(content) in (list, tuple, set):
        return type(content)(map(without_stand_ins, content))
    return None if content is _Ignored or isinstance(content, _Ignored) else content


def load_weights(model: nn.Module, source: Source, prefix: str | None = None) -> list[str]:
    """Give every tensor of the model its value from the file, wherever in the file they lie.

    Return the names of the tensors beside them that the model has no place for.
    """
    stored, state = _stored_in(source, prefix), model.state_dict()
    # Tied weights may be saved under just one of their names.
    aliases: dict[tuple[Any, ...], list[str]] = {}
    for name, value in state.items():
        place = (value.data_ptr(), value.shape) if value.numel() else (name,)
        aliases.setdefault(place, []).append(name)
    own = {}
    for names in aliases.values():
        plain = [name.replace(_COMPILED, "") for name in names]
        saved = (one for one in plain if any(f".{name}".endswith(f".{one}") for name in stored))
        own[next(saved, plain[0]) if names[1:] else plain[0]] = names
    wanted = {name: state[names[0]] for name, names in own.items()}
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
    model.load_state_dict({alias: stored[prefix + name] for name in own for alias in own[name]})
    placed = {prefix + name.replace(_COMPILED, "") for name in state}
    return [name for name in stored if name.startswith(prefix) and name not in placed]


def _stored_in(source: Source, prefix: str | None) -> dict[str, torch.Tensor]:
    if isinstance(source, Path) and not source.is_dir():
        content = read_file(source)
        if prefix is None and isinstance(content, Mapping) and "current_model_state" in content:
            # Lightning has averaged the weights, and loads the average from `state_dict`.
            content = {"state_dict": content.get("state_dict")}
        return dict(_tensors(content))
    if index := find_file(source, *(f"{name}.index.json" for name in _IN_A_FOLDER)):
        shards = set(json.loads(index.read_bytes())["weight_map"].values())
        files = [find_file(source, shard) for shard in sorted(shards)]
    else:
        files = [find_file(source, *_IN_A_FOLDER)]
    if None in files:
        raise InputError(f"it lacks {'a shard of its weights' if index else _IN_A_FOLDER[0]}")
    return {name: value for file in files if file for name, value in _tensors(read_file(file))}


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
