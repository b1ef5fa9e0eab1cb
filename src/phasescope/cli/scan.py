"""`phasescope scan`."""

from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from phasescope.cli.analyze import analyze, analyze_scans
from phasescope.cli.output import note, print_findings, print_json, progress_bar
from phasescope.cli.recipes import Recipes, members_of, patterns_of, sources_of
from phasescope.cli.results import REPORT, SUMMARY, note_examples, print_link
from phasescope.core.criterion import Direction, Precision, Similarity
from phasescope.recording.output import check_writable

Sources = Annotated[tuple[str, ...], tyro.conf.Positional, tyro.conf.arg(metavar="CHECKPOINTS...")]
Probes = Annotated[list[Path], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="FILE")]
Columns = Annotated[tuple[str, ...], tyro.conf.arg(metavar="ROLE=NAME ...")]
Function = Annotated[str | None, tyro.conf.arg(metavar="MODULE:FUNCTION")]


@dataclass(frozen=True)
class _Choices:
    """How models are loaded, and what they are judged by.

    Attributes:
        load: For Lightning's and plain torch's files, a function that builds the model.
        embed: A function of (model, batch), where model(batch) does not give the embeddings.
        transform: A function that makes a tensor of one PIL image.
        prefix: Where in each file the weights lie, such as `ema`, if it holds several models.
        prompt: A text to put before each text of the probe.
        query_prompt: A text to put before each query, in place of the model's own.
        document_prompt: A text to put before each document, in place of the model's own.
        device: By default a GPU if there is one.
        batch_size: Examples embedded at a time.
        select: The metric to judge by, such as ndcg@10 or risk. A scan also takes a logged curve.
        select_direction: Which way is better for that curve, where its name does not tell.
        similarity: How embeddings are compared. By default as the model declares, or by cosine.
        pooling: How tokens become one embedding. By default as the model declares, or their mean.
        truncate_dim: Judge only so many leading dimensions.
        precision: Judge the embeddings as they are after this quantization.
        columns: The probe's columns by role, such as query=title, where their names are odd.
        train: The training data, in any form that a probe may have. Probe rows that it holds are
            left out. A scan also shows the gap to it, and lists its rows that look wrong.
    """

    load: Function = None
    embed: Function = None
    transform: Function = None
    prefix: str | None = None
    prompt: str | None = None
    query_prompt: str | None = None
    document_prompt: str | None = None
    device: str | None = None
    batch_size: int = 64
    select: str | None = None
    select_direction: Direction | None = None
    similarity: Similarity | None = None
    pooling: Literal["mean", "cls", "last"] | None = None
    truncate_dim: int | None = None
    precision: Precision | None = None
    columns: Columns = ()
    train: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None

    def arguments(self) -> dict[str, Any]:
        """The same, as the functions in Python take them."""
        from phasescope.readers.probes import columns_of

        named = asdict(self)
        roles = {"": "prompt", "queries": "query_prompt", "documents": "document_prompt"}
        given = {role: named.pop(flag) for role, flag in roles.items()}
        prompts = {role: text for role, text in given.items() if text is not None}
        return named | {"prompts": prompts, "columns": columns_of(self.columns)}


Choices = Annotated[_Choices, tyro.conf.arg(name="")]  # Their flags get no prefix.
USUAL = _Choices()


def scan(
    checkpoints: Sources,
    probe: Probes,
    out: Path | None = None,
    base: str | None = None,
    skip_broken: bool = False,
    overwrite: bool = False,
    json: bool = False,
    no_examples: bool = False,
    train_rows: int | None = None,
    as_runs: bool = False,
    recipe: Recipes = (),
    choices: Choices = USUAL,
) -> None:
    """Embed a probe with each checkpoint, and say how the run went and which one to keep.

    Args:
        checkpoints: A folder of checkpoints, or several such folders to compare. Or checkpoints,
            model folders or hub names; those that are not of one run are ranked.
        probe: Held-out examples: a table with `text` and optionally `label`, or with `query` and
            `document`; or a folder of images. Repeat the flag for more. The first is the basis.
        out: The folder for the embeddings and the report. By default, one under results/.
        base: The model that training started from. It is scanned as the first step.
        skip_broken: Give a verdict on the other checkpoints if some cannot be loaded.
        overwrite: Embed everything again, in place of the embeddings that --out holds.
        json: Print one JSON document instead of words.
        no_examples: Leave the texts, ids and images of all examples out of all that is written.
        train_rows: How many rows of --train to check for wrong ones. By default 10,000 on a CPU,
            and otherwise 50,000. With 0, only leaks are sought.
        as_runs: Take trainers' folders as runs, though each holds a finished model too.
        recipe: The folders of one recipe with different seeds, as in fast='out/fast-*'. Repeat the
            flag to compare recipes. With no CHECKPOINTS, the patterns give the folders.
    """
    from phasescope.checkpoints.series import find_runs
    from phasescope.readers.training import read_with_training

    options, patterns = choices.arguments(), patterns_of(recipe)
    sources = checkpoints or sources_of(patterns)
    runs = find_runs(sources, base, as_runs=as_runs or bool(patterns))
    paths = [Path(source).expanduser() for source in sources]
    members = members_of(patterns, paths, [run.name or paths[0].name for run in runs])
    check_writable(out or Path("results"))
    train, columns = options.pop("train"), options.pop("columns")
    probes, survey = read_with_training(probe, train, columns, train_rows)

    from phasescope.checkpoints.embedder import Embedder  # Loads torch.
    from phasescope.checkpoints.scan import scanning
    from phasescope.report.json import ranking_json
    from phasescope.report.ranking import render_rankings
    from phasescope.report.summary import rankings_summary
    from phasescope.report.text import ranking_verdict

    embedder = Embedder.of(**options)
    with ExitStack() as stack:
        with progress_bar("Embedding") as advance:
            work = scanning(
                runs,
                probes,
                embedder,
                out,
                overwrite,
                skip_broken,
                advance,
                not no_examples,
                survey,
            )
            done = stack.enter_context(work)
        for sentence in (*done.notes, *done.cautions):
            note(sentence)
        if runs[1:]:
            analyze_scans(done.folders, done.output, members, json=json)
            return
        if not done.rankings:
            analyze((done.output.path,), out=done.output.path, json=json)
            return
        done.output.check(REPORT, SUMMARY)
        report = done.output.write(REPORT, render_rankings(done.rankings))
        done.output.write(SUMMARY, rankings_summary(done.rankings))
        note_examples(ranking.scorer.probe for ranking in done.rankings.values())
        if json:
            documents = {name: ranking_json(ranking) for name, ranking in done.rankings.items()}
            files = {"out": done.output.path, "report": report}
            print_json({**next(iter(documents.values())), "probes": documents, **files})
            return
        for name, ranking in done.rankings.items():
            headline, summary, places = ranking_verdict(ranking)
            where = f"On {name}, " if len(done.rankings) > 1 else ""
            print_findings(where + headline, summary, places)
        print_link(report)
