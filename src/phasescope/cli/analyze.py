"""`phasescope analyze`."""

import json as json_format
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import tyro
from rich.text import Text

from phasescope.atomic import write_atomically
from phasescope.cli.output import print_json, progress_bar, stderr, stdout, unused_folder
from phasescope.errors import InputError

if TYPE_CHECKING:
    from phasescope.history import History
    from phasescope.result import Result

REPORT, RECORD = "report.html", "analysis.json"


def analyze(
    sources: Annotated[tuple[Path, ...], tyro.conf.Positional, tyro.conf.arg(metavar="SOURCE...")],
    labels: Path | None = None,
    latents: Path | None = None,
    column: str | None = None,
    run: tuple[str, ...] = (),
    out: Path | None = None,
    overwrite: bool = False,
    topology: bool = False,
    gif: bool = False,
    json: bool = False,
) -> None:
    """Find the transitions in saved embeddings or logged curves, and write a report.

    Args:
        sources: A run folder; a T×N×d .npy or .npz; a folder with one file a step; a long table
            with step and id columns; a projector log; or a log of curves. Several are shown side
            by side.
        labels: A file with the class of each row.
        latents: A file with true quantities for each row.
        column: In a log of curves, the one to search. By default, all.
        run: Where a source holds several runs, tags or series of files, the ones to read.
        out: The folder for the report and the curves. By default, a new one under results/.
        overwrite: Write there even if the folder holds other work.
        topology: Add persistent homology (needs the 'topology' extra).
        gif: Save the cloud's animation too.
        json: Print one JSON document instead of words.
    """
    if not sources:
        raise InputError("there is no SOURCE to analyze; see `phasescope analyze --help`")
    request = {"sources": [str(source.resolve()) for source in sources], "run": list(run)}
    if out is not None:
        _check_out(out, sources, request, overwrite)
    histories = _read(sources, labels, latents, column, run, json)
    if gif and not any(len(history.snapshots) for history in histories):
        raise InputError("--gif animates embeddings, and a log of curves has none; leave it out")
    results = [_analyze(history, topology) for history in histories]
    out = out or unused_folder(Path("results", sources[0].resolve().stem or "analysis"))
    write_atomically(out / RECORD, json_format.dumps(request, indent=2))
    _save(results, out, gif)
    if json:
        print_json(_document(results, out / REPORT))
    else:
        _print(results, out / REPORT)


def _check_out(out: Path, sources: tuple[Path, ...], request: object, overwrite: bool) -> None:
    """Allow a new or empty folder, this same analysis again, or the source's own folder."""
    from phasescope.runs import is_run_folder

    nearest = next(path for path in (out, *out.resolve().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file; give --out a folder")
    if overwrite or nearest != out or _recorded_request(out) == request:
        return
    held = [path.name for path in out.iterdir() if not path.name.startswith(".")]
    homes = {home for source in sources for home in (source.resolve(), source.resolve().parent)}
    in_the_way = any(
        name in (REPORT, RECORD) or name.startswith(("curves", "cloud")) for name in held
    )
    own_run = is_run_folder(out) and [source.resolve() for source in sources] == [out.resolve()]
    if held and not own_run and (in_the_way or out.resolve() not in homes):
        raise InputError(f"{out} holds other work; choose another --out, or add --overwrite")


def _recorded_request(out: Path) -> object:
    try:
        return json_format.loads((out / RECORD).read_bytes())
    except (OSError, ValueError):
        return None


def _read(
    sources: tuple[Path, ...],
    labels: Path | None,
    latents: Path | None,
    column: str | None,
    runs: tuple[str, ...],
    json: bool,
) -> list["History"]:
    """Read every source before any is analysed, and say how each was understood."""
    from phasescope.readers import read_history, with_column, with_facts
    from phasescope.runs import Run, is_run_folder

    console, histories = stderr if json else stdout, []
    for source in sources:
        if is_run_folder(source):
            if runs and len(sources) == 1:
                raise InputError(f"{source} holds one run only; leave out --run")
            found = [with_facts(with_column(Run(source).history(), column), labels, latents)]
        else:
            found = [read_history(source, labels, latents, column, run) for run in runs or [None]]
        for history in found:
            console.print(Text.assemble("Read ", (str(source), "bold")), soft_wrap=True)
            for sentence in history.notes:
                console.print(Text(f"  {sentence}"), soft_wrap=True)
            histories.append((source, history))
    taken = [history.name for _, history in histories]
    return [
        history if taken.count(history.name) == 1 else replace(history, name=str(source))
        for source, history in histories
    ]


def _analyze(history: "History", topology: bool) -> "Result":
    from phasescope import result

    with progress_bar(f"Measuring {history.name}") as advance:
        return result.analyze(
            history,
            topology=topology,
            progress=lambda done, total: advance(done, total, ""),
        )


def _save(results: list["Result"], out: Path, gif: bool) -> None:
    from phasescope.result import save_comparison

    save_comparison(results, out / REPORT)
    for number, result in enumerate(results, start=1):
        ending = f"-{number}" if len(results) > 1 else ""
        result.save_curves(out / f"curves{ending}.csv")
        if gif and len(result.history.snapshots):
            result.save_gif(out / f"cloud{ending}.gif")


def _document(results: list["Result"], report: Path) -> dict[str, Any]:
    """The first source's keys stand at the top, so that they are there for any number."""
    documents = [result.to_json() for result in results]
    return {**documents[0], "report": report} | ({"sources": documents} if documents[1:] else {})


def _print(results: list["Result"], report: Path) -> None:
    from phasescope.cli.verdict import print_report_path, print_verdict

    for result in results:
        if len(results) > 1:
            stdout.print()
            stdout.rule(Text(result.history.name), align="left", style="dim")
        print_verdict(result)
    print_report_path(report)
