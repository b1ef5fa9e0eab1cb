"""`phasescope analyze`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import tyro
from rich.text import Text

from phasescope.cli.output import print_json, progress_bar, stderr, stdout
from phasescope.cli.recipes import Recipes, compared, members_of, patterns_of, sources_of
from phasescope.cli.results import (
    REPORT,
    open_results,
    print_results,
    request_of,
    results_json,
    save_results,
)
from phasescope.core.criterion import Criterion, Direction, Precision, Similarity
from phasescope.core.errors import InputError
from phasescope.recording import Output

if TYPE_CHECKING:
    from phasescope.analysis.comparison import RunComparison
    from phasescope.core.history import History
    from phasescope.result import Result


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
    layer: str | None = None,
    select: str | None = None,
    select_direction: Direction | None = None,
    similarity: Similarity | None = None,
    truncate_dim: int | None = None,
    precision: Precision | None = None,
    no_examples: bool = False,
    recipe: Recipes = (),
) -> None:
    """Say how a run went, what happened in it and which weights to keep, and write a report.

    Args:
        sources: A run folder; a T×N×d .npy or .npz; a folder with one file a step; a long table
            with step and id columns; a projector log; or a log of curves. Several are compared.
        labels: A file with the class of each row.
        latents: A file with true quantities for each row.
        column: In a log of curves, the one to search. By default, all.
        run: Where a source holds several runs, tags or series of files, the ones to read.
        out: The folder for the report and the curves. By default, a new one under results/.
        overwrite: Write there even if the folder holds other work.
        topology: Add persistent homology (needs the 'topology' extra).
        gif: Save the cloud's animation too.
        json: Print one JSON document instead of words.
        layer: Where a run has several layers or probes, the only one to analyse.
        select: The metric to judge by: mrr, map, ndcg@K, recall@K or precision@K, each also with
            reverse_ before it; spearman; neighbour_accuracy or risk; or the name of a curve.
        select_direction: Which way is better for that curve, where its name does not tell.
        similarity: How embeddings are compared. By default as the run says, or else by cosine.
        truncate_dim: Judge only this many leading dimensions, as of a Matryoshka model.
        precision: Judge the embeddings as they would be at this precision.
        no_examples: Leave the probe's texts, ids and images out of all that is written.
        recipe: The runs of one recipe with different seeds, as in fast='runs/fast-*'. Repeat the
            flag to compare recipes. With no SOURCE, the patterns give the sources.
    """
    patterns = patterns_of(recipe)
    sources = sources or sources_of(patterns)
    if not sources:
        raise InputError("there is no SOURCE to analyze; see `phasescope analyze --help`")
    criterion = Criterion.by(
        "user",
        metric=select,
        better=select_direction,
        similarity=similarity,
        truncate_dim=truncate_dim,
        precision=precision,
    )
    with open_results(out, sources, run, overwrite=overwrite) as output:
        output.reads(labels, latents)
        choices = {"labels": labels, "latents": latents, "column": column, "layer": layer}
        origins, runs = _read(sources, run, choices, json)
        members = members_of(patterns, origins, [layers[0].name for layers in runs])
        if gif and not any(len(layers[0].steps) for layers in runs):
            raise InputError(
                "--gif animates embeddings, and a log of curves has none; leave it out"
            )
        output.check(REPORT)
        results = [_analyze(layers, criterion, topology, not no_examples) for layers in runs]
        recipes = compared(members, results)
        save_results(results, output, request_of(sources, run), gif=gif, recipes=recipes)
    _show(results, output.path / REPORT, recipes, json)


def analyze_scans(
    folders: Sequence[Path], output: Output, members: Mapping[str, Sequence[int]], *, json: bool
) -> None:
    """Compare the run folders that `scan` has made in `output`."""
    _, runs = _read(tuple(folders), (), {}, json)
    results = [_analyze(layers, Criterion(), topology=False, examples=True) for layers in runs]
    recipes = compared(members, results)
    save_results(results, output, request_of(folders), gif=False, recipes=recipes)
    _show(results, output.path / REPORT, recipes, json)


def _show(
    results: Sequence["Result"], report: Path, recipes: "RunComparison | None", json: bool
) -> None:
    if json:
        by_recipe = {"recipes": [one.to_json() for one in recipes.recipes]} if recipes else {}
        print_json(results_json(results, report) | by_recipe)
    else:
        print_results(results, report, recipes)


def _read(
    sources: tuple[Path, ...], runs: tuple[str, ...], choices: dict[str, Any], json: bool
) -> tuple[list[Path], list[list["History"]]]:
    """The source and the layers of each run. All are read, and described, before any analysis."""
    from phasescope.readers import open_source
    from phasescope.recording import is_run_folder
    from phasescope.report.page import relative_names
    from phasescope.result import by_run

    console, found = stderr if json else stdout, []
    for source in sources:
        picked = () if len(sources) > 1 and is_run_folder(source) else runs
        for layers in by_run(open_source(source, run=picked or None, **choices).values()).values():
            console.print(Text.assemble("Read ", (str(source), "bold")), soft_wrap=True)
            for sentence in dict.fromkeys(note for layer in layers for note in layer.notes):
                console.print(Text(f"  {sentence}"), soft_wrap=True)
            found.append((source, layers))
    names = [layers[0].name for _, layers in found]
    places = relative_names([str(source) for source, _ in found])  # A page is handed on.
    return [source for source, _ in found], [
        layers if names.count(name) == 1 else _renamed(layers, place, len(runs) > 1)
        for name, place, (_, layers) in zip(names, places, found, strict=True)
    ]


def _renamed(layers: list["History"], source: str, one_of_several: bool) -> list["History"]:
    name = f"{source} ({layers[0].name})" if one_of_several else source
    return [replace(layer, name=name) for layer in layers]


def _analyze(
    layers: list["History"], criterion: Criterion, topology: bool, examples: bool
) -> "Result":
    from phasescope.api import analyze_layers

    with progress_bar(f"Measuring {layers[0].name}") as advance:
        return analyze_layers(
            layers,
            criterion,
            topology=topology,
            examples=examples,
            progress=lambda done, total: advance(done, total, ""),
        )
