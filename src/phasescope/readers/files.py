"""Finding and opening users' files, and turning every failure to do so into one line."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from phasescope.core import limits
from phasescope.core.errors import InputError, PhasescopeError

ARRAY_SUFFIXES = (".npy", ".npz", ".safetensors", ".pt", ".pth", ".h5", ".hdf5", ".mat")
PARQUET_SUFFIXES = (".parquet", ".pq")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
DELIMITED_SUFFIXES = (".csv", ".tsv")
PRINTED_SUFFIXES = (".txt", ".log", ".out")
EXCEL_SUFFIXES = (".xlsx", ".xlsm")
IMAGE_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
TABLE_SUFFIXES = (*DELIMITED_SUFFIXES, *PARQUET_SUFFIXES, *EXCEL_SUFFIXES)

_SNIFFED_BYTES, _DETECTED_BYTES = 2**16, 2**20
_CLUTTER = ("__macosx", "__pycache__", "thumbs.db", "desktop.ini")
_NO_TEXT = {
    b"\xd0\xcf\x11\xe0": "is an Excel 97 workbook, or one with a password; save it as plain .xlsx",
    b"\x1f\x8b": "is packed with gzip; unpack it first",
    b"PK\x03\x04": "is a zip archive, and not named as NumPy's or torch's; unpack or rename it",
    **dict.fromkeys(
        [b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"],
        "is a Python pickle, which could run code and is never loaded; save it with numpy.savez",
    ),
}
# No text has many of these. Tabs, line ends, backspaces and the escapes of colours are left out.
_CONTROL = re.compile(r"[\x00-\x07\x0e-\x19\x1c-\x1f\x7f\ufffd]")
_MOST_CONTROLS = 0.02
_LEAST_CONFIDENCE = 1e-3  # Below this, no language fits the text, and chardet names any encoding.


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


def encoding_of(path: Path) -> str:
    """The encoding of a text file. A binary file is refused."""
    import chardet

    sample = first_bytes(path, _DETECTED_BYTES)
    for signature, fault in _NO_TEXT.items():
        if sample.startswith(signature):
            raise InputError(f"{path} {fault}")
    # Among pages of numbers, chardet overlooks the few words that show the encoding.
    words = [] if sample.isascii() else re.split(rb"[\n\r\t,;]", sample)
    evidence = sample if b"\0" in sample else b" ".join(w for w in words if not w.isascii())
    guess = chardet.detect(
        evidence, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=_DETECTED_BYTES
    )
    found = guess["encoding"]
    # A file that begins as ASCII may go on as UTF-8, and chardet takes colour codes for binary.
    encoding = "utf-8" if found in (None, "ascii") else str(found).lower()
    text = sample.decode(encoding, errors="replace").rstrip("\0")  # A crash may leave padding.
    if not any(sample) or len(_CONTROL.findall(text)) > max(1, _MOST_CONTROLS * len(text)):
        raise InputError(
            f"{path} is a binary file of unknown kind; save it as CSV, JSON Lines, Parquet, "
            f".xlsx or one of {', '.join(ARRAY_SUFFIXES)}"
        )
    if encoding != "utf-8" and guess["confidence"] < _LEAST_CONFIDENCE:
        raise InputError(f"{path} has too little text to show its encoding; save it as UTF-8")
    return encoding


def read_text(path: Path) -> str:
    """All of a text file, in whatever encoding it has."""
    with reading(path):
        limits.check_limit(
            existing_file(path).stat().st_size, limits.MAX_JSON_BYTES, what=str(path),
            unit="bytes", fix="save it as CSV or Parquet",
        )  # fmt: skip
        return path.read_text(encoding=encoding_of(path))


def first_bytes(path: Path, count: int = _SNIFFED_BYTES, *, start: int = 0) -> bytes:
    """A part of a regular file, to tell its format by. Nothing, if it cannot be read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(start)
                return file.read(count)
    return b""


def first_text(path: Path, *, start: int = 0) -> str:
    """The ASCII in a part of a file, which shows the format of a text in any encoding."""
    return first_bytes(path, start=start).replace(b"\0", b"").decode("ascii", errors="ignore")


def last_text(path: Path) -> str:
    """How a regular file ends, as far as `first_text` has not shown it."""
    return first_text(path, start=max(_SNIFFED_BYTES, path.stat().st_size - _SNIFFED_BYTES))


def is_workbook(path: Path) -> bool:
    start = first_bytes(path)
    if not start.startswith(b"PK\x03\x04"):
        return False
    return suffix_of(path) in EXCEL_SUFFIXES or b"xl/workbook" in start or b"xl/worksheets" in start


def check_archive(path: Path) -> None:
    """Refuse a zip bomb. No more than a member's stated size is ever unpacked."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    limits.check_compression(path.stat().st_size, sum(m.file_size for m in members), str(path))
    # The other methods unpack a whole block at once, whatever size the member states.
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise InputError(f"{path} is not packed as NumPy, torch and Excel do it; save it again")


def check_is_merged(text: str, path: Path, lines_before: int = 0) -> None:
    if (mark := f"\n{text}".find("\n<<<<<<< ")) >= 0:
        line = lines_before + text.count("\n", 0, mark) + 1
        raise InputError(
            f"{path}, line {line} begins a merge conflict of git's, so two versions are mixed; "
            "keep one of them and remove the marks"
        )


def shorten(text: str, length: int = 40) -> str:
    printable = "".join(c if c.isprintable() else "?" for c in text[: length + 1])
    return printable if len(printable) <= length else f"{printable[: length - 3]}..."


def itemize(names: Iterable[object], most: int = 6) -> str:
    """Quote the first few names and the last, on one line."""
    quoted = [repr(shorten(str(name), 60)) for name in names]
    if len(quoted) > most:
        quoted = [*quoted[: most - 2], "...", quoted[-1]]
    return ", ".join(quoted) or "none"
