"""Several runs or unrelated models on the same rows: which is best, and where they disagree."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from phasescope.analysis.quality.basis import basis_for
from phasescope.analysis.quality.differences import Difference, PairedScores
from phasescope.analysis.quality.rows import RowChange, worse_rows
from phasescope.analysis.quality.score import NORMAL_95, Basis, Score
from phasescope.analysis.quality.words import amount
from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe
from phasescope.core.wording import listing, readings

MOST_ROWS = 5_000  # Each model is scored once, so it can have more rows than a run's snapshots.
MOST_DISAGREEMENTS = 10


class Standing(NamedTuple):
    """One model against the best.

    Attributes:
        name: The model.
        score: Its score, with `value`, `low` and `high`.
        behind: From the best to this one, with an interval that allows for all the comparisons.
        tied: Whether no other model is surely better.
        loses: The rows on which it does worst beside the best model, whose values are `before`.
        wins: The rows on which the best model, whose values are `after`, does worst beside it.
    """

    name: str
    score: Score
    behind: Difference
    tied: bool
    loses: list[RowChange]
    wins: list[RowChange]

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "value": self.score.value,
            "interval": {"low": self.score.low, "high": self.score.high},
            "behind": self.behind._asdict(),
            "tied": self.tied,
            "metrics": self.score.curves,
            "loses": [row.to_json() for row in self.loses],
            "wins": [row.to_json() for row in self.wins],
        }


@dataclass(frozen=True, eq=False)
class Ranking:
    """Models in order, best first. `broken` names those whose embeddings are not finite."""

    basis: Basis
    standings: tuple[Standing, ...]
    broken: tuple[str, ...] = ()

    @property
    def best(self) -> str:
        return self.standings[0].name

    @property
    def tied(self) -> list[str]:
        """The models that may be the best, with the leader first."""
        return [one.name for one in self.standings if one.tied]

    @property
    def headline(self) -> str:
        if len(self.tied) > 1:
            return f"{listing(self.tied, 4)} are tied for the best"
        words = {1: "the only one with a score", 2: "better"}
        return f"{self.best} is {words.get(len(self.standings), 'the best')}"

    @property
    def summary(self) -> str:
        basis, others = self.basis, self.standings[1:]
        top, *values = readings(*(one.score.value for one in self.standings))
        sentences = [f"{self.best} has a {basis.title} of {top} on {basis.source}."]
        for one, value in zip(others[:4], values, strict=False):
            sentences.append(f"{one.name} has {value}: {amount(one.behind)}.")
        if self.broken:
            sentences.append(f"The embeddings of {listing(self.broken)} are not finite.")
        return " ".join(filter(None, [*sentences, basis.caveat]))

    def to_json(self) -> dict[str, Any]:
        return {
            "basis": self.basis.name,
            "better": self.basis.better,
            "best": self.best,
            "tied": self.tied,
            "models": [one.to_json() for one in self.standings],
            "broken": list(self.broken),
            "headline": self.headline,
            "summary": self.summary,
        }


def rank(
    snapshots: Mapping[str, Floats], probe: Probe, basis: Basis | None = None
) -> Ranking | None:
    """Rank models by one snapshot each of the same probe. Their widths may differ.

    None if the probe allows no measure of quality, or no snapshot is finite. `basis` is made from
    the probe unless it is given.
    """
    if len({len(z) for z in snapshots.values()}) > 1:
        counts = listing([f"{name} has {len(z):,}" for name, z in snapshots.items()])
        raise InputError(f"the models must embed the same rows, but {counts}")
    if basis is None and snapshots:
        # Documents are identical only if they are so to the model that tells most of them apart.
        witnesses = list(snapshots.values())[: None if probe.retrieval else 1]
        bases = filter(None, (basis_for(probe, z, MOST_ROWS) for z in witnesses))
        basis = max(bases, key=lambda one: len(one.rows), default=None)
    if basis is None:
        return None
    scored = [(name, score) for name, z in snapshots.items() if (score := basis.score(z))]
    if not scored:
        return None
    scored.sort(key=lambda pair: basis.sign * pair[1].value)
    contest, everyone = PairedScores([score for _, score in scored], basis.sign), range(len(scored))
    tied, best = contest.tied(everyone), scored[0][1]
    standings = []
    for place, (name, score) in enumerate(scored):
        radius = max(NORMAL_95, contest.critical(place, everyone)) * contest.errors(0)[place]
        behind = Difference.of(score.value - best.value, float(radius), basis.sign)
        loses = worse_rows(best, score, basis, probe, MOST_DISAGREEMENTS)
        wins = worse_rows(score, best, basis, probe, MOST_DISAGREEMENTS)
        is_tied = place in tied or behind.effect == "unknown"
        standings.append(Standing(name, score, behind, is_tied, loses, wins))
    broken = tuple(name for name in snapshots if name not in dict(scored))
    return Ranking(basis, tuple(standings), broken)
