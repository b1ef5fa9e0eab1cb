"""The results of `analyze`: as files, as JSON, and in the terminal."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.text import Text

from phasescope.cli.output import note, print_findings, stdout
from phasescope.core.errors import InputError
from phasescope.core.training_set import Duplicate
from phasescope.core.wording import listing
from phasescope.recording import Output, is_run_folder

if TYPE_CHECKING:
    from phasescope.analysis.comparison import RunComparison
    from phasescope.core.probe import Probe
    from phasescope.result import Result

REPORT, SUMMARY = "report.html", "summary.md"
_INDEX = "curves-index.csv"
_REQUEST = "analysis.json"
_TABLES = re.compile(r"(curves|worse|suspects|duplicates)(-\d+|-index)?\.csv|cloud(-\d+)?\.gif")


def request_of(sources: Sequence[Path], runs: Sequence[str] = ()) -> dict[str, list[str]]:
    """What tells one analysis from another, so that the same one may write to its folder again."""
    return {"sources": [str(source.resolve()) for source in sources], "run": list(runs)}


def open_results(
    out: Path | None, sources: Sequence[Path], runs: Sequence[str] = (), *, overwrite: bool
) -> Output:
    """Hold a new or empty folder, that of this same analysis, or the source's own."""
    if out is None:
        return Output.first_free(Path("results", sources[0].resolve().stem or "analysis"))
    request, place = request_of(sources, runs), out.expanduser().resolve()
    if is_run_folder(place) and request["sources"] == [str(place)]:
        return Output(out, overwrite=overwrite, guest=True)
    output = Output(out, overwrite=overwrite)
    is_repeat = _recorded_request(place) == request
    # A folder is read as a whole, but not the reports that a run or this analysis keeps in it.
    output.reads(*(s for s in sources if s.is_file() or not (is_repeat or is_run_folder(s))))
    held = output.names()
    homes = {home for source in sources for home in (source.resolve(), source.resolve().parent)}
    in_the_way = any(name in (REPORT, _REQUEST) or _TABLES.fullmatch(name) for name in held)
    if held and not (overwrite or is_repeat) and (in_the_way or place not in homes):
        output.close()
        raise InputError(f"{out} holds other work; choose another --out, or add --overwrite")
    return output


def holds_other_results(output: Output, request: object) -> bool:
    """Whether the report in a folder is that of another analysis, a run, a sweep or the papers."""
    manifests = {_REQUEST, "run.json", "sweep.json", "results.json"} & set(output.names())
    return bool(manifests) and _recorded_request(output.path) != request


def _recorded_request(out: Path) -> object:
    try:
        return json.loads((out / _REQUEST).read_bytes())
    except (OSError, ValueError):
        return None


def save_results(
    results: Sequence["Result"],
    output: Output,
    request: object,
    *,
    gif: bool,
    recipes: "RunComparison | None" = None,
) -> None:
    """Write the report, and each run's tables and animation, in place of an earlier analysis's."""
    from phasescope.analysis.training_data import Suspect
    from phasescope.report.summary import runs_summary
    from phasescope.report.table import as_text
    from phasescope.result import save_comparison

    files: dict[str, str | Callable[[Path], object]] = {
        _REQUEST: json.dumps(request, indent=2),
        REPORT: partial(save_comparison, results, recipes=recipes),
        SUMMARY: runs_summary(results, recipes),
    }
    index, wrong = [("run", "curves")], list[str]()
    for number, result in enumerate(results, start=1):
        ending = f"-{number}" if len(results) > 1 else ""
        files[f"curves{ending}.csv"] = result.save_curves
        index.append((as_text(result.history.name), f"curves{ending}.csv"))
        if result.worse:
            files[f"worse{ending}.csv"] = _table(result.worse[0]._fields, result.worse)
        if (data := result.training_data) and data.suspects:
            files[f"suspects{ending}.csv"] = _table(Suspect._fields, data.suspects.listed)
            wrong += [f"suspects{ending}.csv"] if data.suspects.listed else []
        if data and data.duplicates:
            files[f"duplicates{ending}.csv"] = _table(Duplicate._fields, data.duplicates)
            wrong.append(f"duplicates{ending}.csv")
        if gif and len(result.history.steps):
            files[f"cloud{ending}.gif"] = result.save_gif
    if len(results) > 1:
        files[_INDEX] = _csv(index)
    output.check(*files)
    output.remove(*(n for n in output.names() if _TABLES.fullmatch(n) and n not in files))
    for name, content in files.items():
        output.write(name, content)
    note_examples(one.history.probe for result in results for one in result.all_measurements)
    if wrong:
        words = f"The training rows that look wrong are in {listing(wrong)} in {output.path}."
        if any(one.training_data and one.training_data.has_examples for one in results):
            words += " Their texts or images are in the report too, unless you add --no-examples."
        note(words)


def results_json(results: Sequence["Result"], report: Path) -> dict[str, Any]:
    """The first run's keys stand at the top, so that they are there for any number of runs."""
    from phasescope.analysis.comparison import compare
    from phasescope.report.json import comparison_json

    documents = [result.to_json() for result in results]
    several = {"sources": documents, **comparison_json(compare(results))} if documents[1:] else {}
    return {**documents[0], "report": report, **several}


def print_results(
    results: Sequence["Result"], report: Path, recipes: "RunComparison | None" = None
) -> None:
    """Print the runs' verdicts and comparison, or their recipes', and a link to the report."""
    from phasescope.analysis.comparison import compare
    from phasescope.report.text import comparison_verdict, verdict
    from phasescope.report.text.remedies import recipes_verdict

    if recipes:
        headlines = {name: verdict(run).headline for name, run in recipes.runs.items()}
        print_findings("The runs", "The report has the whole verdict of each.", headlines)
        _print_rule("Recipes")
        print_findings(*recipes_verdict(recipes))
    elif len(results) > 1:
        for result in results:
            _print_rule(result.history.name)
            print_findings(*verdict(result))
        _print_rule("Compared")
        print_findings(*comparison_verdict(compare(results)))
    else:
        print_findings(*verdict(results[0]))
    print_link(report)


def note_examples(probes: Iterable["Probe"]) -> None:
    """Say if the files hold the probe's own texts or images, before someone hands them on."""
    held: dict[str, object] = {}
    for probe in probes:
        held |= {"texts or ids": None} if probe.ids and not probe.anonymous else {}
        held |= {"images": None} if probe.thumbnails is not None else {}
    if held:
        note(
            f"The report holds the probe's {' and '.join(held)}. To leave them out of every file, "
            "add --no-examples to `analyze` or `scan`."
        )


def print_link(report: Path) -> None:
    link = Text(str(report), style=f"underline link {report.resolve().as_uri()}")
    stdout.print(Text.assemble("\nOpen the report: ", link), soft_wrap=True)


def _print_rule(title: str) -> None:
    stdout.print()
    stdout.rule(Text(title), align="left", style="dim")


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """CSV in which users' texts stay texts, and a list is one cell."""
    from phasescope.report.table import as_text

    def cell(value: Any) -> Any:
        value = " | ".join(map(str, value)) if isinstance(value, list) else value
        return as_text(value) if isinstance(value, str) else value

    return _csv([header, *([*map(cell, row)] for row in rows)])


def _csv(rows: Sequence[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
