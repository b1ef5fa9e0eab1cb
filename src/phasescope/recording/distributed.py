"""Training on several processes: which one writes, and using weights that may be sharded.

Nothing here imports torch: a group or a sharded model can only come from a module that is loaded.
"""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from phasescope.core.arrays import to_numpy
from phasescope.core.errors import InputError
from phasescope.recording.tensor_file import Arrays

_FSDP = "torch.distributed.fsdp"
# A variable that gives a rank counts only beside one that gives the number of ranks. People set
# RANK for other ends, such as the rank of a LoRA adapter.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE"),
    ("LOCAL_RANK", "WORLD_SIZE"),
    ("LOCAL_RANK", "LOCAL_WORLD_SIZE"),
)
# A scheduler's tasks may be about to form one group, or may each train a model of their own.
_SCHEDULERS = (
    ("SLURM_PROCID", "SLURM_NTASKS"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
)


def process_group() -> Any:
    """`torch.distributed`, if this process has joined a group, or else None."""
    distributed = sys.modules.get("torch.distributed")
    joined = distributed and distributed.is_available() and distributed.is_initialized()
    return distributed if joined else None


def is_writer() -> bool:
    """Whether this process is rank 0, or alone, as far as can be told so far."""
    rank = _sure_rank()
    return not (_rank_in(_SCHEDULERS) if rank is None else rank)


def is_undecided() -> bool:
    """Whether this is a scheduler's later task that is in no group, but may yet join one."""
    return _sure_rank() is None and bool(_rank_in(_SCHEDULERS))


def _sure_rank() -> int | None:
    if group := process_group():
        return group.get_rank()
    rank = _rank_in(_LAUNCHERS)
    if rank == 0 and "RANK" not in os.environ:
        return _number("NODE_RANK") or 0
    return rank


def _rank_in(variables: tuple[tuple[str, str], ...]) -> int | None:
    for rank, size in (map(_number, pair) for pair in variables):
        if rank is not None and size is not None and rank < size:
            return rank
    return None


def _number(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else None


def is_shard(tensor: Any) -> bool:
    return _is_a(tensor, "torch.distributed.tensor", "DTensor")


def is_sharded(weights: Any) -> bool:
    """Whether a module or a state dict is sharded by FSDP2 or by tensor parallelism."""
    if isinstance(weights, Mapping):
        return any(map(is_shard, weights.values()))
    if process_group() is None or not hasattr(weights, "modules"):
        return False
    return any(map(_is_fsdp2, weights.modules())) or any(map(is_shard, weights.parameters()))


def is_supported(model: Any) -> bool:
    """False for the kinds of sharding that we cannot enter and leave safely."""
    group = process_group()
    if group is None or group.get_world_size() == 1 or not hasattr(model, "modules"):
        return True
    if any(_is_a(module, _FSDP, "FullyShardedDataParallel") for module in model.modules()):
        return False
    marks = ("ds_id", "_fsdp_flattened", "_is_flat_param")
    return not any(hasattr(weight, mark) for weight in model.parameters() for mark in marks)


def check_supported(model: Any) -> None:
    """Refuse such a model, on every rank alike and before any collective."""
    if not is_supported(model):
        raise InputError(
            "a model that is sharded by DeepSpeed's ZeRO-3 or by the first FSDP cannot be "
            "embedded during training; use FSDP2, pass your own embeddings to a Recorder, or run "
            "`phasescope scan` on its checkpoints"
        )


@contextmanager
def gathered(model: Any) -> Iterator[None]:
    """Let any part of an FSDP2 model be called, and afterwards shard again what was sharded.

    FSDP2 keeps a root's weights whole after a forward pass. Were they left so, the next forward
    pass would use them, and miss an optimiser step that came in between.
    """
    units = [module for module in model.modules() if _is_fsdp2(module)]
    before = {unit: _shards(unit) for unit in units}
    inner = {unit: [m for m in unit.modules() if _is_fsdp2(m)][1:] for unit in units}
    roots = [unit for unit in units if not any(unit in others for others in inner.values())]
    try:
        for root in roots:
            if inner[root] or len(roots) == 1:
                _enter_through(root)
        yield
    except Exception:
        for root in roots:
            if hasattr(root, "reset_iter_state"):  # Or it would stay in the failed forward pass.
                root.reset_iter_state()
        raise
    finally:
        for unit in reversed(units):
            if _shards(unit) < before[unit]:
                unit.reshard()
            elif _shards(unit) > before[unit]:
                unit.unshard()


def _enter_through(root: Any) -> None:
    """FSDP2 takes the first module that is called for the root, and `embed` may call a part."""
    root._phasescope_enter = lambda: None
    try:
        sys.modules[_FSDP].register_fsdp_forward_method(root, "_phasescope_enter")
        root._phasescope_enter()
    finally:
        del root._phasescope_enter
    root.unshard()


def _shards(module: Any) -> int:
    return sum(map(is_shard, module.parameters()))


def _is_fsdp2(module: Any) -> bool:
    return _is_a(module, _FSDP, "FSDPModule")


def _is_a(thing: Any, module: str, name: str) -> bool:
    return isinstance(thing, getattr(sys.modules.get(module), name, ()))


def weight_arrays(weights: Any, *, wanted: bool = True) -> Arrays:
    """A module's or a state dict's arrays. Of a PEFT model, only those that training changes.

    Every rank must call this for a sharded model. Those that only help pass `wanted=False`.
    """
    check_supported(weights)
    state = weights.state_dict() if hasattr(weights, "state_dict") else weights
    if not isinstance(state, Mapping):
        raise InputError("save_weights needs a module or a state dict")
    changing, arrays = _adapter_names(weights) & state.keys(), {}
    for name, value in state.items():
        if name in changing or not changing:
            whole = value.full_tensor() if is_shard(value) else value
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
