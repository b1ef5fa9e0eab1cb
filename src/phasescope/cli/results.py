"""The results of `analyze`: as files, as JSON, and in the terminal."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.text import Text

from phasescope.cli.output import print_findings, stdout
from phasescope.core.atomic import write_atomically

if TYPE_CHECKING:
    from phasescope.result import Result

REPORT = "report.html"
_INDEX = "curves-index.csv"
_OURS = re.compile(r"(curves|worse)(-\d+|-index)?\.csv|cloud(-\d+)?\.gif")


def save_results(results: Sequence["Result"], out: Path, *, gif: bool) -> list[Path]:
    """Write the report, and each run's tables and animation. Return the paths of the latter."""
    from phasescope.report.table import as_text
    from phasescope.result import save_comparison

    save_comparison(results, out / REPORT)
    written, index = [], [("run", "curves")]
    for number, result in enumerate(results, start=1):
        ending = f"-{number}" if len(results) > 1 else ""
        written.append(result.save_curves(out / f"curves{ending}.csv"))
        index.append((as_text(result.history.name), written[-1].name))
        if result.worse:
            rows = [[as_text(x) if isinstance(x, str) else x for x in row] for row in result.worse]
            written.append(_write(out / f"worse{ending}.csv", [result.worse[0]._fields, *rows]))
        if gif and len(result.history.steps):
            written.append(result.save_gif(out / f"cloud{ending}.gif"))
    if len(results) > 1:
        written.append(_write(out / _INDEX, index))
    return written


def result_files(folder: Path) -> list[Path]:
    """The files in a folder that are named as our tables and animations are."""
    return [path for path in folder.iterdir() if _OURS.fullmatch(path.name)]


def results_json(results: Sequence["Result"], report: Path) -> dict[str, Any]:
    """The first run's keys stand at the top, so that they are there for any number of runs."""
    from phasescope.analysis import compare

    documents = [result.to_json() for result in results]
    several = {"sources": documents, **compare(results).to_json()} if documents[1:] else {}
    return {**documents[0], "report": report, **several}


def print_results(results: Sequence["Result"], report: Path) -> None:
    """Print each run's verdict, and then their comparison."""
    from phasescope.analysis import compare
    from phasescope.cli.verdict import print_report_path, print_verdict

    for result in results:
        if len(results) > 1:
            _print_rule(result.history.name)
        print_verdict(result)
    if len(results) > 1:
        _print_rule("Compared")
        print_findings(*compare(results).verdict)
    print_report_path(report)


def _print_rule(title: str) -> None:
    stdout.print()
    stdout.rule(Text(title), align="left", style="dim")


def _write(path: Path, rows: Sequence[Sequence[Any]]) -> Path:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    write_atomically(path, text.getvalue())
    return path
