"""Public data sets, fetched once into a cache and checked against their checksums."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.request import urlopen

from filelock import FileLock

from phasescope.core.atomic import PARTIAL_SUFFIX
from phasescope.core.errors import InputError

_TIMEOUT_SECONDS = 30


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
    """Make sure that the folder holds the set's files, and return it."""
    for name, checksum in public.files.items():
        path, address = folder / name, public.address + name
        if path.exists():
            if _sha256(path) != checksum:
                raise InputError(f"{path} does not match its checksum; delete it and try again")
            continue
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / ".lock"):  # Under torchrun, every process comes here at once.
                if not path.exists():
                    _download(address, path, checksum)
        except (OSError, HTTPException) as error:
            raise InputError(
                f"cannot download {address} ({error}); put {' and '.join(public.files)} in "
                f"{folder}, or give your own copy with --data"
            ) from error
    return folder


def _download(address: str, path: Path, checksum: str) -> None:
    partial = path.with_name(f".{path.name}{PARTIAL_SUFFIX}")
    try:
        with urlopen(address, timeout=_TIMEOUT_SECONDS) as reply, partial.open("wb") as file:
            shutil.copyfileobj(reply, file)
        if _sha256(partial) != checksum:
            raise OSError("what arrived does not match its checksum")
        partial.replace(path)
    except HTTPError as error:
        error.close()  # It holds the connection.
        raise
    finally:
        partial.unlink(missing_ok=True)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
