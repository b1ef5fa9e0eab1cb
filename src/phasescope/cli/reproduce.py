"""`phasescope reproduce`: test the papers' claims."""

from collections.abc import Sequence
from pathlib import Path

import tyro
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from phasescope.cli.output import note, print_json, stdout
from phasescope.core.errors import InputError, PhasescopeError, TrainingError
from phasescope.papers import (
    SCALES,
    Context,
    Experiment,
    ExperimentResult,
    MissingData,
    Ruling,
    Scale,
    check_folder,
    find_experiments,
    gather_outcomes,
    run_experiment,
    saved_outcome,
    scorecard_html,
    scorecard_markdown,
    tally,
)
from phasescope.recording.output import Output, check_writable, save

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
        scale: quick shows that everything runs; paper uses the papers' sizes.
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
    experiments = find_experiments(name)
    if data is not None and not data.exists():
        raise InputError(f"--data {data} does not exist; give the folder that holds the data sets")
    check_folder(out, must_exist=saved)
    if markdown is not None:
        check_writable(markdown.parent)
    if scale == "paper" and not saved:
        _say_cost(experiments)

    with Output(out) as output:
        output.check("report.html")
        outcomes, failures = [], []
        for experiment in experiments:
            try:
                outcome = _outcome(experiment, Context(scale, out, data, note), again, saved)
            except PhasescopeError as error:
                if len(experiments) == 1:
                    raise
                outcome = ExperimentResult.unmeasured(experiment, scale, f"Not measured: {error}")
                if not isinstance(error, MissingData):
                    failures.append(f"{experiment.name} failed: {error}")
            outcomes.append(outcome)
            if not json:
                _print_outcome(outcome)

        everything = gather_outcomes(out, outcomes)
        report = output.write("report.html", scorecard_html(everything))
    if markdown is not None:
        save(markdown, scorecard_markdown(everything), [data if data and data.is_file() else None])
    if json:
        print_json({"experiments": [each.to_json() for each in outcomes], "report": report})
    else:
        stdout.print(f"{tally(outcomes)}\nScorecard: {report}", soft_wrap=True)
    if failures:
        raise TrainingError("; ".join(failures))


def _outcome(
    experiment: Experiment, context: Context, again: bool, saved: bool
) -> ExperimentResult:
    if saved:
        found = saved_outcome(experiment, context.out)
        return found or ExperimentResult.unmeasured(experiment, context.scale, "Not measured.")
    seconds, description = experiment.sizes[context.scale]
    note(f"{experiment.name}: {description} (about {_duration(seconds)} unless saved)")
    return run_experiment(experiment, context, again=again)


def _say_cost(experiments: Sequence[Experiment]) -> None:
    for experiment in experiments:
        seconds, description = experiment.sizes["paper"]
        note(f"{experiment.name}: {_duration(seconds)}, for {description}")
    total = sum(experiment.sizes["paper"].seconds for experiment in experiments)
    note(
        f"At the papers' sizes this takes about {_duration(total)} of one core. "
        "Ctrl-C stops it, and the same command goes on from there."
    )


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
        times = (_duration(each.sizes[scale].seconds) for scale in SCALES)
        table.add_row(each.name, Text(each.title + needs), *times)
    totals = (sum(each.sizes[scale].seconds for each in experiments) for scale in SCALES)
    table.add_row("all", "", *map(_duration, totals))
    stdout.print(table)
    note("Times are rough, for one core. Run one with `phasescope reproduce NAME`.")


def _print_outcome(outcome: ExperimentResult) -> None:
    stdout.print(f"{outcome.experiment.name}: {outcome.experiment.title}", style="bold")
    for judgement in outcome.judgements:
        (claim, verdict, measured), (cause, why) = judgement, outcome.explain(judgement)
        line = Text.assemble((verdict, _STYLES[verdict]), f" · {claim.source}: {claim.statement}")
        stdout.print(Padding.indent(line, 2))
        stdout.print(Padding.indent(Text(measured), 4))
        if cause:
            stdout.print(Padding.indent(Text(f"Cause: {cause}. {why}".strip()), 4))
    for figure in outcome.figures:
        stdout.print(f"  {figure}", style="dim", soft_wrap=True)
    stdout.print()


def _duration(seconds: float) -> str:
    for unit, length in (("years", 365 * 86_400), ("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
