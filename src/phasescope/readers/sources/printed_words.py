"""A program's printed progress. It is refused, as nothing says which loss each line speaks of."""

import re

from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.readers.files import PRINTED_SUFFIXES, first_text, last_text, shorten, suffix_of
from phasescope.readers.request import Request

_WORDS = r"[^{\n]{0,200}"
_TIME = r"\b(?:epoch|episode|step|iter|iteration)(?:\(\w+\))?[ :=\[]+\d"
_READING = r"(?:loss|[a-z][ :=]+-?\d+\.\d)"  # As in `D_A: 0.25`.
_SENTENCE = rf"{_WORDS}{_TIME}{_WORDS}{_READING}[^{{\n]*"
_PAIRS = r"(?:[a-z_]+[:=]-?\d\S*(?: +|\r?$)){2,}"  # As in `s:7 trl:3.25`.
_PROGRESS = re.compile(f"^(?:{_SENTENCE}|{_PAIRS})$", re.IGNORECASE | re.MULTILINE)
_RECORD = re.compile(r"""loss["']: """)
_FEWEST_LINES = 3


def matches(request: Request) -> bool:
    return len(_progress_lines(request)) >= _FEWEST_LINES


def read(request: Request) -> list[History]:
    line = shorten(" ".join(_progress_lines(request)[0].split()), 60)
    raise InputError(
        f"{request.path} is printed text ({line!r}) and not a table; give the trainer's CSV, JSON "
        "or TensorBoard log, or print each step as a dictionary such as {'step': 1, 'loss': 0.5}"
    )


def _progress_lines(request: Request) -> list[str]:
    if not request.is_file or suffix_of(request.path) not in PRINTED_SUFFIXES:
        return []
    # Pages of settings or of source code may come before the first step.
    text = first_text(request.path) + last_text(request.path)
    return [] if len(_RECORD.findall(text)) >= _FEWEST_LINES else _PROGRESS.findall(text)
