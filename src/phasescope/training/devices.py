"""Where a run computes: its device, its threads, and the other processes of its group."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
import torch.distributed as dist
from threadpoolctl import threadpool_limits

from phasescope.core.errors import InputError
from phasescope.training.config import Config
from phasescope.training.interfaces import Shard
from phasescope.training.placement import announced_processes, in_group, placement

logger = logging.getLogger(__name__)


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
        if world > 1 and not in_group():
            backend = "nccl" if device.type == "cuda" else "gloo"
            dist.init_process_group(backend, rank=rank, world_size=world)
            stack.callback(dist.destroy_process_group)
        elif world == 1 and (others := announced_processes() - 1) > 0:
            logger.warning(
                "This process trains alone, although %d more were started with it. To share one "
                "run among them, use torchrun, or srun with MASTER_ADDR and MASTER_PORT set.",
                others,
            )
        yield Shard(rank, world, device)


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
