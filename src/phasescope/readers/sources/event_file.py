"""One of TensorBoard's event files."""

from phasescope.core.history import History
from phasescope.readers.files import existing_file
from phasescope.readers.logs.events import is_event_file, read_events
from phasescope.readers.request import Request


def matches(request: Request) -> bool:
    return request.is_file and is_event_file(existing_file(request.path))


def read(request: Request) -> list[History]:
    return [read_events([request.path], request.path, request.run)]
