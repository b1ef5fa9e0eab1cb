"""`scan`: from checkpoints and a probe to a verdict."""

import hashlib
import logging
import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from phasescope.analysis.comparison import rank
from phasescope.analysis.scoring import can_score, check_criterion
from phasescope.checkpoints.embedder import Embedder
from phasescope.checkpoints.folder import ScanFolder
from phasescope.checkpoints.functions import Function
from phasescope.checkpoints.series import Checkpoint, Series, find_runs
from phasescope.checkpoints.training_rows import TrainingScan
from phasescope.core.criterion import Criterion, Direction, Precision, Similarity
from phasescope.core.errors import InputError
from phasescope.integrations.conventions import Pooling
from phasescope.readers.probes import ColumnNames, ProbeSource
from phasescope.readers.training import Survey, read_with_training
from phasescope.recording import Examples, Output, Run, is_run_folder
from phasescope.recording.examples import without_leaks
from phasescope.recording.folder import RunFolder
from phasescope.result import Comparison, RankedModels, Result, analyze, compare

Progress = Callable[[int, int, str], object]

_LOG = logging.getLogger(__name__)
_MODELS = "models"  # Unrelated models differ in width, so each gets a run folder in here.
_SCANS = "scans"  # So does each of several runs, in here.


def scan(
    checkpoints: str | Path | Sequence[str | Path],
    probe: ProbeSource,
    load: Function | str | None = None,
    out: str | Path | None = None,
    *,
    base: str | Path | None = None,
    embed: Function | str | None = None,
    transform: Function | str | None = None,
    prefix: str | None = None,
    prompts: Mapping[str, str] | None = None,
    device: str | None = None,
    batch_size: int = 64,
    skip_broken: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
    select: str | None = None,
    select_direction: Direction | None = None,
    similarity: Similarity | None = None,
    pooling: Pooling | None = None,
    truncate_dim: int | None = None,
    precision: Precision | None = None,
    columns: ColumnNames | None = None,
    examples: bool = True,
    train: Any = None,
    train_rows: int | None = None,
    as_runs: bool = False,
) -> Result | RankedModels | Comparison:
    """Embed a probe with each checkpoint, and say how the run went and which one to keep.

    The checkpoints of one run give a `Result`, as `analyze` does. Unrelated models give
    `RankedModels`, and several runs a `Comparison`. A second call embeds only what is new. See
    docs/guide/scan.md.

    Args:
        checkpoints: A folder of checkpoints, or a list of such folders, of checkpoints, or of
            models' folders and hub names.
        probe: An evaluation set as a file, a folder, a dataset or an evaluator; or a folder of
            images. Of a list of them, or a mapping by name, the first is the basis.
        load: For Lightning's and plain torch's files, `load()` builds the model. A function that
            needs an argument gets each checkpoint's path, and loads the weights itself.
        out: The folder for the embeddings. By default, one under results/.
        base: The model that training started from. It is scanned as the first step.
        embed: `embed(model, batch)`, where `model(batch)` does not give the embeddings.
        transform: Makes a tensor of one PIL image.
        prefix: Where in each file the weights lie, such as "ema", if it holds several models.
        prompts: Texts to put before the "queries", the "documents", or other texts ("").
        device: By default a GPU if there is one.
        batch_size: Examples embedded at a time.
        skip_broken: Give a verdict on the other checkpoints if some cannot be loaded.
        overwrite: Embed everything again, in place of what `out` holds.
        progress: Called with the number of checkpoints done, their total, and the next one's name.
        select, select_direction, similarity, truncate_dim, precision: What to judge by, as for
            `analyze`. A change of these embeds nothing again.
        pooling: "mean", "cls" or "last", in place of what the model declares.
        columns: The probe's columns by role, such as {"query": "title"}, where their names are odd.
        examples: False leaves the texts, ids and images of all examples out of every file.
        train: The training data, in any form that a probe may have. Probe rows that it holds are
            left out of the verdict, and its own rows are checked; see docs/guide/training-data.md.
        train_rows: How many of them to check. By default 10,000 on a CPU, and otherwise 50,000.
        as_runs: Take trainers' folders as runs, though each holds a finished model too.
    """
    sources = [checkpoints] if isinstance(checkpoints, str | Path) else list(checkpoints)
    runs = find_runs(sources, base, as_runs=as_runs)
    probes, survey = read_with_training(probe, train, columns, train_rows)
    vectors = {"similarity": similarity, "truncate_dim": truncate_dim, "precision": precision}
    users = Criterion.by("user", metric=select, better=select_direction, pooling=pooling, **vectors)
    embedder = Embedder(load, embed, transform, prefix, prompts, users, device, batch_size)
    work = scanning(runs, probes, embedder, out, overwrite, skip_broken, progress, examples, survey)
    with work as done:
        for caution in done.cautions:
            _LOG.warning(caution)
        for note in done.notes:
            _LOG.info(note)
        if done.rankings:
            return next(iter(done.rankings.values()))
        results = list(map(analyze, done.folders))
        return compare(results) if results[1:] else results[0]


class Scanned(NamedTuple):
    """Where the embeddings lie, what the user should know, and unrelated models' rankings."""

    output: Output
    notes: list[str]
    cautions: list[str]
    rankings: dict[str, RankedModels]
    folders: list[Path]


@contextmanager
def scanning(
    runs: Sequence[Series],
    probes: Mapping[str, Examples],
    embedder: Embedder,
    out: str | Path | None,
    overwrite: bool,
    skip_broken: bool,
    progress: Progress | None,
    with_examples: bool,
    survey: Survey | None = None,
) -> Iterator[Scanned]:
    """Embed all that is new and can be loaded, and hold the folder for the block."""
    _check_probes(probes, embedder.users)
    if not with_examples:
        probes = {name: one.without_examples() for name, one in probes.items()}
    held_out = without_leaks(probes, survey.facts if survey else None)
    if (first := runs[0]).unit is None:
        check_rankable(dict([next(iter(held_out.items()))]), embedder.users)
    inputs = [*(c.source for s in runs for c in s.checkpoints), *(p.path for p in probes.values())]
    inputs += [survey.path] if survey else []
    plan = partial(_folders, runs, probes, embedder, overwrite)
    if out is None:  # The first folder under results/ that is free, or holds this scan.
        name = "runs" if runs[1:] else first.home.name if first.unit else _MODELS
        stem = Path("results", f"scan-{name}")
        output = Output.first_free(stem, lambda one: not _obstacle(one, plan(one)), inputs=inputs)
    else:
        output = Output(out, inputs=inputs)
    with output:
        if obstacle := _obstacle(output, folders := plan(output)):
            raise InputError(obstacle)
        training = [
            TrainingScan(f, survey, with_examples) for f in folders if survey and first.unit
        ]
        total = sum(len(folder.pending) for folder in folders) + sum(one.work for one in training)
        counter = count()
        report, broken = progress or (lambda *_: None), dict[Checkpoint, str]()
        for folder in folders:
            broken |= folder.update(lambda name: report(next(counter), total, name))
        faults = [*(fault for series in runs for fault in series.faults), *broken.values()]
        whole = min(len(set(series.checkpoints) - broken.keys()) for series in runs)
        if faults and not (skip_broken and whole >= 2):
            more = f" Nor can {len(faults) - 1:,} more." if faults[1:] else ""
            kept = f" The other embeddings are kept in {output.path}." if whole else ""
            way_out = " To go on without it, add --skip-broken." if whole >= 2 else ""
            raise InputError(f"{faults[0]}.{more}{kept}{way_out}".removesuffix("."))
        for rows in training:
            rows.update(lambda name: report(next(counter), total, name))
        report(total, total, "")
        left_out = [caution for examples in probes.values() for caution in examples.cautions]
        yield Scanned(
            output,
            [
                *(note for one in runs for note in _found(one, folders, output)),
                *notes_on(probes, survey),
            ],
            [*left_out, *(f"Skipped: {fault}." for fault in faults), *embedder.notes],
            {} if first.unit else _rankings(folders, broken, held_out, embedder.users),
            [Path(folder.out) for folder in folders],
        )


def _check_probes(probes: Mapping[str, Examples], users: Criterion) -> None:
    """Refuse, before anything is embedded, what could not be judged afterwards."""
    for examples in probes.values():
        parts = examples.parts.values()
        if not parts or not all(
            isinstance(p, list) and isinstance(p[0], str | Path) for p in parts
        ):
            raise InputError(f"{examples.source} holds no texts and no paths of images to embed")
    check_criterion(users, next(iter(probes.values())).probe)


def check_rankable(probes: Mapping[str, Examples], users: Criterion) -> None:
    """Refuse probes on which models cannot be compared, and a metric that the first lacks."""
    _check_probes(probes, users)
    for one in probes.values():
        if not (one.probe.labels or one.probe.retrieval or one.probe.pairs):
            raise InputError(
                f"{one.source} has no labels, so models cannot be ranked on it; give a probe with "
                "labels, with queries and documents, or with scored pairs"
            )
        if one.probe.trained_on and one.probe.leaked is not None:
            raise InputError(
                f"all or nearly all of {one.source} is in the training data, so it cannot tell "
                "which model is better; give a probe that is held out"
            )
    if users.metric and not can_score(next(iter(probes.values())).probe, users.metric):
        raise InputError(
            f"models are ranked by a metric of the probe, such as ndcg@10, and {users.metric} is "
            "none; leave --select out"
        )


def notes_on(probes: Mapping[str, Examples], survey: Survey | None) -> list[str]:
    """How each probe was understood, and the training data."""
    notes = [f"The probe {examples.source}: {examples.note}" for examples in probes.values()]
    return [*notes, survey.note] if survey else notes


def _folders(
    runs: Sequence[Series],
    probes: Mapping[str, Examples],
    embedder: Embedder,
    afresh: bool,
    output: Output,
) -> list[ScanFolder]:
    """One run fills the folder. Several runs, or unrelated models, get a subfolder each."""

    def of_run(run: Series, out: Output | Path) -> ScanFolder:
        return ScanFolder(run, probes, embedder.serving(run.trained, run.base), out, afresh)

    if runs[1:]:
        return [of_run(run, output.path / _SCANS / run.name) for run in runs]
    if (series := runs[0]).unit:
        return [of_run(series, output)]
    folders, whole = [], embedder.serving(series.trained, series.base)
    for model in series.checkpoints:
        spelling = re.sub(r"[^\w.-]+", "-", Path(model.location).name)
        tag = hashlib.sha256(ascii(model.location).encode()).hexdigest()[:6]
        out = output.path / _MODELS / f"{spelling}-{tag}"
        # One model and its base are still one series. Of several, each has its own pipeline.
        own = embedder.serving([model.source], series.base) if series.trained[1:] else whole
        folders.append(ScanFolder(Series((model,), None), probes, own, out, afresh))
    return folders


def _obstacle(output: Output, folders: list[ScanFolder]) -> str | None:
    """Only a run is ever overwritten, and never one that holds an input."""
    out, held, first = output.path, output.names(), folders[0]
    below = _SCANS if first.series.name else _MODELS
    if held and not (is_run_folder(out) if first.out is output else below in held):
        return f"{out} holds other work; choose a new or empty folder as --out"
    for folder in folders:
        try:
            output.spare(*RunFolder(Path(folder.out).absolute()).own_files())
        except InputError as error:
            return str(error)
        if what := folder.obstacle():
            return f"{out} holds {what}; choose another --out, or add --overwrite"
    return None


def _found(series: Series, folders: list[ScanFolder], output: Output) -> list[str]:
    """How one run, or the list of models, was understood."""
    checkpoints, unit = series.checkpoints, series.unit
    new = sum(len(one.pending) for one in folders if one.series.name == series.name)
    span = f"checkpoints, from {unit} {checkpoints[0].step:,} to {checkpoints[-1].step:,}"
    found = f"Found {len(checkpoints):,} {span if unit else 'models'}."
    if old := len(checkpoints) - new:
        found += f" {output.path} holds the embeddings of {old:,} already."
    return [f"{series.name}: {note}" if series.name else note for note in (found, *series.notes)]


def _rankings(
    folders: list[ScanFolder],
    broken: Container[Checkpoint],
    probes: Mapping[str, Examples],
    users: Criterion,
) -> dict[str, RankedModels]:
    """The models' ranking on each probe that can measure quality, in order."""
    places = {folder.series.checkpoints[0]: Path(folder.out) for folder in folders}
    runs = {model.name: Run(places[model]) for model in places if model not in broken}
    layers, rankings = next(iter(runs.values())).layers, dict[str, RankedModels]()
    for layer, (name, examples) in zip(layers, probes.items(), strict=True):
        snapshots = {model: run.at(0, layer) for model, run in runs.items()}
        criteria = {model: users.over(run.criteria[layer]) for model, run in runs.items()}
        if ranking := rank(snapshots, examples.probe, criteria):
            rankings[name] = RankedModels(**vars(ranking))
        elif not rankings:
            raise InputError(f"{examples.source} is too small to rank models on; add examples")
    return rankings
