"""`evaluate`: read the rows, match them, and measure their risk."""

from dataclasses import replace
from typing import Any

from phasescope.analysis.scoring import scorer_for
from phasescope.core.errors import InputError
from phasescope.core.probe import Labels
from phasescope.evaluation.bounds import posterior_bound, run_of, theorem_bound, trained_posterior
from phasescope.evaluation.matching import in_order_of, independent, with_documents
from phasescope.evaluation.outcome import Evaluation, Measured
from phasescope.evaluation.rows import Rows, read_rows
from phasescope.risk import Assessment, Design, LossName, assess, compare
from phasescope.risk.estimate import Progress

QUIET_UP_TO = 3000  # Rows that take too little time for progress to be worth reporting.


def evaluate(
    source: Any,
    labels: Any = None,
    *,
    step: float | str | None = None,
    layer: str | None = None,
    documents: Any = None,
    against: Any = None,
    against_step: float | str | None = None,
    against_layer: str | None = None,
    against_documents: Any = None,
    k: int = 5,
    loss: LossName = "zero-one",
    temperature: float = 1.0,
    design: Design | None = None,
    normalize: bool = True,
    norm_bound: float | None = None,
    soft_clip: float | None = None,
    delta: float = 0.05,
    seed: int = 0,
    rademacher: bool = False,
    progress: Progress | None = None,
) -> Evaluation:
    """Measure the contrastive risk of a file, a run or an array, as `phasescope risk` does.

    Unlike `risk.assess`, it uses cosines by default, matches rows by id, leaves out rows that
    are not independent, and refuses to certify training data. The arguments from `k` to `seed`
    are those of `risk.assess`.

    Args:
        source: N×d embeddings as a file or an array, or anything that `analyze` opens.
        labels: The class of each row, as values or a file, if the source has none.
        step: Which snapshot: a step, "first" or "last" (the default).
        layer: Which layer or probe of a run. By default the first.
        documents: In place of labels: row i is the document that answers query i of the source.
        against: Another encoder's embeddings of the same rows, to compare with.
        against_step: Which snapshot of `against`, or of the source itself, to compare with.
        against_layer: Which layer to compare with. By default the same as `layer`.
        against_documents: The documents as the other encoder embeds them.
        rademacher: For a sub-sampled run, estimate Theorem 5.2's Rademacher term by training.
        progress: Called with the work done and the work in all, if there is much of it.
    """
    comparing = any(one is not None for one in (against, against_step, against_layer))
    _check_pairing(labels, documents, against, against_documents, comparing)
    first, ranks = _read(source, step, labels, layer, documents)
    sources, retrieval = [first], [ranks]
    if comparing:
        if against is None and against_step is None:
            against_step = first.step
        second, ranks = _read(
            source if against is None else against,
            against_step,
            None,
            against_layer or layer,
            documents if against_documents is None else against_documents,
        )
        sources.append(in_order_of(first, second))
        retrieval.append(ranks)
    sources = independent(sources)

    settings: dict[str, Any] = {"k": k, "loss": loss, "temperature": temperature, "delta": delta}
    settings |= {"design": design, "normalize": normalize, "norm_bound": norm_bound, "seed": seed}
    settings["soft_clip"] = soft_clip
    settings["progress"] = progress if len(sources[0].values) > QUIET_UP_TO else None
    if trained_posterior(run := run_of(source)) and first.probe.trained_on:
        settings["design"] = None  # The design is then that of the training rows, for their bound.
    shared, measured = sources[0].probe.labels, list[Measured]()
    for rows, ranks in zip(sources, retrieval, strict=True):
        classes = shared if labels is not None else rows.probe.labels or shared
        # Both encoders must face the same negatives, so the first says which documents are copies.
        copies = measured[0].assessment.classes.codes if measured else rows.document_ids
        found = _assess(replace(rows, document_ids=copies), classes, settings)
        measured.append(Measured(rows.name, rows.step, found, ranks, rows.notes))
    own = measured[0].assessment
    return Evaluation(
        source=measured[0],
        against=measured[1] if comparing else None,
        comparison=compare(own, measured[1].assessment) if comparing else None,
        # Rows that all have length 1 are certified as normalized ones, which sets a norm bound.
        normalized=normalize or own.terms.norm_bound != norm_bound,
        held_out=not any(rows.probe.trained_on for rows in sources),
        excess_risk=theorem_bound(run, delta, rademacher),
        training_bound=posterior_bound(run, k, design, delta),
    )


def _check_pairing(
    labels: Any, documents: Any, against: Any, against_documents: Any, comparing: bool
) -> None:
    if labels is not None and documents is not None:
        raise InputError("--labels and --documents both say what the positives are; give one")
    if against_documents is not None and not (comparing and documents is not None):
        raise InputError("--against-documents needs --documents and --against")
    if against is not None and documents is not None and against_documents is None:
        raise InputError("to compare on pairs, add --against-documents for the other encoder")


def _read(
    source: Any, step: float | str | None, labels: Any, layer: str | None, documents: Any
) -> tuple[Rows, dict[str, float]]:
    """The rows, with their documents if they are queries; and a retrieval probe's own metrics."""
    rows = read_rows(source, step, labels, layer)
    if step is not None and rows.step is None:
        raise InputError(
            f"{rows.name} holds one snapshot, so it has no step {step!r}; leave that out"
        )
    if rows.probe.retrieval is None:
        if documents is not None:
            rows = with_documents(rows, read_rows(documents, rows.step))
        return rows, {}
    if documents is not None or labels is not None:
        raise InputError(f"{rows.name} has its own documents; leave out --documents and --labels")
    from phasescope.evaluation.retrieval import as_pairs  # Loads SciPy's graphs.

    basis = scorer_for(rows.probe, rows.values)
    score = basis and basis.score(rows.values)
    return as_pairs(rows, rows.probe.retrieval), score.curves if score else {}


def _assess(rows: Rows, labels: Labels | None, settings: dict[str, Any]) -> Assessment:
    if rows.probe.trained_on and settings["design"]:
        raise InputError(
            f"the probe of {rows.name} is training data, which cannot be certified; "
            "run `phasescope embed` on held-out data, and give its output"
        )
    if rows.documents is not None:
        copies = rows.document_ids
        return assess(rows.values, documents=rows.documents, document_ids=copies, **settings)
    if labels is None:
        raise InputError(
            f"{rows.name} has no labels; add --labels FILE, or --documents FILE for pairs"
        )
    return assess(rows.values, labels, **settings)
