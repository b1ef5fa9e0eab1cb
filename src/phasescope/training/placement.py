"""This process's place among those that train one run, as torchrun or srun announce it."""

import os
from typing import NamedTuple

import torch.distributed as dist

from phasescope.core.errors import InputError

# The variables for the rank, the number of processes and the rank on this machine. SLURM_NTASKS
# would not do, since a batch script has it too, and that is a single process.
_TORCHRUN = ("RANK", "WORLD_SIZE", "LOCAL_RANK")
_SRUN = ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID")
_MEETING_POINT = ("MASTER_ADDR", "MASTER_PORT")


class Placement(NamedTuple):
    rank: int = 0
    world: int = 1
    local_rank: int = 0


def placement() -> Placement:
    """A process is alone unless it is in a group, or was told its rank and where to meet.

    So a RANK that was meant for something else changes nothing, and the tasks of an srun without
    MASTER_ADDR each train a run of their own.
    """
    if in_group():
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


def announced_processes() -> int:
    """How many processes a launcher says it started, whether or not they can meet."""
    return _number(_TORCHRUN[1], _number(_SRUN[1], 1))


def in_group() -> bool:
    return dist.is_available() and dist.is_initialized()


def _number(name: str, default: int) -> int:
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else default
