"""Tell the encoding of a text file, and a binary file from a text."""

import codecs
import re
from pathlib import Path

from phasescope.core.errors import InputError
from phasescope.readers.files import ARRAY_SUFFIXES

_BYTE_ORDER_MARKS = {  # UTF-32 comes first, because its mark starts with UTF-16's.
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_OTHER_KINDS = {
    b"\xd0\xcf\x11\xe0": "is an Excel 97 workbook, or one with a password; save it as plain .xlsx",
    b"\x1f\x8b": "is packed with gzip; unpack it first",
    b"PK\x03\x04": "is a zip archive, and not named as NumPy's or torch's; unpack or rename it",
    **dict.fromkeys(
        [b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"],
        "is a Python pickle, which could run code and is never loaded; save it with numpy.savez",
    ),
}
_SAMPLE_BYTES = 2**20
# No text has many of these. Tabs, line ends, backspaces and the escapes of colours are left out.
_CONTROL = re.compile(r"[\x00-\x07\x0e-\x19\x1c-\x1f\x7f\ufffd]")
_MOST_CONTROLS = 0.02


def encoding_of(path: Path) -> str:
    """Tell it from the file's mark, its zero bytes, or its not being UTF-8."""
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    for signature, fault in _OTHER_KINDS.items():
        if sample.startswith(signature):
            raise InputError(f"{path} {fault}")
    encoding = _likely_encoding(sample)
    text = sample.decode(encoding, errors="replace").rstrip("\0")  # A crash may leave padding.
    if not any(sample) or len(_CONTROL.findall(text)) > max(1, _MOST_CONTROLS * len(text)):
        raise InputError(
            f"{path} is a binary file of unknown kind; save it as CSV, JSON Lines, Parquet, "
            f".xlsx or one of {', '.join(ARRAY_SUFFIXES)}"
        )
    return encoding


def _likely_encoding(sample: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if sample.startswith(mark):
            return encoding
    even_zeros, odd_zeros = sample[::2].count(0), sample[1::2].count(0)
    if max(even_zeros, odd_zeros) > len(sample) / 4 > 4 * min(even_zeros, odd_zeros):
        return "utf-16-le" if odd_zeros > even_zeros else "utf-16-be"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(sample)
    except UnicodeDecodeError:
        return "cp1252"  # What Excel writes in western Europe and the Americas.
    return "utf-8"
