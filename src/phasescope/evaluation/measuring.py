"""`evaluate` reads the rows, matches them and measures their risk, and `Evaluation` holds it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from phasescope.analysis.scoring import scorer_for
from phasescope.core.arrays import Ints
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.evaluation.snapshots import (
    as_pairs,
    in_order_of,
    read_snapshot,
    step_of,
    take,
    with_documents,
)
from phasescope.report.text import Verdict
from phasescope.report.text.evaluation import excess_risk_verdict, risk_verdict
from phasescope.risk import (
    Assessment,
    Certificate,
    Comparison,
    Design,
    ExcessRiskBound,
    Interval,
    LossName,
    TrainingBound,
    assess,
    compare,
)
from phasescope.risk.estimate import Progress

QUIET_UP_TO = 3000  # Rows that take too little time for progress to be worth reporting.


class Measured(NamedTuple):
    """One encoder's risk. `retrieval` holds MRR, recall and nDCG, if the source allows them."""

    name: str
    step: float | None
    assessment: Assessment
    retrieval: dict[str, float]
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        ranks = {"retrieval": self.retrieval} if self.retrieval else {}
        return {**self.assessment.to_json(), "step": self.step, **ranks}


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation:
    """The risk of a source, with what it was compared against.

    Attributes:
        source: Its risk.
        against: The other encoder's, if one was given.
        comparison: The source's risk minus the other's, with a paired interval.
        normalized: Whether similarities are cosines.
        held_out: False if the rows are known to be training data.
        excess_risk: Theorem 5.1 or 5.2, for a run that one of them covers.
        training_bound: The PAC-Bayes bound, for a run of the `pac-bayes` method.
    """

    source: Measured
    against: Measured | None
    comparison: Comparison | None
    normalized: bool
    held_out: bool
    excess_risk: ExcessRiskBound | None = field(default=None, repr=False)
    training_bound: TrainingBound | None = None

    @property
    def estimate(self) -> float:
        return self.source.assessment.estimate

    @property
    def interval(self) -> Interval:
        return self.source.assessment.interval

    @property
    def certificate(self) -> Certificate | None:
        return self.source.assessment.certificate

    @property
    def notes(self) -> list[str]:
        """For each source, a paragraph on how it was understood."""
        sources = filter(None, [self.source, self.against])
        return [" ".join([f"Read {one.name}.", *one.notes]) for one in sources]

    def verdicts(self) -> list[Verdict]:
        """The risk in words, and then the bound on the excess risk if there is one."""
        risk = risk_verdict(
            self.source.name,
            self.source.assessment,
            normalized=self.normalized,
            held_out=self.held_out,
            retrieval=self.source.retrieval,
            against=self.against and (self.against.name, self.against.assessment),
            from_training=self.training_bound,
        )
        return [risk, excess_risk_verdict(self.excess_risk)] if self.excess_risk else [risk]

    def __str__(self) -> str:
        return "\n".join(map(str, self.verdicts()))

    def to_json(self) -> dict[str, Any]:
        """The document that `phasescope risk --json` prints."""
        document = self.source.to_json()
        document |= {"normalized": self.normalized, "on_training_data": not self.held_out}
        if self.against and (comparison := self.comparison):
            document["against"] = self.against.to_json()
            document["difference"] = {
                "estimate": comparison.estimate,
                "interval": {"low": comparison.low, "high": comparison.high},
                "better": {"better": "source", "worse": "against"}.get(comparison.effect),
            }
        if self.excess_risk:
            document["excess_risk"] = self.excess_risk.to_json()
        if self.training_bound:
            document["training_bound"] = self.training_bound.to_json()
        return document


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
        progress: Called with the work done and the work in all, if there is much of it.
    """
    comparing = any(one is not None for one in (against, against_step, against_layer))
    _check_pairing(labels, documents, against, against_documents, comparing)
    sides = [_read(source, step, labels, layer, documents)]
    first = sides[0][0][0]
    if comparing:
        if against is None and against_step is None:
            against_step = step_of(first)
        parts, ranks = _read(
            source if against is None else against,
            against_step,
            None,
            against_layer or layer,
            documents if against_documents is None else against_documents,
        )
        sides.append((in_order_of(first, *parts), ranks))
    kept = _independent_rows([parts[0] for parts, _ in sides])
    if len(kept) < len(first.snapshots[0]):
        note = (
            f"Rows of one group or id are dependent, so the first of each is used: {len(kept):,}."
        )
        sides = [([take(part, kept, note) for part in parts], ranks) for parts, ranks in sides]

    settings: dict[str, Any] = {"k": k, "loss": loss, "temperature": temperature, "delta": delta}
    settings |= {"design": design, "normalize": normalize, "norm_bound": norm_bound, "seed": seed}
    settings |= {"soft_clip": soft_clip, "progress": progress if len(kept) > QUIET_UP_TO else None}
    shared, measured = sides[0][0][0].probe.labels, list[Measured]()
    for (rows, *paired), ranks in sides:
        if rows.probe.trained_on and design:
            raise InputError(
                f"the probe of {rows.name} is training data, which cannot be certified; "
                "run `phasescope embed` on held-out data, and give its output"
            )
        positives: dict[str, Any]
        if paired:
            # Both encoders must face the same negatives, so the first says which are copies.
            copies = measured[0].assessment.classes.codes if measured else paired[0].probe.labels
            positives = {"documents": paired[0].snapshots[0], "document_ids": copies}
        elif classes := (shared if labels is not None else rows.probe.labels or shared):
            positives = {"labels": classes}
        else:
            raise InputError(
                f"{rows.name} has no labels; add --labels FILE, or --documents FILE for pairs"
            )
        found = assess(rows.snapshots[0], **settings | positives)
        measured.append(Measured(rows.name, step_of(rows), found, ranks, rows.notes))
    return Evaluation(
        source=measured[0],
        against=measured[1] if comparing else None,
        comparison=compare(*(one.assessment for one in measured)) if comparing else None,
        # Rows that all have length 1 are certified as normalized ones, which sets a norm bound.
        normalized=normalize or measured[0].assessment.terms.norm_bound != norm_bound,
        held_out=not any(parts[0].probe.trained_on for parts, _ in sides),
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
) -> tuple[list[History], dict[str, float]]:
    """The rows, followed by their documents if they are queries; and any metrics of retrieval."""
    rows = read_snapshot(source, step, labels, layer)
    if step is not None and step_of(rows) is None:
        raise InputError(
            f"{rows.name} holds one snapshot, so it has no step {step!r}; leave that out"
        )
    if rows.probe.retrieval is None:
        if documents is None:
            return [rows], {}
        return with_documents(rows, read_snapshot(documents, step_of(rows))), {}
    if documents is not None or labels is not None:
        raise InputError(f"{rows.name} has its own documents; leave out --documents and --labels")
    scorer = scorer_for(rows.probe, rows.snapshots[0])
    metrics = scorer.score(rows.snapshots[0]).curves if scorer else {}
    return as_pairs(rows, rows.probe.retrieval), metrics


def _independent_rows(sources: list[History]) -> Ints:
    """Of snapshots with matched rows, one row of each group or id, since those are not i.i.d."""
    count = len(sources[0].snapshots[0])
    rows = np.arange(count)
    for source in sources:
        rows = rows[np.sort(np.unique(source.probe.owners(count)[rows], return_index=True)[1])]
    return rows
