"""`phasescope risk`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import tyro

from phasescope.cli.output import note, print_json, progress_bar
from phasescope.errors import InputError

if TYPE_CHECKING:
    from phasescope.cli.risk_source import Snapshot
    from phasescope.probe import Labels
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
    from phasescope.cli.risk_source import in_order_of, independent, read_rows
    from phasescope.cli.risk_verdict import print_risk
    from phasescope.risk import compare

    comparing = against is not None or against_step is not None
    _check_flags(labels, documents, against, against_documents, comparing)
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
    snapshots = [read_rows(source, step, labels, documents)]
    if comparing:
        rival_documents = against_documents or documents
        second = read_rows(against or source, against_step, None, rival_documents)
        snapshots.append(in_order_of(snapshots[0], second))
    first, *others = snapshots = independent(snapshots)
    classes = [
        first.probe.labels if labels else one.probe.labels or first.probe.labels
        for one in snapshots
    ]
    found, *rest = (_assess(*each, settings) for each in zip(snapshots, classes, strict=True))
    rival = (others[0].name, rest[0], compare(found, rest[0])) if comparing else None
    bound = bound_of_run(source, delta, rademacher)

    for snapshot in snapshots:
        note(" ".join([f"Read {snapshot.name}.", *snapshot.notes]))
    # Rows that all have length 1 are certified as normalized ones, which sets a norm bound.
    normalized = not no_normalize or found.terms.norm_bound != norm_bound
    held_out = not any(one.probe.trained_on for one in snapshots)
    if not json:
        print_risk(first.name, found, rival, bound, normalized=normalized, held_out=held_out)
        return
    document = {**found.to_json(), "normalized": normalized, "step": first.step}
    document["on_training_data"] = not held_out
    if rival:
        _, other, comparison = rival
        document["against"] = {**other.to_json(), "step": others[0].step}
        document["difference"] = {
            "estimate": comparison.difference,
            "interval": comparison.interval._asdict(),
            "better": {"first": "source", "second": "against", None: None}[comparison.better],
        }
    print_json(document | ({"excess_risk": bound.to_json()} if bound else {}))


def _check_flags(
    labels: Path | None,
    documents: Path | None,
    against: Path | None,
    against_documents: Path | None,
    comparing: bool,
) -> None:
    if labels and documents:
        raise InputError("--labels and --documents both say what the positives are; give one")
    if against_documents and not (comparing and documents):
        raise InputError("--against-documents needs --documents and --against")
    if against and documents and not against_documents:
        raise InputError("to compare on pairs, add --against-documents for the other encoder")


def _assess(
    snapshot: "Snapshot", labels: "Labels | None", settings: dict[str, Any]
) -> "Assessment":
    from phasescope.risk import assess

    if snapshot.probe.trained_on and settings["design"]:
        raise InputError(
            f"the probe of {snapshot.name} is training data, which cannot be certified; "
            "run `phasescope embed` on held-out data, and give its output"
        )
    if snapshot.documents is not None:
        positives: dict[str, Any] = {"documents": snapshot.documents}
    elif labels:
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
