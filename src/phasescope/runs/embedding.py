"""Embedding probe inputs with a model that is in the middle of training, and leaving no trace."""

import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from phasescope.arrays import Floats, to_numpy
from phasescope.errors import InputError
from phasescope.runs.examples import Examples

Embed = Callable[[Any, Any], Any]


def embed_examples(
    model: nn.Module, examples: Examples, embed: Embed | None = None, batch_size: int = 256
) -> Floats:
    """The embeddings of one probe."""
    parts = examples.parts.values()
    return np.concatenate([embed_inputs(model, part, embed, batch_size) for part in parts])


def embed_inputs(
    model: nn.Module, inputs: Any, embed: Embed | None = None, batch_size: int = 256
) -> Floats:
    """The N×d embeddings of `inputs`, computed in evaluation mode without gradients.

    Args:
        model: Its train/eval modes and all global random states are left as they were.
        inputs: A tensor, array or list; a mapping of them, which the model gets as keywords; or an
            unshuffled DataLoader, of whose (input, target) pairs it gets the inputs.
        embed: `embed(model, batch)` gives a batch's embeddings. By default `model(batch)` does.
        batch_size: Rows embedded at a time.
    """
    if isinstance(model, nn.parallel.DistributedDataParallel):
        model = model.module  # The wrapper would wait for ranks that do not record.
    reference = next(model.parameters(), torch.empty(0))
    with _undisturbed(model, reference.device), torch.no_grad():
        batches = (_like(batch, reference) for batch in _batches(inputs, batch_size))
        parts = [_rows((embed or _call)(model, batch)) for batch in batches]
    if not parts:
        raise InputError("the probe inputs are empty; give at least one example")
    return np.concatenate(parts)


@contextmanager
def _undisturbed(model: nn.Module, device: torch.device) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    accelerators = [] if device.type == "cpu" else [device]
    try:
        with torch.random.fork_rng(accelerators, device_type=device.type):
            model.eval()
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
        for module, training in modes:
            module.training = training


def _batches(inputs: Any, size: int) -> Iterator[Any]:
    if isinstance(inputs, torch.utils.data.DataLoader):
        if isinstance(inputs.sampler, torch.utils.data.RandomSampler):
            raise InputError(
                "the probe's DataLoader shuffles, so a row would be another example in each "
                "snapshot; create it with shuffle=False"
            )
        for batch in inputs:
            paired = isinstance(batch, list | tuple) and torch.is_tensor(batch[0])
            yield batch[0] if paired else batch
    elif isinstance(inputs, Mapping):
        for start in range(0, len(next(iter(inputs.values()))), size):
            yield {name: values[start : start + size] for name, values in inputs.items()}
    else:
        for start in range(0, len(inputs), size):
            yield inputs[start : start + size]


def _like(batch: Any, reference: torch.Tensor) -> Any:
    """Put a batch on the model's device, with real numbers in the model's precision."""
    if isinstance(batch, Mapping):
        return {name: _like(values, reference) for name, values in batch.items()}
    if isinstance(batch, np.ndarray) and batch.dtype.kind in "fiub":
        batch = torch.from_numpy(batch.copy())
    if not torch.is_tensor(batch):
        return batch
    both_real = batch.is_floating_point() and reference.is_floating_point()
    return batch.to(reference.device, reference.dtype if both_real else None)


def _call(model: nn.Module, batch: Any) -> Any:
    return model(**batch) if isinstance(batch, Mapping) else model(batch)


def _rows(output: Any) -> Floats:
    if not isinstance(output, torch.Tensor | np.ndarray) or output.ndim != 2:
        found = (
            f"shape {tuple(output.shape)}" if hasattr(output, "shape") else type(output).__name__
        )
        raise InputError(
            f"the model gave {found} for a batch, not one embedding a row; "
            "pass embed=lambda model, batch: ... to pick the embeddings out"
        )
    return to_numpy(output)
