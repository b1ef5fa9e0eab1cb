"""Embedding probe inputs with a model that is in the middle of training, and leaving no trace."""

import dataclasses
from collections.abc import Iterator, Mapping
from copy import copy
from typing import Any

import numpy as np
import torch
from torch import nn

from phasescope.core.arrays import Floats, to_numpy
from phasescope.core.errors import InputError
from phasescope.recording import distributed
from phasescope.recording.examples import UNNAMED, Embed, Examples, count_of
from phasescope.recording.preserve_state import preserve_state

Embedders = Embed | Mapping[str, Embed] | None


def embed_inputs(
    model: nn.Module, inputs: Any, embed: Embed | None = None, batch_size: int = 256
) -> Floats:
    """The N×d embeddings of `inputs`, computed in evaluation mode without gradients.

    Args:
        model: It is left as it was, and so are all global random states.
        inputs: A tensor, array or list; a mapping of them, which the model gets as keywords; or an
            unshuffled DataLoader, of whose (input, target) pairs it gets the inputs.
        embed: `embed(model, batch)` gives a batch's embeddings. By default `model(batch)` does.
        batch_size: Rows embedded at a time.
    """
    with preserve_state(model) as bare:
        layers = _layers(bare, inputs, embed, batch_size)
    if UNNAMED not in layers:
        raise _not_embeddings(f"a mapping of {list(layers)}")
    return layers[UNNAMED]


def embed_examples(
    model: nn.Module, examples: Examples, embed: Embedders = None, batch_size: int = 256
) -> Any:
    """One probe's embeddings, in the form that `Recorder.record` takes.

    `embed` may return a mapping of layers. It may itself be a mapping, with a function for
    "queries", one for "documents", and one under "" for all other inputs.
    """
    return embed_probes(model, {UNNAMED: examples}, embed, batch_size)


def embed_probes(
    model: nn.Module, probes: Mapping[str, Examples], embed: Embedders = None, batch_size: int = 256
) -> Any:
    """As `embed_examples`, for each probe by its name."""
    distributed.check_supported(model)
    with preserve_state(model) as bare:
        found = {name: _probe(bare, probes[name], embed, batch_size) for name in probes}
    return _or_unnamed(found)


def _probe(model: nn.Module, examples: Examples, embed: Embedders, size: int) -> Any:
    embed, by_role = examples.embed or embed, {}
    for role, inputs in examples.parts.items():
        function = embed.get(role, embed.get(UNNAMED)) if isinstance(embed, Mapping) else embed
        by_role[role] = _layers(model, inputs, function, size)
    names = _common_names(list(by_role.values()))
    return _or_unnamed(
        {name: _or_unnamed({role: by_role[role][name] for role in by_role}) for name in names}
    )


def _or_unnamed(named: dict[str, Any]) -> Any:
    return named.get(UNNAMED, named)


def _layers(model: nn.Module, inputs: Any, embed: Embed | None, size: int) -> dict[str, Floats]:
    reference = next(model.parameters(), torch.empty(0))
    batches = (_like(batch, reference) for batch in _batches(inputs, size))
    parts = [_named_rows((embed or _call)(model, batch)) for batch in batches]
    if not parts:
        raise InputError("the probe inputs are empty; give at least one example")
    return {name: np.concatenate([part[name] for part in parts]) for name in _common_names(parts)}


def _common_names(parts: list[dict[str, Floats]]) -> list[str]:
    if odd := [list(part) for part in parts if part.keys() != parts[0].keys()]:
        raise InputError(
            f"the model gave the layers {list(parts[0])} for one batch and {odd[0]} for another; "
            "give the same ones for all of a probe"
        )
    return list(parts[0])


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
    else:
        for start in range(0, count_of(inputs), size):
            yield _slice(inputs, slice(start, start + size))


def _slice(inputs: Any, rows: slice) -> Any:
    if isinstance(inputs, Mapping):
        return {name: _slice(values, rows) for name, values in inputs.items()}
    return inputs[rows]


def _like(batch: Any, reference: torch.Tensor) -> Any:
    """Copy a batch of any nesting to the model's device, with real numbers in its precision.

    It is a copy even on the same device, since a model may change its input in place.
    """
    if isinstance(batch, np.ndarray) and batch.dtype.kind in "fiub":
        batch = torch.from_numpy(batch.copy())
    if torch.is_tensor(batch):
        both_real = batch.is_floating_point() and reference.is_floating_point()
        return batch.to(reference.device, reference.dtype if both_real else None, copy=True)
    if isinstance(batch, Mapping):
        return {name: _like(values, reference) for name, values in batch.items()}
    if callable(getattr(batch, "to", None)):  # A graph, or a packed sequence.
        return batch.to(reference.device)
    if isinstance(batch, list | tuple):
        items = [_like(item, reference) for item in batch]
        return type(batch)(*items) if hasattr(batch, "_fields") else type(batch)(items)
    if dataclasses.is_dataclass(batch):
        batch = copy(batch)
        for field in dataclasses.fields(batch):
            object.__setattr__(batch, field.name, _like(getattr(batch, field.name), reference))
    return batch


def _call(model: nn.Module, batch: Any) -> Any:
    return model(**batch) if isinstance(batch, Mapping) else model(batch)


def _named_rows(output: Any) -> dict[str, Floats]:
    named = output if isinstance(output, Mapping) and output else {UNNAMED: output}
    for name, rows in named.items():
        if not isinstance(rows, torch.Tensor | np.ndarray) or rows.ndim != 2:
            found = f"shape {tuple(rows.shape)}" if hasattr(rows, "shape") else type(rows).__name__
            raise _not_embeddings(f"{found} as {name!r}" if name else found)
    return {
        name: to_numpy(rows.full_tensor() if distributed.is_shard(rows) else rows)
        for name, rows in named.items()
    }


def _not_embeddings(found: str) -> InputError:
    return InputError(
        f"the model gave {found} for a batch, not one embedding a row; "
        "pass embed=lambda model, batch: ... to pick the embeddings out"
    )
