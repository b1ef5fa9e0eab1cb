"""Limits on size, each checked against a header before anything is loaded, and on cores."""

import os

from phasescope.core.errors import InputError

# One array in memory at once: a million embeddings of width 2,048, or 8 GiB of float32.
MAX_ARRAY_VALUES = 2**31
# The phase map compares every two snapshots, so its size is the square of this.
MAX_SNAPSHOTS = 20_000
# Wider than the hidden state of any published language model.
MAX_COLUMNS = 2**17
# A row of that many numbers, each written out in full.
MAX_LINE_CHARACTERS = 32 * MAX_COLUMNS
# A JSON document is parsed whole, into about ten times its size.
MAX_JSON_BYTES = 2**29
# A few kilobytes can declare gigabytes. This is just under the size at which Pillow warns.
MAX_IMAGE_PIXELS = 80_000_000
# Embeddings compress less than 2 to 1, and a decompression bomb about 1,000 to 1. So does a
# collapsed run, which is why any ratio is allowed up to a size that does no harm.
MAX_COMPRESSION_RATIO = 100
HARMLESS_UNPACKED_BYTES = 2**28


def check_limit(amount: int, limit: int, *, what: str, unit: str, fix: str) -> None:
    """Refuse `what` if it has more than `limit` of `unit`."""
    if amount > limit:
        raise InputError(f"{what} has {amount:,} {unit}, over the limit of {limit:,}; {fix}")


def check_values(count: int, what: str) -> None:
    """Refuse an array or table that is too large to hold in memory at once."""
    check_limit(count, MAX_ARRAY_VALUES, what=what, unit="values", fix="use a sample of its rows")


def check_snapshots(count: int, what: str) -> None:
    check_limit(count, MAX_SNAPSHOTS, what=what, unit="snapshots", fix="keep every tenth")


def check_columns(count: int, what: str) -> None:
    check_limit(count, MAX_COLUMNS, what=what, unit="columns", fix="write one row an example")


def check_compression(packed: int, unpacked: int, what: str) -> None:
    """Refuse a small file that would unpack to a huge one."""
    if unpacked > max(HARMLESS_UNPACKED_BYTES, MAX_COMPRESSION_RATIO * packed):
        raise InputError(
            f"{what} would unpack from {packed:,} to {unpacked:,} bytes, over the limit of "
            f"{MAX_COMPRESSION_RATIO} to 1; if it is real data, save it without compression"
        )


def usable_cores() -> int:
    """The cores that this process may run on, which under Slurm are fewer than the machine's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
