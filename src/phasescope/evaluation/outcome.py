"""All that was found of one source's risk, and its JSON."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from phasescope.evaluation.bounds import RunBound
from phasescope.risk import Assessment, Certificate, Comparison, Interval, TrainingBound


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
    excess_risk: RunBound | None = field(repr=False)
    training_bound: TrainingBound | None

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

    def __str__(self) -> str:
        from phasescope.evaluation.words import sections  # That module imports this one.

        lines = []
        for headline, summary, findings in sections(self):
            lines += [headline, summary, *(f"{name}: {text}" for name, text in findings.items())]
        return "\n".join(lines)

    def to_json(self) -> dict[str, Any]:
        """The document that `phasescope risk --json` prints."""
        document = self.source.to_json()
        document |= {"normalized": self.normalized, "on_training_data": not self.held_out}
        if self.against and (comparison := self.comparison):
            document["against"] = self.against.to_json()
            document["difference"] = {
                "estimate": comparison.difference,
                "interval": comparison.interval._asdict(),
                "better": {"first": "source", "second": "against", None: None}[comparison.better],
            }
        if self.excess_risk:
            document["excess_risk"] = self.excess_risk.to_json()
        if self.training_bound:
            document["training_bound"] = self.training_bound.to_json()
        return document
