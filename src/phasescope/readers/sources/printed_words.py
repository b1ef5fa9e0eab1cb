"""A program's printed progress. It is refused, as nothing says which loss each line speaks of."""

import re

from phasescope.errors import InputError
from phasescope.history import History
from phasescope.readers.files import PRINTED_SUFFIXES, first_text, shorten, suffix_of
from phasescope.readers.request import Request

_PROGRESS = re.compile(
    r"^[^{\n]{0,200}\b(?:epoch|step|iter|iteration)[ :=\[]+\d[^{\n]{0,200}loss[^{\n]*$",
    re.IGNORECASE | re.MULTILINE,
)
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
    text = first_text(request.path)
    return [] if re.search(r"""loss["']: """, text) else _PROGRESS.findall(text)
