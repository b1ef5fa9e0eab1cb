"""From settings to parts. The `kind` of a table names the module that builds it."""

from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file
from torch import nn

from phasescope.core.errors import InputError
from phasescope.recording.tensor_file import read_tensors
from phasescope.training.config import Config
from phasescope.training.parts import Method, Task, generator


def build_task(config: Config) -> Task:
    return _build("tasks", config.data.kind, config)


def build_encoder(config: Config, input_shape: tuple[int, ...]) -> nn.Module:
    return _build("encoders", config.model.kind, config, input_shape)


def build_method(
    config: Config, input_shape: tuple[int, ...], *, load_initial: bool = True
) -> Method:
    """The method and its encoder, initialised from the run's seed alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(generator(config.seed, "weights").integers(2**63)))
        encoder = build_encoder(config, input_shape)
        if load_initial and config.initial_weights is not None:
            load_weights(
                encoder, _read_weights(Path(config.initial_weights)), config.initial_weights
            )
        return _build("methods", config.method.kind, config, encoder)


def load_weights(module: nn.Module, weights: Mapping[str, Any], source: object) -> None:
    try:
        module.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    except RuntimeError as error:
        cause = str(error).splitlines()[-1].strip()
        raise InputError(f"the weights in {source} do not fit the model: {cause}") from error


def _read_weights(path: Path) -> Mapping[str, Any]:
    """Weights that a run kept, or any other safetensors file."""
    with suppress(OSError, SafetensorError, TypeError), safe_open(path, "numpy") as file:
        if "phasescope" not in (file.metadata() or {}):
            return load_file(path)
    return read_tensors(path)[0]  # This checks our own files, and explains any failure.


def _build(package: str, kind: str, *arguments: Any) -> Any:
    # Importing by name spares a run the libraries that only other kinds need.
    return import_module(f"{__package__}.{package}.{kind.replace('-', '_')}").build(*arguments)
