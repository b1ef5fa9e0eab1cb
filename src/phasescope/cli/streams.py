"""Standard streams that cannot end a command, whatever their encoding and whoever reads them."""

import codecs
import errno
import io
import os
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

_SPELL_OUT = "phasescope.spell-out"
_SIGNS = {"−": "-", "–": "-", "—": "-", "×": "x", "·": "*", "±": "+/-", "≤": "<=", "≥": ">="}
_SIGNS |= {"≈": "~", "→": "->", "…": "...", "“": '"', "”": '"', "‘": "'", "’": "'"}
# Windows reports a closed pipe as an invalid argument.
_CLOSED = (errno.EPIPE, errno.EINVAL) if os.name == "nt" else (errno.EPIPE,)


@contextmanager
def forgiving_streams() -> Iterator[None]:
    """Spell out what a stream's encoding lacks, and drop output once its reader has gone.

    So `phasescope analyze ... | head -1` still writes its report.
    """
    codecs.register_error(_SPELL_OUT, _spell_out)
    with (
        _forgiving(sys.stdout) as out,
        _forgiving(sys.stderr) as err,
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        yield


@contextmanager
def _forgiving(stream: TextIO) -> Iterator[TextIO]:
    if not isinstance(stream, io.TextIOWrapper):  # A notebook's stream, or none at all.
        yield stream
        return
    errors, pipe = stream.errors, _Pipe(stream)
    stream.reconfigure(errors=_SPELL_OUT)
    try:
        yield cast(TextIO, pipe)
    finally:
        pipe.flush()
        stream.reconfigure(errors=errors)


class _Pipe:
    """A text stream that writes to the null device once its reader has closed it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._unless_closed():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._unless_closed():
            self._stream.flush()

    @contextmanager
    def _unless_closed(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _CLOSED:
                raise
            # Python flushes the stream again as it exits, so the descriptor itself must change.
            null = os.open(os.devnull, os.O_WRONLY)
            os.dup2(null, self._stream.fileno())
            os.close(null)


def _spell_out(error: UnicodeError) -> tuple[bytes | str, int]:
    """A stand-in for the first character that cannot be encoded: "alpha" for α, or an escape."""
    assert isinstance(error, UnicodeEncodeError)
    character, after = error.object[error.start], error.start + 1
    if "\udc80" <= character <= "\udcff":  # A byte of a file name that the locale could not read.
        return character.encode("ascii", "surrogateescape"), after
    name = unicodedata.name(character, "")
    if name.startswith("GREEK SMALL LETTER"):
        return name.split()[3].lower(), after
    plain = "".join(_SIGNS.get(part, part) for part in unicodedata.normalize("NFKC", character))
    return plain.encode("ascii", "backslashreplace").decode(), after
