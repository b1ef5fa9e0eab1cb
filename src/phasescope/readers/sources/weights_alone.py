"""Weights without a log. They are refused, since their matrices would pass for embeddings."""

from pathlib import Path

from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.readers.files import listing
from phasescope.readers.request import Request
from phasescope.readers.sources import other_folder
from phasescope.readers.weights.recognising import is_weight_file


def matches(request: Request) -> bool:
    if request.is_file:
        return request.path.is_file() and is_weight_file(request.path)
    return bool(_weights(request)) and not other_folder.holds_data(request)


def read(request: Request) -> list[History]:
    held = f" ({listing(_weights(request), 3)})" if request.is_folder else ""
    folder = request.path if request.is_folder else request.path.parent
    raise InputError(
        f"{request.path} holds a model's weights{held}, and no embeddings or log; to measure "
        f"them on examples of yours, run `phasescope scan {folder} --probe FILE`"
    )


def _weights(request: Request) -> list[Path]:
    return [file.relative_to(request.path) for file in request.tree if is_weight_file(file)]
