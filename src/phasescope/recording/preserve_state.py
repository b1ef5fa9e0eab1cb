"""Borrowing a model that is in the middle of training, and giving it back exactly as it was."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain

import numpy as np
import torch
from torch import nn

from phasescope.recording import distributed

# Statistics and counters are smaller than this. Larger buffers are tables and quantised weights,
# which a forward pass does not change and which would be costly to copy.
_LARGEST_KEPT_BUFFER = 2**20


@contextmanager
def preserve_state(model: nn.Module) -> Iterator[nn.Module]:
    """The model without its wrappers, in evaluation mode and without gradients."""
    model = unwrapped(model)
    with ExitStack() as stack:
        stack.enter_context(random_states_kept(model))
        stack.enter_context(_tensors_kept(model))
        stack.enter_context(_evaluating(model))
        stack.enter_context(_without_ddp(model))
        stack.enter_context(torch.no_grad())
        # Autocast would cache casts of the weights that have no gradient, and train with those.
        stack.callback(torch.set_autocast_cache_enabled, torch.is_autocast_cache_enabled())
        torch.set_autocast_cache_enabled(False)
        if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
            # Compiling for the probe would use up the recompilations that training is allowed.
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        stack.enter_context(distributed.gathered(model))
        yield model


def unwrapped(model: nn.Module) -> nn.Module:
    """What lies inside `torch.compile` and DDP, in whichever order they were applied."""
    if isinstance(model, nn.parallel.DistributedDataParallel):
        return unwrapped(model.module)
    inner = dict(model.named_children()).get("_orig_mod")
    return model if inner is None else unwrapped(inner)


@contextmanager
def random_states_kept(model: nn.Module) -> Iterator[None]:
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    devices = [d for d in {p.device for p in model.parameters()} if d.type not in ("cpu", "meta")]
    try:
        with torch.random.fork_rng(devices, device_type=devices[0].type if devices else "cpu"):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002


@contextmanager
def _evaluating(model: nn.Module) -> Iterator[None]:
    """A module's own `train` may merge adapters or fill caches, so it is called in both directions.

    It may also set other modules' flags and freeze parameters, so those are then put back by hand.
    """
    modes = {module: module.training for module in model.modules()}
    learning = {parameter: parameter.requires_grad for parameter in model.parameters()}
    try:
        if any(modes.values()):
            model.eval()
        yield
    finally:
        for module, training in modes.items():  # Parents come first, and children overrule them.
            if module.training != training:
                module.train(training)
        for module, training in modes.items():
            module.training = training
        for parameter, learns in learning.items():
            if parameter.requires_grad != learns:
                parameter.requires_grad_(learns)


@contextmanager
def _tensors_kept(model: nn.Module) -> Iterator[None]:
    """Undo changes in place: a quantisation observer's, or the rounding of merging an adapter."""
    switching = (module for module in model.modules() if _has_own_modes(module))
    weights = chain.from_iterable(module.parameters(recurse=False) for module in switching)
    buffers = filter(_is_dense, model.buffers())
    kept = [(b, b.data.clone()) for b in buffers if b.numel() <= _LARGEST_KEPT_BUFFER]
    kept += [(weight, weight.data.to("cpu", copy=True)) for weight in filter(_is_dense, weights)]
    try:
        yield
    finally:
        # Through `data`, so that a backward pass that is still to come sees no change.
        for tensor, copy in kept:
            original = copy.to(tensor.device)
            if tensor.shape != original.shape:
                tensor.data = original
            elif not torch.equal(tensor.data, original):
                tensor.data.copy_(original)


def _has_own_modes(module: nn.Module) -> bool:
    return type(module).train is not nn.Module.train or type(module).eval is not nn.Module.eval


def _is_dense(tensor: torch.Tensor) -> bool:
    if nn.parameter.is_lazy(tensor) or distributed.is_shard(tensor):
        return False
    return tensor.layout == torch.strided and not tensor.is_meta


@contextmanager
def _without_ddp(model: nn.Module) -> Iterator[None]:
    """DDP around a part of the model would wait in its forward pass for ranks that do not embed."""
    with ExitStack() as stack:
        for module in model.modules():
            if isinstance(module, nn.parallel.DistributedDataParallel):
                attributes = vars(module)
                if "forward" in attributes:
                    stack.callback(attributes.__setitem__, "forward", attributes["forward"])
                else:
                    stack.callback(attributes.pop, "forward")
                attributes["forward"] = module.module.__call__
        yield
