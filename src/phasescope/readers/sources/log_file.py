"""Any other file is taken for a table of logged curves."""

from phasescope.history import History
from phasescope.readers.logs.table import read_log
from phasescope.readers.request import Request
from phasescope.readers.tables.table import read_table


def matches(request: Request) -> bool:
    return request.is_file


def read(request: Request) -> list[History]:
    start, is_whole = request.table_start
    return [read_log(start if is_whole else read_table(request.path), request.column, request.run)]
