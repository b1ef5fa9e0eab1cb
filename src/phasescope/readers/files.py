"""Finding and opening users' files, and turning every failure to do so into one line."""

import codecs
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from phasescope.errors import InputError, PhasescopeError

ARRAY_SUFFIXES = (".npy", ".npz", ".safetensors", ".pt", ".pth")
PARQUET_SUFFIXES = (".parquet", ".pq")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
DELIMITED_SUFFIXES = (".csv", ".tsv")
PRINTED_SUFFIXES = (".txt", ".log", ".out")
TABLE_SUFFIXES = (*DELIMITED_SUFFIXES, *PARQUET_SUFFIXES)

_BYTE_ORDER_MARKS = {  # UTF-32 comes first, because its mark starts with UTF-16's.
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_SAMPLE_BYTES = 2**20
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


def first_bytes(path: Path, count: int) -> bytes:
    """How a regular file begins, to tell its format by. Nothing, if it cannot be read."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(count)
    except OSError:
        return b""


def first_text(path: Path) -> str:
    """How a text file begins, well enough to tell its format by in any encoding."""
    return first_bytes(path, _SNIFFED_BYTES).replace(b"\0", b"").decode("ascii", errors="ignore")


def encoding_of(path: Path) -> str:
    """Tell a text file's encoding from its mark, its zero bytes, or its not being UTF-8."""
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if sample.startswith(mark):
            return encoding
    even_zeros, odd_zeros = sample[::2].count(0), sample[1::2].count(0)
    if max(even_zeros, odd_zeros) > len(sample) / 4 > 4 * min(even_zeros, odd_zeros):
        return "utf-16-le" if odd_zeros > even_zeros else "utf-16-be"
    if sample.startswith((b"PK\x03\x04", b"\x1f\x8b", b"\x80", b"\x89", b"\x93", b"\xd0\xcf\x11")):
        raise InputError(
            f"{path} is not text, nor named as a format that can be read; save it as CSV, TSV, "
            f"JSON Lines, Parquet or one of {', '.join(ARRAY_SUFFIXES)}"
        )
    try:
        codecs.getincrementaldecoder("utf-8")().decode(sample)
    except UnicodeDecodeError:
        return "cp1252"  # What Excel writes in western Europe and the Americas.
    return "utf-8"


def shorten(text: str, length: int = 40) -> str:
    printable = "".join(c if c.isprintable() else "?" for c in text[: length + 1])
    return printable if len(printable) <= length else f"{printable[: length - 3]}..."


def listing(names: Iterable[object], most: int = 6) -> str:
    """Quote the first few names and the last, on one line."""
    quoted = [repr(shorten(str(name), 60)) for name in names]
    if len(quoted) > most:
        quoted = [*quoted[: most - 2], "...", quoted[-1]]
    return ", ".join(quoted) or "none"
