"""The one owner of output folders, which decides who may write where, and what may be lost.

- One job at a time holds a folder.
- What a job reads is never removed or replaced, whichever path leads to it.
- A file that phasescope did not write is never removed, and is replaced only when the user asks.
"""

import json
import os
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import chain, count, takewhile
from pathlib import Path
from typing import Any, Self

from phasescope.core.atomic import is_partial, write_atomically
from phasescope.core.errors import InputError
from phasescope.recording.lock import Lock

# Our pages and tensor files say near their start who wrote them. Other files are entered in the
# folder's record with a checksum, so that one which the user has edited counts as theirs.
_SIGNATURES = (b'<meta name="generator" content="phasescope', b'{"__metadata__":{"phasescope":')
_RECORD = ".written.json"
# In a folder that has no record, a job's manifest vouches for the files that such a job writes.
_VOUCHED_FOR = {
    "analysis.json": "analysis.json summary.md curves.csv worse.csv cloud.gif",
    "curves-index.csv": "curves-index.csv curves-[0-9]*.csv worse-[0-9]*.csv cloud-[0-9]*.gif",
    "sweep.json": "summary.json",
}


class BusyError(InputError):
    """Another job holds the folder."""


class Output:
    """A folder that this job holds until `close`. If it stays empty, it is not left behind.

    Args:
        path: The folder, which need not exist.
        inputs: The files and folders that the job reads. Other values, such as None, are ignored.
        overwrite: Whether the user has asked to replace what is in the way.
        guest: The job only adds reports of the run in this folder. So it may work beside the run's
            recorder, and takes turns with other guests.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        inputs: Iterable[Any] = (),
        overwrite: bool = False,
        guest: bool = False,
    ) -> None:
        self.path, self.overwrite = Path(path).expanduser(), overwrite
        self._home, self.inputs = self.path.absolute(), _paths(inputs)
        check_writable(self.path)
        self._made = list(takewhile(lambda p: not p.exists(), (self._home, *self._home.parents)))
        self._lock = Lock(self._home, ".reports" if guest else "")
        try:
            self._home.mkdir(parents=True, exist_ok=True)
            is_free = self._lock.acquire(wait=guest)
        except OSError as error:
            raise _unwritable(self.path, error) from error
        if not is_free:
            raise BusyError(
                f"another writer is working in {self.path}; wait for it, or choose another folder"
            )

    @classmethod
    def of(cls, out: "str | Path | Output", **options: Any) -> AbstractContextManager["Output"]:
        """Hold a folder for a block. One that the caller holds already stays open after it."""
        return nullcontext(out) if isinstance(out, Output) else cls(out, **options)

    @classmethod
    def first_free(
        cls, stem: Path, suits: Callable[[Self], bool] | None = None, **options: Any
    ) -> Self:
        """The first of `stem`, `stem-2`, … that no job holds, and that is empty or else `suits`."""
        for path in numbered(stem):
            if (existed := path.exists()) and not (suits and path.is_dir()):
                continue
            with suppress(BusyError):
                output = cls(path, **options)
                if not existed:  # A job that lost the race for it may have made it meanwhile.
                    output._made = output._made or [output._home]
                if not output.names() or (suits and suits(output)):
                    return output
                output.close()
        raise AssertionError

    def reads(self, *inputs: Any) -> None:
        """Name more inputs."""
        self.inputs += _paths(inputs)

    def names(self) -> list[str]:
        """What the folder holds. Hidden files do not count: a job that was killed leaves some."""
        return sorted(file.name for file in self._home.glob("[!.]*"))

    def check(self, *files: str | Path) -> None:
        """Refuse, before the work is done, to replace any of these files that must be kept."""
        if self._lock.is_lost:
            raise InputError(f"another writer has taken over {self.path}")
        present = [file for file in map(self._home.joinpath, files) if os.path.lexists(file)]
        self.spare(*present)
        for file in present:
            if file.is_dir() or not (self.overwrite or self.wrote(file) or self._vouched(file)):
                raise InputError(
                    f"{self.path / file.relative_to(self._home)} is in the way, and phasescope "
                    "did not write it as it is; move it, or choose another folder"
                )

    def spare(self, *files: Path) -> None:
        """Refuse to touch inputs. What we keep somewhere below a folder of data is not its data."""
        above = self._home.resolve().parents
        near = [source for source in self.inputs if source.resolve() not in above]
        spare(files, near)
        if len(near) < len(self.inputs):
            spare((file for file in files if not self.wrote(file)), self.inputs)

    def write(self, name: str, content: str | bytes | Callable[[Path], object]) -> Path:
        """Write a file whole, or let the function `content` write it. Return its path."""
        self.check(name)
        file = self._home / name
        content(file) if callable(content) else write_atomically(file, content)
        if not _is_signed(file):
            record = self._record()
            if record is None:
                vouched = filter(self._vouched, self._home.iterdir())
                record = {each.name: _checksum(each) for each in vouched}
            write_atomically(self._home / _RECORD, json.dumps(record | {name: _checksum(file)}))
        return self.path / name

    def remove(self, *files: str | Path) -> None:
        """Remove those of the files that are ours, in order. If one is an input, none goes."""
        ours = [file for file in map(self._home.joinpath, files) if self.wrote(file)]
        self.spare(*ours)
        for file in ours:
            file.unlink()

    def wrote(self, name: str | Path) -> bool:
        """Whether a file is there, and is surely ours."""
        file = self._home / name
        if file.is_symlink() or not file.is_file():
            return False
        if is_partial(file):  # It may end before its signature, or have none.
            return True
        entry = (self._record() or {}).get(file.relative_to(self._home).as_posix())
        return _is_signed(file) or (entry is not None and entry == _checksum(file))

    def close(self) -> None:
        self._lock.release()
        with suppress(OSError):
            while self._made:
                self._made.pop(0).rmdir()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __fspath__(self) -> str:
        return str(self.path)

    def _record(self) -> dict[str, int] | None:
        try:
            return dict(json.loads((self._home / _RECORD).read_bytes()))
        except FileNotFoundError:
            return None
        except (OSError, ValueError, TypeError):
            return {}

    def _vouched(self, file: Path) -> bool:
        if self._record() is not None or file.is_symlink() or not file.is_file():
            return False
        manifests = (name for name in _VOUCHED_FOR if (self._home / name).exists())
        return any(file.match(own) for name in manifests for own in _VOUCHED_FOR[name].split())


def save(path: str | Path, content: str | bytes, inputs: Iterable[Any] = ()) -> Path:
    """Write the one file that the user has named, unless that is among the inputs."""
    file = Path(path).expanduser()
    spare([file], inputs)
    write_atomically(file, content)
    return file


def spare(files: Iterable[Path], inputs: Iterable[Any]) -> None:
    """Refuse to touch a file that is an input, lies in one, or is where a link in one leads."""
    present = [file for file in files if file.exists()]
    for source in _paths(inputs) if present else ():
        read = {_identity(path) for path in (source, *_links_in(source)) if path.exists()}
        for file in present:
            if read.intersection(map(_identity, (file, *file.resolve().parents))):
                through = "" if source == file.absolute() else f" (by way of {source})"
                raise InputError(
                    f"writing there would destroy {file}, which is an input{through}; "
                    "choose another place to write to"
                )


def numbered(stem: Path) -> Iterator[Path]:
    return chain([stem], (stem.with_name(f"{stem.name}-{number}") for number in count(2)))


def check_writable(folder: Path) -> None:
    """Refuse, before any work is done, a folder that cannot be created or written to.

    It tries a write, since permission bits say nothing of read-only mounts, quotas or full disks.
    """
    try:
        places = (folder, *folder.absolute().parents)
        nearest = next(path for path in places if path.is_symlink() or path.exists())
        if nearest.is_file():
            raise InputError(f"cannot write to {folder}: {nearest} is a file; choose a folder")
        with tempfile.TemporaryFile(dir=nearest, prefix=".", buffering=0) as trial:
            trial.write(b"0")
    except OSError as error:
        raise _unwritable(folder, error) from error


def _unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(
        f"cannot write to {folder}: {error.strerror}; choose a place that you can write to"
    )


def _paths(values: Iterable[Any]) -> list[Path]:
    given = (value for value in values if isinstance(value, str | os.PathLike))
    return [Path(value).expanduser().absolute() for value in given]


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _links_in(folder: Path) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                yield Path(entry)
            elif entry.is_dir():
                yield from _links_in(Path(entry))


def _is_signed(file: Path) -> bool:
    with file.open("rb") as opened:
        start = opened.read(512)
    return any(signature in start for signature in _SIGNATURES)


def _checksum(file: Path) -> int:
    return zlib.crc32(file.read_bytes())
