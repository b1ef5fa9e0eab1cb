"""Finding and opening users' files, and turning every failure to do so into one line."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from phasescope.core.errors import InputError, PhasescopeError

ARRAY_SUFFIXES = (".npy", ".npz", ".safetensors", ".pt", ".pth", ".h5", ".hdf5", ".mat")
PARQUET_SUFFIXES = (".parquet", ".pq")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
DELIMITED_SUFFIXES = (".csv", ".tsv")
PRINTED_SUFFIXES = (".txt", ".log", ".out")
EXCEL_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (*DELIMITED_SUFFIXES, *PARQUET_SUFFIXES, *EXCEL_SUFFIXES)
MERGE_CONFLICT = "<<<<<<<"

_SNIFFED_BYTES = 2**16
_CLUTTER = ("__macosx", "__pycache__", "thumbs.db", "desktop.ini")


def suffix_of(path: Path) -> str:
    return path.suffix.lower()


def existing_file(path: str | Path) -> Path:
    """Return the path of a regular file that has content, or say what is there instead."""
    path = Path(path)
    with reading(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder; give one file")
        if not path.exists():
            raise InputError(f"{path} does not exist; check the path")
        if not path.is_file():
            raise InputError(f"{path} is a pipe or a device; save it to a file first")
        if path.stat().st_size == 0:
            raise InputError(f"{path} is empty; save or export it again")
    return path


def visible_files(folder: Path, pattern: str = "*") -> list[Path]:
    """List matching files, without those that editors and operating systems leave behind."""

    def hidden(part: str) -> bool:
        return part.startswith((".", "~$")) or part.lower() in _CLUTTER

    with reading(folder):
        return sorted(
            path
            for path in folder.glob(pattern)
            if not any(map(hidden, path.relative_to(folder).parts)) and not path.is_dir()
        )


@contextmanager
def reading(what: Path | str) -> Iterator[None]:
    """Blame the file for any failure of a parser: on damaged bytes they raise almost anything."""
    try:
        yield
    except PhasescopeError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{what} is not {error.encoding} throughout; save it as UTF-8") from error
    except MemoryError as error:
        raise InputError(f"{what} does not fit in memory; use a sample of its rows") from error
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot read {what}: {error.strerror}") from error
        cause = shorten(" ".join(str(error).split()), 120) or type(error).__name__
        raise InputError(
            f"{what} is damaged, cut off or of another format ({cause}); save or copy it again"
        ) from error


def unmerged(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line} begins a merge conflict of git's, so two versions are mixed; keep "
        "one of them and remove the marks"
    )


def first_bytes(path: Path, count: int) -> bytes:
    """How a regular file begins, to tell its format by. Nothing, if it cannot be read."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(count)
    except OSError:
        return b""


def is_workbook(path: Path) -> bool:
    start = first_bytes(path, _SNIFFED_BYTES)
    if not start.startswith(b"PK\x03\x04"):
        return False
    return suffix_of(path) in EXCEL_SUFFIXES or b"xl/workbook" in start or b"xl/worksheets" in start


def first_text(path: Path) -> str:
    """How a text file begins, well enough to tell its format by in any encoding."""
    return _as_ascii(first_bytes(path, _SNIFFED_BYTES))


def later_text(path: Path) -> str:
    """How a regular file ends, as far as `first_text` has not shown it."""
    with reading(path), path.open("rb") as file:
        file.seek(max(_SNIFFED_BYTES, path.stat().st_size - _SNIFFED_BYTES))
        return _as_ascii(file.read(_SNIFFED_BYTES))


def _as_ascii(data: bytes) -> str:
    return data.replace(b"\0", b"").decode("ascii", errors="ignore")


def shorten(text: str, length: int = 40) -> str:
    printable = "".join(c if c.isprintable() else "?" for c in text[: length + 1])
    return printable if len(printable) <= length else f"{printable[: length - 3]}..."


def listing(names: Iterable[object], most: int = 6) -> str:
    """Quote the first few names and the last, on one line."""
    quoted = [repr(shorten(str(name), 60)) for name in names]
    if len(quoted) > most:
        quoted = [*quoted[: most - 2], "...", quoted[-1]]
    return ", ".join(quoted) or "none"
