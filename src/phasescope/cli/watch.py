"""`phasescope watch`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from time import monotonic, sleep
from typing import TYPE_CHECKING, Annotated

import tyro
from rich.text import Text

from phasescope.cli.output import note, print_json, stderr, stdout
from phasescope.cli.results import REPORT, holds_other_results, print_results, request_of
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.recording import Output, Run

if TYPE_CHECKING:
    from phasescope.analysis.monitor import Monitor

Hold = Callable[[], AbstractContextManager[Output]]

_STYLES = {"worse": "bold red", "better": "green", "unknown": ""}
# It rests this many times as long as a look took, so that it leaves the machine to the training.
_REST = 4


def watch(
    run: Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="RUN")],
    every: float = 2.0,
    layer: str | None = None,
    out: Path | None = None,
    json: bool = False,
    overwrite: bool = False,
) -> None:
    """Follow a run while it trains: print each event as it is found, and keep the report fresh.

    It ends with the verdict, once nothing is recording to the run.

    Args:
        run: The run folder.
        every: The least number of seconds between two looks.
        layer: Where the run has several layers or probes, the only one to follow.
        out: The folder for the report. By default, the run's own.
        json: Print only the last verdict, as one JSON document. Events go to standard error.
        overwrite: Replace a report.html that belongs to other work.
    """
    if not 0 < every < float("inf"):
        raise InputError(f"--every is {every}; it must be a number of seconds above 0")
    followed = Run(run)
    if out is None or out.resolve() == run.resolve():
        # Each look takes its own turn, so that other guests need not wait for the run's end.
        hold = partial(Output, run, overwrite=overwrite, guest=True)
        _follow(followed, hold, every, layer, json)
        return
    with Output(out, overwrite=overwrite) as output:
        if not overwrite and holds_other_results(output, request_of([run])):
            raise InputError(f"{out} holds other work; choose another --out, or add --overwrite")
        _follow(followed, partial(Output.of, output), every, layer, json)


def _follow(run: Run, hold: Hold, every: float, layer: str | None, json: bool) -> None:
    from phasescope.analysis.monitor import Monitor
    from phasescope.api import analyze
    from phasescope.report.text import so_far

    with hold() as output:
        output.check(REPORT)
        report = output.path / REPORT
    note(f"Watching {run.path}. Its report is {report}. Press Ctrl-C to stop.")
    monitor, state, result = Monitor(History(run.path.name)), None, None
    while True:
        began, writing = monotonic(), run.is_being_written
        if state != (state := _state(run)) and any(state):
            try:
                result = analyze(run, layer=layer)
                with hold() as output:
                    output.write(REPORT, result.save_report)
                _tell(monitor, run, layer, writing, json)
            except InputError as error:
                if not writing:
                    raise
                note(f"Skipped a look: {error}")  # A resumed run drops snapshots under our hands.
            else:
                if writing and (standing := so_far(result)):
                    note(standing)
        if not writing:
            break
        sleep(max(every, _REST * (monotonic() - began)))
    if result is None:
        raise InputError(
            f"{run.path} holds no snapshots and no curves, and nothing is recording to it"
        )
    if json:
        print_json(result.to_json() | {"report": report})
    else:
        print_results([result], report)


def _state(run: Run) -> tuple[object, ...]:
    """Something that changes whenever more is recorded, and once more when the recording ends."""
    run.refresh()
    log = run.folder.scalars
    size = log.stat().st_size if log.exists() else 0
    started = bool(run.steps or size)
    return tuple(run.steps[-1:]), len(run.steps), size, started and not run.is_being_written


def _tell(monitor: "Monitor", run: Run, layer: str | None, writing: bool, json: bool) -> None:
    """Print the events that are new, as the recorder's own alarms would tell them."""
    from phasescope.report.text import told

    histories = [one for name, one in run.histories().items() if layer in (None, name)]
    for event in monitor.follow(histories) + ([] if writing else monitor.finish()):
        words = Text(told(event, monitor.layers).words, style=_STYLES[event.effect])
        (stderr if json else stdout).print(words, soft_wrap=True)
