"""`phasescope reproduce`: test the papers' claims."""

from collections.abc import Sequence
from pathlib import Path

import tyro
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from phasescope.cli.output import note, print_json, stdout
from phasescope.core.errors import TrainingError
from phasescope.papers import SCALES, Context, Experiment, Scale, reproduction
from phasescope.papers.catalogue import find_experiments
from phasescope.papers.experiment import ExperimentResult, Ruling
from phasescope.papers.scorecard import duration, tally

_STYLES = {Ruling.HOLDS: "bold green", Ruling.DIFFERS: "bold red", Ruling.NOT_RUN: "dim"}


def reproduce(
    name: tyro.conf.Positional[str | None] = None,
    scale: Scale = "standard",
    data: Path | None = None,
    out: Path = Path("results"),
    again: bool = False,
    saved: bool = False,
    markdown: Path | None = None,
    json: bool = False,
) -> None:
    """Test the papers' claims. With no name, list the experiments and their running times.

    Args:
        name: An experiment, an area (linear, physics, vision, risk), or all.
        scale: quick shows that everything runs; gpu tests the CIFAR-10 claims on one GPU; paper
            uses the papers' sizes.
        data: A folder with the data sets that some experiments need.
        out: The folder for data, figures and the scorecard. Finished work in it is reused.
        again: Repeat a measurement that is saved. Finished training runs are still reused.
        saved: Measure nothing: report what the folder holds, each at its largest scale.
        markdown: Also write the scorecard's tables to this file.
        json: Print one JSON document.
    """
    if name is None:
        _list(find_experiments(), json=json)
        return
    results = reproduction.reproduce(
        find_experiments(name),
        Context(scale, out, data, note),
        again=again,
        saved=saved,
        markdown=markdown,
        on_result=lambda result: None if json else _print_result(result),
    )
    report = out / reproduction.SCORECARD
    if json:
        print_json({"experiments": [each.to_json() for each in results], "report": report})
    else:
        stdout.print(f"{tally(results)}\nScorecard: {report}", soft_wrap=True)
    if failures := [f"{r.experiment.name} failed: {r.failure}" for r in results if r.failure]:
        raise TrainingError("; ".join(failures))


def _list(experiments: Sequence[Experiment], *, json: bool) -> None:
    if json:
        print_json({"experiments": [experiment.to_json() for experiment in experiments]})
        return
    table = Table(box=None, pad_edge=False)
    table.add_column("name", style="bold", no_wrap=True)
    table.add_column("what it tests")
    for scale in SCALES:
        table.add_column(scale, justify="right", no_wrap=True)
    for each in experiments:
        needs = f" (--data: {each.data_set})" if each.data_set else ""
        times = (_time([each], scale) for scale in SCALES)
        table.add_row(each.name, Text(each.title + needs), *times)
    table.add_row("all", "", *(_time(experiments, scale) for scale in SCALES))
    stdout.print(table)
    note("Times are rough, for one core or GPU. Run one with `phasescope reproduce NAME`.")


def _time(experiments: Sequence[Experiment], scale: Scale) -> str:
    seconds = [each.sizes[scale].seconds for each in experiments if scale in each.sizes]
    return duration(sum(seconds)) if seconds else ""


def _print_result(result: ExperimentResult) -> None:
    stdout.print(f"{result.experiment.name}: {result.experiment.title}", style="bold")
    for claim, verdict, measured, cause, why in result.judgements:
        line = Text.assemble((verdict, _STYLES[verdict]), f" · {claim.source}: {claim.statement}")
        stdout.print(Padding.indent(line, 2))
        stdout.print(Padding.indent(Text(measured), 4))
        if cause:
            stdout.print(Padding.indent(Text(f"Cause: {cause}. {why}".strip()), 4))
    for figure in result.figures:
        stdout.print(f"  {figure}", style="dim", soft_wrap=True)
    stdout.print()
