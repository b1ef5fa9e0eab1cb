"""A folder of results: measure what is missing, then draw and judge what is there.

results.json                      marks the folder as ours
report.html                       the scorecard
runs/                             training runs, named by a hash of their configuration
SCALE/shared/                     sweeps and partial measurements
SCALE/NAME/                       data.npz, verdicts.json, and each figure as PNG and PDF
"""

import json
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from phasescope.core.atomic import write_atomically
from phasescope.core.errors import InputError, PhasescopeError
from phasescope.papers.catalogue import find_experiments
from phasescope.papers.context import (
    SCALES,
    Context,
    Data,
    MissingData,
    Scale,
    load_data,
    save_data,
)
from phasescope.papers.experiment import Experiment, ExperimentResult, Judgement, Ruling
from phasescope.papers.scorecard import duration, scorecard_html, scorecard_markdown
from phasescope.papers.style import save_figure
from phasescope.recording.output import Output, check_writable, save

SCORECARD = "report.html"
_MARKER = "results.json"
_DATA = "data.npz"


def reproduce(
    experiments: Sequence[Experiment],
    context: Context,
    *,
    again: bool = False,
    saved: bool = False,
    markdown: Path | None = None,
    on_result: Callable[[ExperimentResult], object] = lambda result: None,
) -> list[ExperimentResult]:
    """Test the claims of these experiments, and write the scorecard of all that the folder holds.

    Of several experiments, one that cannot be measured stops no other. The options are those of
    `phasescope reproduce`.
    """
    out, data, results = context.out, context.data, []
    experiments = [each for each in experiments if context.scale in each.sizes]
    if not experiments:
        having = ", ".join(each.name for each in find_experiments() if context.scale in each.sizes)
        raise InputError(f"--scale {context.scale} is only for {having}; choose another scale")
    if data is not None and not data.exists():
        raise InputError(f"--data {data} does not exist; give the folder that holds the data sets")
    _check_folder(out, must_exist=saved)
    if markdown is not None:
        check_writable(markdown.parent)
    if context.scale == "paper" and not saved:
        _say_cost(experiments, context)
    with Output(out) as output:
        output.check(SCORECARD)
        for experiment in experiments:
            try:
                if saved:
                    result = saved_result(experiment, out) or _unmeasured(experiment, context)
                else:
                    result = run_experiment(experiment, context, again=again)
            except PhasescopeError as error:
                if len(experiments) == 1:
                    raise
                result = _unmeasured(experiment, context, error)
            results.append(result)
            on_result(result)
        everything = _gather(out, results)
        output.write(SCORECARD, scorecard_html(everything))
    if markdown is not None:
        save(markdown, scorecard_markdown(everything), [data if data and data.is_file() else None])
    return results


def run_experiment(
    experiment: Experiment, context: Context, *, again: bool = False
) -> ExperimentResult:
    """Measure, unless that was done before, and write the figures and the verdicts.

    With `again` the measurement is repeated, though it still reuses finished runs and parts.
    """
    seconds, size = experiment.sizes[context.scale]
    context.say(f"{experiment.name}: {size} (about {duration(seconds)} unless saved)")
    write_atomically(context.out / _MARKER, json.dumps({"format": 1}))
    folder = context.out / context.scale / experiment.name
    saved = None if again else _saved(experiment, context.scale, folder)
    if saved is None:
        began = time.monotonic()
        data = experiment.measure(context)
        save_data(folder / _DATA, {"size": size, "seconds": time.monotonic() - began, "of": data})
        saved = load_data(folder / _DATA)
    result = _conclude(experiment, context.scale, folder, saved, redraw=True)
    write_atomically(folder / "verdicts.json", json.dumps(result.to_json(), indent=2))
    return result


def saved_result(experiment: Experiment, out: Path) -> ExperimentResult | None:
    """The result at the largest scale at which `out` holds a measurement."""
    for scale in reversed(SCALES):
        folder = out / scale / experiment.name
        if (saved := _saved(experiment, scale, folder)) is not None:
            return _conclude(experiment, scale, folder, saved, redraw=False)
    return None


def _check_folder(out: Path, *, must_exist: bool) -> None:
    """Refuse a folder that holds anything but results, without touching it.

    `analyze` also writes under `results/` by default, into subfolders that can stay where they are.
    """
    if (out / _MARKER).exists():
        return
    if must_exist:
        raise InputError(f"{out} holds no results; give the --out of an earlier run")
    if out.is_file() or not all((each / "analysis.json").is_file() for each in out.glob("[!.]*")):
        raise InputError(f"{out} holds other work; give an empty or new folder as --out")


def _say_cost(experiments: Sequence[Experiment], context: Context) -> None:
    sizes = {experiment.name: experiment.sizes[context.scale] for experiment in experiments}
    for name, (seconds, description) in sizes.items():
        context.say(f"{name}: {duration(seconds)}, for {description}")
    total = duration(sum(size.seconds for size in sizes.values()))
    context.say(
        f"At the papers' sizes this takes about {total} of one core. "
        "Ctrl-C stops it, and the same command goes on from there."
    )


def _unmeasured(
    experiment: Experiment, context: Context, error: Exception | None = None
) -> ExperimentResult:
    reason = f"Not measured: {error}" if error else "Not measured."
    judgements = tuple(Judgement(claim, Ruling.NOT_RUN, reason) for claim in experiment.claims)
    failure = str(error) if error and not isinstance(error, MissingData) else None
    return ExperimentResult(experiment, context.scale, judgements, failure=failure)


def _gather(out: Path, fresh: Sequence[ExperimentResult]) -> list[ExperimentResult]:
    """All that `out` holds, each at its largest scale, and what `fresh` could not measure."""
    by_name = {result.experiment.name: result for result in fresh}
    found = (saved_result(each, out) or by_name.get(each.name) for each in find_experiments())
    return list(filter(None, found))


def _saved(experiment: Experiment, scale: Scale, folder: Path) -> Data | None:
    if not (folder / _DATA).exists():
        return None
    saved = load_data(folder / _DATA)
    return saved if saved["size"] == experiment.sizes[scale].description else None


def _conclude(
    experiment: Experiment, scale: Scale, folder: Path, saved: Data, *, redraw: bool
) -> ExperimentResult:
    for name, draw in experiment.figures.items():
        if redraw or not (folder / f"{name}.png").exists():
            save_figure(folder / name, partial(draw, saved["of"]))
    judgements = (claim.decide(saved["of"], scale) for claim in experiment.claims)
    return ExperimentResult(experiment, scale, tuple(judgements), folder, saved["seconds"])
