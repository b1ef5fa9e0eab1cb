"""Where a run computes: its device, its threads, and the other processes of its group."""

import gc
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import NamedTuple

import torch
import torch.distributed as dist
from threadpoolctl import threadpool_limits

from phasescope.core.errors import InputError
from phasescope.training.config import Config
from phasescope.training.interfaces import Shard

logger = logging.getLogger(__name__)

# The variables for the rank, the number of processes and the rank on this machine. SLURM_NTASKS
# would not do, since a batch script has it too, and that is a single process.
_TORCHRUN = ("RANK", "WORLD_SIZE", "LOCAL_RANK")
_SRUN = ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID")
_MEETING_POINT = ("MASTER_ADDR", "MASTER_PORT")


@contextmanager
def hardware(config: Config) -> Iterator[Shard]:
    """Set the process up for a run, and leave its threads and random state as they were."""
    device = pick_device(config.device)
    with ExitStack() as stack:
        accelerators = [] if device.type == "cpu" else [device]
        stack.enter_context(torch.random.fork_rng(accelerators, device_type=device.type))
        if config.threads is not None:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(config.threads)
            stack.enter_context(threadpool_limits(config.threads))
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
        rank, world, _ = placement()
        shard = Shard(rank, world, device)
        if world > 1 and not _in_group():
            stack.enter_context(process_group(shard))
        elif world == 1 and (others := _number(_TORCHRUN[1], _number(_SRUN[1], 1)) - 1) > 0:
            logger.warning(
                "This process trains alone, although %d more were started with it. To share one "
                "run among them, use torchrun, or srun with MASTER_ADDR and MASTER_PORT set.",
                others,
            )
        yield shard


@contextmanager
def process_group(shard: Shard) -> Iterator[None]:
    """Join the other processes, and end the group's threads on leaving it.

    Those threads need the interpreter's lock to free their last tensors. If they outlive the
    interpreter, they abort the process. If a model is the last to let go of the group, it waits for
    them with that lock held. So drop all models of the group before leaving it.
    """
    # torch loads this module late, and its default arguments then keep the group for good.
    import_module("torch.distributed.nn")
    backend = "nccl" if shard.device.type == "cuda" else "gloo"
    dist.init_process_group(backend, rank=shard.rank, world_size=shard.world)
    try:
        yield
    finally:
        gc.collect()
        dist.destroy_process_group()


def pick_device(name: str) -> torch.device:
    """The named device. "auto" is CUDA, else MPS for a lone process, else the CPU."""
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    place = placement()
    if name == "auto":
        name = "cuda" if counts["cuda"] else "mps" if counts["mps"] and place.world == 1 else "cpu"
    if name == "cuda":
        # srun, unlike torchrun, may show each task only its own GPU.
        only_its_own = counts["cuda"] == 1 and "LOCAL_RANK" not in os.environ
        name = f"cuda:{0 if only_its_own else place.local_rank}"
    device = torch.device(name)
    if device.type != "cpu" and (device.index or 0) >= counts[device.type]:
        raise InputError(
            f"the device {name} is not there: torch sees {counts[device.type]} of its kind; "
            "use --device cpu"
        )
    return device


def autocast_type(precision: str, device: torch.device) -> torch.dtype | None:
    """The type that a network computes in, or None for its own.

    "mixed" is half precision only where the hardware has it, since emulating it is slower.
    """
    if precision != "mixed":
        return {"bfloat16": torch.bfloat16, "float16": torch.float16}.get(precision)
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else None


def agree(decision: bool, shard: Shard) -> bool:
    """Rank 0's decision, on every rank."""
    if shard.world == 1:
        return decision
    shared = torch.tensor(int(decision), device=shard.device)
    dist.broadcast(shared, src=0)
    return bool(shared)


class Placement(NamedTuple):
    """A process's place among those that train one run, as torchrun or srun announce it."""

    rank: int = 0
    world: int = 1
    local_rank: int = 0


def placement() -> Placement:
    """A process is alone unless it is in a group, or was told its rank and where to meet.

    So a RANK that was meant for something else changes nothing, and the tasks of an srun without
    MASTER_ADDR each train a run of their own.
    """
    if _in_group():
        local_rank = _number(_TORCHRUN[2], _number(_SRUN[2], 0))
        return Placement(dist.get_rank(), dist.get_world_size(), local_rank)
    if not all(os.environ.get(name) for name in _MEETING_POINT):
        return Placement()
    # torchrun comes first, because srun often starts one torchrun on each machine.
    for rank, world, local in (_TORCHRUN, _SRUN):
        if rank in os.environ and world in os.environ:
            found = Placement(_number(rank, -1), _number(world, 1), _number(local, 0))
            if found.world == 1:
                break
            if not 0 <= found.rank < found.world:
                raise InputError(
                    f"{rank} is {os.environ[rank]!r} and {world} is {found.world}, which is no "
                    f"place in a group of processes; correct them, or unset {world} to train alone"
                )
            return found
    return Placement()


def _in_group() -> bool:
    return dist.is_available() and dist.is_initialized()


def _number(name: str, default: int) -> int:
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else default
