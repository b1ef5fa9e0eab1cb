"""A trainer's output folder: its log, and the checkpoints that lie beside it."""

from dataclasses import replace
from pathlib import Path

from phasescope.history import History
from phasescope.readers.files import visible_files
from phasescope.readers.logs.events import is_event_file, read_events
from phasescope.readers.logs.finding import logs_of_runs
from phasescope.readers.request import Request, check_no_run, choose_run
from phasescope.readers.sources import log_file
from phasescope.readers.weights.checkpoints import with_checkpoints


def matches(request: Request) -> bool:
    return request.is_folder and bool(logs_of_runs(request.path, request.files, request.tree))


def read(request: Request) -> list[History]:
    folder, run = request.path, request.run
    logs = logs_of_runs(folder, request.files, request.tree)
    if len(logs) > 1:
        (log, home), run = logs[choose_run(logs, run, folder)], None
    else:
        (log, home) = next(iter(logs.values()))
    beside = [file for file in request.tree if file.is_relative_to(home)]
    note = f"The folder is read through {log.relative_to(folder)}."
    histories = _read_log(log, replace(request, source=log, run=run))
    name = folder.resolve().name
    return [
        with_checkpoints(
            replace(
                history,
                name=name if len(histories) == 1 else history.name,
                notes=(note, *history.notes),
            ),
            beside,
        )
        for history in histories
    ]


def _read_log(log: Path, request: Request) -> list[History]:
    if not is_event_file(log):
        return log_file.read(request)
    check_no_run(request.run, log.parent)
    files = [file for file in visible_files(log.parent, "**/*") if is_event_file(file)]
    return [read_events(files, log.parent, request.column)]
