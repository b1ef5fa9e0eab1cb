"""`phasescope risk`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import tyro

from phasescope.cli.output import note, print_findings, print_json, progress_bar


def risk(
    source: Annotated[Path, tyro.conf.arg(metavar="SOURCE")],
    /,
    labels: Path | None = None,
    k: int = 5,
    loss: Literal["zero-one", "logistic", "hinge"] = "zero-one",
    temperature: float = 1.0,
    design: Literal["iid", "stratified"] | None = None,
    no_normalize: bool = False,
    norm_bound: float | None = None,
    soft_clip: float | None = None,
    delta: float = 0.05,
    step: str | None = None,
    against: Path | None = None,
    against_step: str | None = None,
    documents: Path | None = None,
    against_documents: Path | None = None,
    rademacher: bool = False,
    seed: int = 0,
    json: bool = False,
    layer: str | None = None,
    against_layer: str | None = None,
) -> None:
    """Measure the contrastive risk of held-out embeddings, with an error bar.

    The risk is the mean loss of an anchor, a positive from its class and k negatives from other
    classes. Every such tuple counts; past 50,000 rows, tuples are sampled.

    Args:
        source: A file of N×d embeddings or of queries and documents, a run folder, or any
            series of snapshots.
        labels: A file with the class of each row, if the source has none.
        k: Negatives in a tuple.
        loss: zero-one counts the tuples in which a negative is as close as the positive.
        temperature: Divides every similarity.
        design: How the rows were sampled: independently, labels and all (iid), or with each
            class's count fixed beforehand (stratified). A certificate needs it.
        no_normalize: Use dot products of the embeddings as they are, not cosines.
        norm_bound: With --no-normalize, a limit on the embedding's length for any possible input.
        soft_clip: Keep the logistic or hinge loss below this, for a tighter certificate.
        delta: The chance that an interval may miss.
        step: Which snapshot of a run: a step, first or last (the default).
        against: Another encoder's embeddings of the same rows, to compare with.
        against_step: Which snapshot of --against, or of SOURCE itself, to compare with.
        documents: In place of labels: row i is the document that matches query i of SOURCE.
        against_documents: The documents as the other encoder embeds them.
        rademacher: For a sub-sampled run, estimate Theorem 5.2's Rademacher term by training
            three more times, on random signs.
        seed: Seeds the certificate's shuffles and any sampling. Fix it beforehand.
        json: Print one JSON document instead of words.
        layer: Which layer or probe of a run. By default the first.
        against_layer: Which layer of --against, or of SOURCE itself, to compare with.
    """
    from phasescope.api import evaluate

    with _progress("Averaging tuples") as progress:
        found = evaluate(
            source,
            labels,
            step=step,
            layer=layer,
            documents=documents,
            against=against,
            against_step=against_step,
            against_layer=against_layer,
            against_documents=against_documents,
            k=k,
            loss=loss,
            temperature=temperature,
            design=design,
            normalize=not no_normalize,
            norm_bound=norm_bound,
            soft_clip=soft_clip,
            delta=delta,
            seed=seed,
            rademacher=rademacher,
            progress=progress,
        )
    for paragraph in found.notes:
        note(paragraph)
    if json:
        print_json(found.to_json())
        return
    for verdict in found.verdicts():
        print_findings(*verdict)


@contextmanager
def _progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """A progress bar that appears only once there is progress to show."""
    with ExitStack() as stack:
        bar = cache(lambda: stack.enter_context(progress_bar(title)))
        yield lambda done, total: bar()(done, total, "")
