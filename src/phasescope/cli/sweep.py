"""`phasescope sweep`."""

from pathlib import Path
from typing import Annotated, Any

import tyro
from rich.table import Table

from phasescope.cli.output import note, print_json, progress_bar, stdout
from phasescope.cli.train import Changes, Source
from phasescope.core.errors import InputError, TrainingError
from phasescope.training.config import parse_changes, parse_value

Grid = Annotated[
    tyro.conf.UseAppendAction[tuple[list[str], ...]],
    tyro.conf.arg(metavar="KEY VALUE [VALUE ...]", help_behavior_hint=""),
]


def sweep(
    source: Source,
    /,
    *,
    out: Path,
    alpha: tuple[float, ...] = (),
    seeds: int = 4,
    vary: Grid = (),
    epochs: int | None = None,
    data: str | None = None,
    changes: Changes = (),
    stop_after: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    no_run_reports: bool = False,
    json: bool = False,
) -> None:
    """Time the transition over many seeds and settings. Repeat the command to go on with a sweep.

    Args:
        out: The folder for the runs and the report. On a cluster, all workers must see it.
        alpha: The strengths of augmentation to try.
        seeds: How many runs each setting gets.
        vary: Try values of any other setting, as in `--vary optimizer.lr 0.01 0.04`. Repeatable.
        epochs: The most that a run may train.
        data: The file or folder to train on, for presets that take one.
        changes: Change a setting in every run, as in `--set model.output=4`.
        stop_after: End each run about this many epochs after its transition.
        jobs: How many runs at a time on this machine. By default one a core, or one on a GPU.
        scheduler: Use the Dask cluster at this address instead, such as tcp://HOST:8786.
        no_run_reports: Write only the sweep's report, which saves some seconds a run.
        json: Print one JSON document instead of words.
    """
    from phasescope.training.sweep import runner, sentences

    try:
        with progress_bar("Sweeping") as advance:
            summary = runner.run_sweep(
                source,
                out,
                alpha=alpha,
                seeds=seeds,
                vary=_parse_vary(vary),
                epochs=epochs,
                data=data,
                changes=parse_changes(change for group in changes for change in group),
                stop_after=stop_after,
                jobs=jobs,
                scheduler=scheduler,
                run_reports=not no_run_reports,
                progress=advance,
            )
    except KeyboardInterrupt as interrupt:
        interrupt.add_note("the same command goes on from here")
        raise

    if json:
        print_json({**summary.to_json(), "report": out / "report.html"})
    else:
        stdout.print(f"{sentences.headline(summary)}.", *sentences.findings(summary), end="\n\n")
        header, *rows = sentences.table(summary)
        table = Table(*header, box=None, pad_edge=False)
        for row in rows:
            table.add_row(*row)
        stdout.print(table)
        stdout.print(f"\nReport: {out / 'report.html'}", soft_wrap=True)
    for failure in summary.failures:
        note(f"{failure.folder.name} failed: {failure.reason}")
    if summary.failures:
        raise TrainingError(f"{len(summary.failures)} runs failed; the same command retries them")


def _parse_vary(vary: tuple[list[str], ...]) -> dict[str, list[Any]]:
    grid: dict[str, list[Any]] = {}
    for words in vary:
        if len(words) < 2 or words[0] in grid:
            raise InputError(
                f"--vary {' '.join(words)} must name a new setting and then its values, as in "
                "--vary optimizer.lr 0.01 0.04"
            )
        grid[words[0]] = [parse_value(text) for text in words[1:]]
    return grid
