"""A trainer's output folder: its log, and the checkpoints that lie beside it."""

from dataclasses import replace
from pathlib import Path

from phasescope.core.history import History
from phasescope.readers.files import listing
from phasescope.readers.logs.events import is_event_file, read_events
from phasescope.readers.logs.finding import FoundLog, logs_of_runs
from phasescope.readers.request import Request, choose_run
from phasescope.readers.weights.checkpoints import with_checkpoints
from phasescope.recording import is_run_folder


def matches(request: Request) -> bool:
    return request.is_folder and bool(logs_of_runs(request.path, request.files, request.tree))


def read(request: Request) -> list[History]:
    folder, run = request.path, request.run
    logs = logs_of_runs(folder, request.files, request.tree)
    if run is not None and run not in logs and folder / run in {f.parent for f in request.tree}:
        found = request.read_instead(folder / run, run=None)
        return [replace(history, name=folder.resolve().name) for history in found]
    if len(logs) > 1 or run in logs:
        log, run = logs[choose_run(logs, run, folder)], None
        home = log.home
    else:
        log, home = next(iter(logs.values())), folder
    beside = [file for file in request.tree if file.is_relative_to(home)]
    histories = _read_log(log, request, run)
    if len(histories) > 1:
        return histories
    read_through = (log.home if is_event_file(log.file) else log.file).relative_to(folder)
    notes = [f"The folder is read through {read_through}."] if read_through.parts else []
    notes += [*histories[0].notes, *_recordings_note(beside, folder)]
    history = replace(histories[0], name=folder.resolve().name, notes=tuple(notes))
    return [with_checkpoints(history, log.file, beside)]


def _read_log(log: FoundLog, request: Request, run: str | None) -> list[History]:
    if not is_event_file(log.file):
        return request.read_instead(log.file, run=run)
    files = [f for f in request.tree if is_event_file(f) and f.is_relative_to(log.home)]
    return [read_events(files, log.home, run)]


def _recordings_note(files: list[Path], folder: Path) -> list[str]:
    recorded = sorted(filter(is_run_folder, {file.parent for file in files}))
    if not recorded:
        return []
    held = listing(path.relative_to(folder) for path in recorded)
    return [f"Embeddings were recorded in {held}; name that folder to analyse them."]
