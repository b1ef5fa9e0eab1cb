"""`phasescope risk`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import tyro

from phasescope.cli.output import note, print_json, progress_bar
from phasescope.errors import InputError

if TYPE_CHECKING:
    from phasescope.cli.risk_source import Snapshot
    from phasescope.risk import Assessment

QUIET_UP_TO = 3000  # Rows that take too little time for a progress bar.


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
) -> None:
    """Measure the contrastive risk of held-out embeddings, with an error bar.

    The risk is the mean loss of an anchor, a positive from its class and k negatives from other
    classes. Every such tuple counts; past 50,000 rows, tuples are sampled.

    Args:
        source: A file of N×d embeddings, a run folder, or any series of snapshots.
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
    """
    from phasescope.cli.risk_bound import bound_of_run
    from phasescope.cli.risk_source import in_order_of, read_snapshot
    from phasescope.cli.risk_verdict import print_risk
    from phasescope.risk import compare

    comparing = against is not None or against_step is not None
    _check_flags(labels, documents, against_documents, comparing)
    settings = {
        "k": k,
        "loss": loss,
        "temperature": temperature,
        "design": design,
        "normalize": not no_normalize,
        "norm_bound": norm_bound,
        "soft_clip": soft_clip,
        "delta": delta,
        "seed": seed,
    }
    first, second = read_snapshot(source, step, labels), None
    if comparing:
        second = in_order_of(first, read_snapshot(against or source, against_step, labels))
    found = _assess(first, first, documents, settings)
    other = second and _assess(second, first, against_documents, settings)
    comparison = other and compare(found, other)
    bound = bound_of_run(source, delta, rademacher)

    for snapshot in filter(None, (first, second)):
        note(" ".join([f"Read {snapshot.name}.", *snapshot.notes]))
    if not json:
        rival = (second.name, other, comparison) if second and other and comparison else None
        print_risk(first.name, found, not no_normalize, rival, bound)
        return
    document = {**found.to_json(), "normalized": not no_normalize, "step": first.step}
    if second and other and comparison:
        document["against"] = {**other.to_json(), "step": second.step}
        document["difference"] = {
            "estimate": comparison.difference,
            "interval": comparison.interval._asdict(),
            "better": {"first": "source", "second": "against", None: None}[comparison.better],
        }
    print_json(document | ({"excess_risk": bound.to_json()} if bound else {}))


def _check_flags(
    labels: Path | None, documents: Path | None, against_documents: Path | None, comparing: bool
) -> None:
    if labels and documents:
        raise InputError("--labels and --documents both say what the positives are; give one")
    if against_documents and not (comparing and documents):
        raise InputError("--against-documents needs --documents and --against")
    if comparing and documents and not against_documents:
        raise InputError("to compare on pairs, add --against-documents for the other encoder")


def _assess(
    snapshot: "Snapshot", first: "Snapshot", documents: Path | None, settings: dict[str, Any]
) -> "Assessment":
    """A snapshot with no labels of its own takes those of the first."""
    from phasescope.cli.risk_source import in_order_of, read_snapshot
    from phasescope.risk import assess

    if documents is not None:
        positives: dict[str, Any] = {
            "documents": in_order_of(first, read_snapshot(documents, None)).values
        }
    elif labels := snapshot.probe.labels or first.probe.labels:
        positives = {"labels": labels}
    else:
        raise InputError(
            f"{snapshot.name} has no labels; add --labels FILE, or --documents FILE for pairs"
        )
    if len(snapshot.values) <= QUIET_UP_TO:
        return assess(snapshot.values, **positives, **settings)
    with progress_bar("Averaging tuples") as advance:
        settings = settings | {"progress": lambda done, total: advance(done, total, "")}
        return assess(snapshot.values, **positives, **settings)
