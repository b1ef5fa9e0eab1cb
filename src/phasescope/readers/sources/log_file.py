"""Any other file is taken for a table of logged curves."""

from phasescope.core.history import History
from phasescope.readers.logs.table import read_log
from phasescope.readers.request import Request


def matches(request: Request) -> bool:
    return request.is_file


def read(request: Request) -> list[History]:
    return [read_log(request.table, request.column, request.run)]
