"""Where a run computes: its device, its threads, and the other processes under torchrun."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
import torch.distributed as dist
from threadpoolctl import threadpool_limits

from phasescope.config import Config
from phasescope.errors import InputError
from phasescope.training.parts import Shard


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
        if not _is_alone() and not _in_group():
            dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
            stack.callback(dist.destroy_process_group)
        rank, world = (dist.get_rank(), dist.get_world_size()) if _in_group() else (0, 1)
        yield Shard(rank, world, device)


def pick_device(name: str) -> torch.device:
    """The named device. "auto" is CUDA, else MPS for a lone process, else the CPU."""
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if name == "auto":
        name = "cuda" if counts["cuda"] else "mps" if counts["mps"] and _is_alone() else "cpu"
    if name == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    device = torch.device(name)
    if device.type != "cpu" and (device.index or 0) >= counts[device.type]:
        raise InputError(
            f"the device {name} is not there: torch sees {counts[device.type]} of its kind; "
            "use --device cpu"
        )
    return device


def agree(decision: bool, shard: Shard) -> bool:
    """Rank 0's decision, on every rank."""
    if shard.world == 1:
        return decision
    shared = torch.tensor(int(decision), device=shard.device)
    dist.broadcast(shared, src=0)
    return bool(shared)


def _is_alone() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) == 1


def _in_group() -> bool:
    return dist.is_available() and dist.is_initialized()
