"""A model's weights as the arrays that a run keeps."""

from collections.abc import Mapping
from typing import Any

from phasescope.core.arrays import to_numpy
from phasescope.core.errors import InputError
from phasescope.recording import distributed
from phasescope.recording.tensor_file import Arrays


def weight_arrays(weights: Any, *, wanted: bool = True) -> Arrays:
    """A module's or a state dict's arrays. Of a PEFT model, only those that training changes.

    Every rank must call this for a sharded model. Those that only help pass `wanted=False`.
    """
    distributed.check_supported(weights)
    state = weights.state_dict() if hasattr(weights, "state_dict") else weights
    if not isinstance(state, Mapping):
        raise InputError("save_weights needs a module or a state dict")
    changing, arrays = _adapter_names(weights) & state.keys(), {}
    for name, value in state.items():
        if name in changing or not changing:
            whole = value.full_tensor() if distributed.is_shard(value) else value
            if wanted:
                arrays[name] = to_numpy(whole)
    if odd := [name for name in arrays if arrays[name].dtype.kind not in "fiubc"]:
        raise InputError(f"{odd[0]!r} is not a tensor; give save_weights a flat state dict")
    return arrays


def _adapter_names(model: Any) -> set[str]:
    """What lies in a PEFT model besides its frozen base: learning parameters and running means."""
    modules = dict(model.named_modules()) if hasattr(model, "named_modules") else {}
    if not any(getattr(module, "peft_config", None) for module in modules.values()):
        return set()
    names = {n for n, p in model.named_parameters(remove_duplicate=False) if p.requires_grad}
    for prefix, module in modules.items():
        if names and getattr(module, "track_running_stats", False):
            names |= {name for name, _ in module.named_buffers(prefix)}
    return names
