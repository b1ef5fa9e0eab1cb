"""What phasescope itself made: a run folder, a `Run` or a `History`."""

from phasescope.core.history import History
from phasescope.readers.request import Request, check_no_run
from phasescope.recording import Run, is_run_folder


def matches(request: Request) -> bool:
    if request.is_folder:
        return is_run_folder(request.path)
    return isinstance(request.source, Run | History)


def read(request: Request) -> list[History]:
    if isinstance(request.source, History):
        check_no_run(request.run, repr(request.source.name))
        return [request.source]
    run = request.source if isinstance(request.source, Run) else Run(request.path)
    check_no_run(request.run, run.path)
    return list(run.histories().values())
