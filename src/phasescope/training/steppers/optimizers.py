"""Torch optimisers from settings, and their memory as named arrays."""

import torch
from torch import nn

from phasescope.core.arrays import to_numpy
from phasescope.core.errors import import_extra
from phasescope.recording.tensor_file import Arrays
from phasescope.training.config.core import Optimizer


def trainable(module: nn.Module) -> dict[str, nn.Parameter]:
    return {name: p for name, p in module.named_parameters() if p.requires_grad}


def build_optimizer(settings: Optimizer, module: nn.Module) -> torch.optim.Optimizer:
    parameters = list(trainable(module).values())
    lr, momentum, decay = settings.lr, settings.momentum, settings.weight_decay
    match settings.kind:
        case "sgd":
            return torch.optim.SGD(parameters, lr, momentum, weight_decay=decay)
        case "adam" | "amsgrad":
            amsgrad = settings.kind == "amsgrad"
            betas = (momentum, 0.999)
            return torch.optim.AdamW(parameters, lr, betas, weight_decay=decay, amsgrad=amsgrad)
        case "lars":
            # It neither decays nor scales vectors, which are the biases and norm parameters.
            lars = import_extra("pytorch_optimizer", extra="vision").LARS
            return lars(parameters, lr=lr, momentum=momentum, weight_decay=decay)


def optimizer_state(optimizer: torch.optim.Optimizer, module: nn.Module) -> Arrays:
    return {
        f"{entry}/{name}": to_numpy(value)
        for name, parameter in trainable(module).items()
        for entry, value in optimizer.state.get(parameter, {}).items()
        if value is not None
    }


def restore_optimizer(optimizer: torch.optim.Optimizer, module: nn.Module, state: Arrays) -> None:
    index_of = {name: index for index, name in enumerate(trainable(module))}
    entries: dict[int, dict[str, torch.Tensor]] = {}
    for key, array in state.items():
        entry, name = key.split("/")
        entries.setdefault(index_of[name], {})[entry] = torch.tensor(array)
    optimizer.load_state_dict({**optimizer.state_dict(), "state": entries})
