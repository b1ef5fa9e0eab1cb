"""From settings to parts: what each `kind` of data and of method stands for."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file
from torch import nn

from phasescope.core.errors import InputError
from phasescope.recording.tensor_file import read_tensors
from phasescope.training.config import Config
from phasescope.training.interfaces import Method, Task, generator
from phasescope.training.methods.bound_minimiser import PacBayes
from phasescope.training.methods.contrastive import Conserved, InfoNce, SimClr, Supervised
from phasescope.training.methods.linear_theory import Regression, Triplet
from phasescope.training.methods.minimisers import AllTuples, ListedTuples
from phasescope.training.methods.negative_free import Byol, SimSiam, barlow_twins, vicreg
from phasescope.training.models.encoders import build_encoder
from phasescope.training.tasks.gaussian import GaussianTask
from phasescope.training.tasks.image_batches import image_task
from phasescope.training.tasks.labelled import labelled_task
from phasescope.training.tasks.simulated import KeplerTask, PendulumTask
from phasescope.training.tasks.trajectories import trajectory_task

TASKS: dict[str, Callable[[Config, Any], Task]] = {
    "kepler": KeplerTask,
    "pendulum": PendulumTask,
    "trajectories": trajectory_task,
    "images": image_task,
    "labelled": labelled_task,
    "gaussian": GaussianTask,
}
METHODS: dict[str, Callable[[nn.Module, Any, Config], Method]] = {
    "infonce": InfoNce,
    "conserved": Conserved,
    "supcon": Supervised,
    "simclr": SimClr,
    "byol": Byol,
    "simsiam": SimSiam,
    "vicreg": vicreg,
    "barlow-twins": barlow_twins,
    "u-statistic": AllTuples,
    "sub-sampled": ListedTuples,
    "pac-bayes": PacBayes,
    "triplet": Triplet,
    "regression": Regression,
}


def build_task(config: Config) -> Task:
    return TASKS[config.data.kind](config, config.data)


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
        return METHODS[config.method.kind](encoder, config.method, config)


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
