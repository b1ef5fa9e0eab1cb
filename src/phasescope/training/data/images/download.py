"""Public data sets, fetched once into a cache and checked against their checksums."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from phasescope.core.errors import InputError


class PublicSet(NamedTuple):
    """Where a data set's files are served, and the SHA-256 of each by its name."""

    address: str
    files: Mapping[str, str]


PUBLIC_SETS = {
    "cifar10": PublicSet(
        "https://www.cs.toronto.edu/~kriz/",
        {
            "cifar-10-binary.tar.gz": (
                "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
            )
        },
    ),
    "fashion-mnist": PublicSet(
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        {
            "train-images-idx3-ubyte.gz": (
                "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"
            ),
            "train-labels-idx1-ubyte.gz": (
                "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"
            ),
        },
    ),
}


def cache_folder() -> Path:
    """$PHASESCOPE_CACHE, or else `phasescope` in the user's cache folder."""
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("PHASESCOPE_CACHE") or base / "phasescope")


def fetch(public: PublicSet, folder: Path) -> Path:
    """Make sure that the folder holds the set's files, whole, and return it."""
    import pooch

    for name, checksum in public.files.items():
        try:
            pooch.retrieve(public.address + name, checksum, name, folder)
        except (OSError, ValueError) as error:  # The latter is a wrong checksum.
            raise InputError(
                f"cannot download {public.address}{name} ({error}); put "
                f"{' and '.join(public.files)} in {folder}, or give your own copy with --data"
            ) from error
    return folder
