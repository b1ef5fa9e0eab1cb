"""`analyze`: from anything that holds a training run to a result that can be shown and saved."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from phasescope.analysis import comparison
from phasescope.analysis.analysis import Analysis, Remarks
from phasescope.analysis.causes import Cause, cause_of
from phasescope.analysis.comparison import Ranking, RunComparison
from phasescope.analysis.custom import Metrics, custom_metric
from phasescope.analysis.measurements import Measurements, Progress, measure
from phasescope.analysis.metrics import METRICS, TOPOLOGY
from phasescope.analysis.scoring import RowChange, can_score
from phasescope.core.criterion import Criterion, Precision, Similarity
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.core.wording import listing, printable
from phasescope.readers import open_source
from phasescope.recording.output import save
from phasescope.report import text
from phasescope.report.document import notebook_html, render_report
from phasescope.report.json import run_json
from phasescope.report.ranking import render_rankings
from phasescope.report.summary import rankings_summary, runs_summary
from phasescope.report.table import all_curves, curve_csv, curve_table
from phasescope.report.text.remedies import recipes_verdict

if TYPE_CHECKING:
    import pandas as pd


class Result(Analysis):
    """How a run went, what happened in it and which weights to keep; see `Analysis` for the facts.

    It adds no field to those, only the words and the ways to show and save them.
    """

    @classmethod
    def of(cls, layers: Sequence[Measurements]) -> Self:
        return super().of(layers).with_remarks(lambda run: Remarks())

    def with_remarks(self, remark: Callable[[Analysis], Remarks]) -> Self:
        """This result with its events in words, and with what the run's own program says of it."""
        remarks, measured = remark(self), self.all_measurements
        layers = cast(Mapping[str, Self], self.layers)  # `of` makes them of the same class.
        return replace(
            self,
            events=[text.told(event, measured, remarks.phase_names) for event in self.events],
            layers={name: layer.with_remarks(remark) for name, layer in layers.items()},
            remarks=remarks,
        )

    @property
    def cause(self) -> Cause | None:
        """Why the run was poor. None for a sound run, and where the evidence does not show it."""
        return cause_of(self)

    @property
    def notes(self) -> list[str]:
        """How the source was understood, and what was cut down to size."""
        return text.notes(self.measurements)

    @property
    def skipped(self) -> dict[str, str]:
        """The metrics that were left out, each with the reason."""
        return text.skipped(self.measurements)

    def to_json(self) -> dict[str, Any]:
        """Everything but the curves, as plain values."""
        return run_json(self)

    def to_table(self) -> "pd.DataFrame":
        """The curves, with a row for each step and a column for each curve."""
        return curve_table(all_curves(self), self.unit)

    def worse_table(
        self, first: float | None = None, second: float | None = None
    ) -> "pd.DataFrame":
        """Every query or example that got worse, the worst first, and what outranks its answer.

        The steps are by default the one to keep and the last.
        """
        import pandas as pd

        steps = self.history.steps
        if first is None:
            first = self.keep.step if self.keep else steps.min(initial=0)
        second = steps.max(initial=0) if second is None else second
        return pd.DataFrame(
            self.worse_between(first, second, None), columns=list(RowChange._fields)
        )

    def save_report(self, path: str | Path) -> Path:
        """Write the interactive report, one HTML file that works offline."""
        return save(path, render_report([self]), self.history.files)

    def save_summary(self, path: str | Path) -> Path:
        """Write the verdict as Markdown, for a pull request."""
        return save(path, runs_summary([self]), self.history.files)

    def save_figure(self, path: str | Path) -> Path:
        """Write the report's main chart as SVG, PDF or PNG, by the suffix of `path`."""
        from phasescope.report.figure import render_figure

        return save(path, render_figure(self, Path(path).suffix), self.history.files)

    def save_curves(self, path: str | Path) -> Path:
        """Write the curves as CSV."""
        return save(path, curve_csv(all_curves(self), self.unit), self.history.files)

    def save_gif(self, path: str | Path, size: int = 480) -> Path:
        """Write the cloud's animation as a GIF of `size`×`size` pixels."""
        from phasescope.report.animation import render_gif

        return save(path, render_gif(self, size), self.history.files)

    def __repr__(self) -> str:
        return printable(f"<Result of {self.history.name!r}. {text.verdict(self).headline}.>")

    def __str__(self) -> str:
        return str(text.verdict(self))

    def _repr_html_(self) -> str:
        return notebook_html(self)


class Comparison(RunComparison):
    """Runs compared; see `RunComparison` for the facts. It prints as its verdict."""

    def save_report(self, path: str | Path) -> Path:
        """Write one report for all the runs. It opens with the recipes, if there are any."""
        return save_comparison([*self.runs.values()], path, self)

    def save_summary(self, path: str | Path) -> Path:
        """Write the verdicts as Markdown, for a pull request."""
        runs = [*self.runs.values()]
        return save(path, runs_summary(runs, self), _files_of(runs))

    def __repr__(self) -> str:
        return str(recipes_verdict(self) if self.recipes else text.comparison_verdict(self))


class RankedModels(Ranking):
    """Unrelated models in order, best first. It prints as its verdict."""

    def save_report(self, path: str | Path) -> Path:
        """Write the ranking as one HTML file that works offline."""
        return save(path, render_rankings({"": self}))

    def save_summary(self, path: str | Path) -> Path:
        """Write the verdict as Markdown, for a pull request."""
        return save(path, rankings_summary({"": self}))

    def __repr__(self) -> str:
        return printable(f"<Ranking. {text.ranking_verdict(self).headline}.>")

    def __str__(self) -> str:
        return str(text.ranking_verdict(self))


def compare(results: Sequence[Analysis] | Mapping[str, Sequence[Analysis]]) -> Comparison:
    """Say which run is better, how alike they are, and where they disagree.

    A mapping from the names of recipes to their runs, with different seeds, compares the recipes.
    """
    found = comparison.compare(results)
    ranking = found.ranking and RankedModels(**vars(found.ranking))
    return Comparison(**vars(replace(found, ranking=ranking)))


def analyze(
    source: Any,
    labels: Any = None,
    latents: Any = None,
    metrics: Metrics | None = None,
    *,
    steps: Any = None,
    groups: Any = None,
    column: str | None = None,
    topology: bool = False,
    progress: Progress | None = None,
    run: str | None = None,
    layer: str | None = None,
    select: str | None = None,
    select_direction: str | None = None,
    similarity: Similarity | None = None,
    truncate_dim: int | None = None,
    precision: Precision | None = None,
    examples: bool = True,
) -> Result:
    """Say how a training run went, what happened in it and when, and which weights to keep.

    Args:
        source: A run folder, a file or folder of saved snapshots, a log of curves, a `Run`, a
            `History`, T×N×d embeddings (an array, a tensor, or a list of them), or a mapping from
            the names of layers to such embeddings.
        labels: The class of each row, or a file of them. They give a measure of quality.
        latents: True quantities of each row: an N×m array, a table, a mapping, or a file.
        metrics: Your own functions f(z) or f(z, probe), each giving one number a snapshot: one
            function, a list, or a mapping from names.
        steps: The time of each snapshot, for embeddings that are passed in memory.
        groups: For each row, the thing that it is a view of.
        column: In a log of curves, the only one to read.
        topology: Whether to add persistent homology, which needs the 'topology' extra.
        progress: Called with the number of snapshots measured and their total.
        run: Where the source holds several runs, the one to analyse.
        layer: Where the run has several layers or probes, the only one to analyse.
        select: The metric to judge by, such as "ndcg@10" or "risk", or the name of a curve.
        select_direction: "higher" or "lower", where that curve's name does not tell what is better.
        similarity: "cosine", "dot", "euclidean" or "hamming". By default the run's own, or cosine.
        truncate_dim: Judge only this many leading dimensions, as of a Matryoshka model.
        precision: Judge the embeddings as "float32", "int8" or "binary".
        examples: False leaves the probe's texts, ids and images out of all that is shown or saved.
    """
    histories = open_source(
        source, labels, latents, steps=steps, groups=groups, column=column, run=run, layer=layer
    )
    given = (Path(x).expanduser() for x in (source, labels, latents) if isinstance(x, str | Path))
    files = tuple(path.absolute() for path in given if path.is_file())
    runs = by_run(replace(one, files=(*one.files, *files)) for one in histories.values())
    if len(runs) > 1:
        raise InputError(
            f"the source holds the runs {listing([*map(repr, runs)])}; choose one with run="
        )
    (layers,) = runs.values()
    criterion = Criterion.by(
        "user",
        metric=select,
        better=select_direction,
        similarity=similarity,
        truncate_dim=truncate_dim,
        precision=precision,
    )
    return analyze_layers(
        layers, criterion, metrics, topology=topology, progress=progress, examples=examples
    )


def analyze_layers(
    layers: Sequence[History],
    criterion: Criterion | None = None,
    metrics: Metrics | None = None,
    *,
    topology: bool = False,
    progress: Progress | None = None,
    examples: bool = True,
) -> Result:
    """The result of one run, given the history of each layer.

    A further layer goes by the metric that the user chose only if its probe gives that one too.
    """
    if not examples:
        layers = [layer.without_examples() for layer in layers]
    custom, total = custom_metric(metrics), sum(len(layer.steps) for layer in layers)
    wanted = [*METRICS, *([TOPOLOGY] if topology else []), *([custom] if custom else [])]
    measured: list[Measurements] = []

    def advance(done: int, _: int) -> None:
        if progress:
            progress(done + sum(len(layer.steps) for layer in layers[: len(measured)]), total)

    for layer in layers:
        asked = criterion or Criterion()
        if measured and not can_score(layer.probe, asked.metric):
            asked = asked.without("metric", "better")
        measured.append(measure(layer, asked, wanted, progress=advance))
    result = Result.of(measured)
    for measurements in measured:
        _ = measurements.classes  # A large probe's are costly, so they are cached with the rest.
        measurements.save()
    if data := result.training_data:  # The verdict needs these, also once the folder is gone.
        _ = data.leak_effect, data.gap, data.suspects
    return result


def by_run(histories: Iterable[History]) -> dict[str, list[History]]:
    """Histories grouped by their run, whose layers share its name."""
    runs: dict[str, list[History]] = {}
    for history in histories:
        runs.setdefault(history.name, []).append(history)
    return runs


def save_comparison(
    results: Sequence[Analysis], path: str | Path, recipes: RunComparison | None = None
) -> Path:
    """Write one report that compares several runs, and opens with `recipes` of them if given."""
    if not results:
        raise InputError("there is nothing to compare; pass at least one result")
    return save(path, render_report(results, recipes), _files_of(results))


def _files_of(results: Sequence[Analysis]) -> list[Path]:
    return [file for one in results for file in one.history.files]
