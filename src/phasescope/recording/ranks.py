"""Which of a job's processes writes the run."""

import os
import sys
from typing import Any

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
