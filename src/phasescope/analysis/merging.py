"""Which merges of checkpoints to try, and which of them to ship. See docs/guide/remedies.md."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from phasescope.analysis.scoring import Score, Scorer, criterion_json
from phasescope.analysis.ties import PairedScores
from phasescope.core.difference import Difference

Shares = Mapping[str, float]
"""Checkpoints by name, with shares that add up to 1."""

REACHES = (1, 2, 4, 8)  # A window takes so many checkpoints on either side of the best.
BEST_FEW = (2, 3, 5, 8)
BASE_SHARES = (0.2, 0.35, 0.5, 0.65, 0.8)
LAST_RESORTS = (0.9, 0.95)  # Shares of the base for when all else loses on a further probe.


class Trial(NamedTuple):
    """One checkpoint or a merge, with its score on each probe."""

    shares: Shares
    scores: Sequence[Score]


def means(costs: Mapping[str, float], centre: str | None) -> list[Shares]:
    """Equal shares of the best few checkpoints, and of windows in time if there is a `centre`.

    `costs` lists the checkpoints in order of time, and less is better.
    """
    names = list(costs)
    groups = [sorted(names, key=costs.__getitem__)[:count] for count in BEST_FEW]
    if centre is not None:
        at = names.index(centre)
        groups += [names[max(at - reach, 0) : at + reach + 1] for reach in REACHES]
    distinct = dict.fromkeys(tuple(name for name in names if name in group) for group in groups)
    return [dict.fromkeys(group, 1 / len(group)) for group in distinct if len(group) > 1]


def mixed(shares: Shares, base: str, back: float) -> Shares:
    """These weights, taken a part of the way back to the base."""
    return {base: back} | {name: (1 - back) * share for name, share in shares.items()}


class Guard(NamedTuple):
    """On a further probe, the changes from the reference to the best checkpoint and the winner."""

    name: str
    scorer: Scorer
    best: Difference
    winner: Difference


@dataclass(frozen=True, eq=False)
class Contest:
    """The winner is the best on the first probe of those that hold their ground on the others.

    Attributes:
        scorers: One for each probe, by its name.
        best: The checkpoint that would be advised without any merge.
        reference: What no winner may be surely worse than on the further probes.
        rivals: All else that has been tried.
    """

    scorers: Mapping[str, Scorer]
    best: Trial
    reference: Trial
    rivals: list[Trial] = field(default_factory=list)

    @property
    def scorer(self) -> Scorer:
        return next(iter(self.scorers.values()))

    def cost(self, trial: Trial) -> float:
        return self.scorer.criterion.sign * trial.scores[0].value

    def holds(self, trial: Trial) -> bool:
        return all(change.effect != "worse" for change in self._changes(trial))

    @property
    def winner(self) -> Trial:
        """The best checkpoint wins a draw, and stays if nothing holds its ground."""
        return min(filter(self.holds, [self.best, *self.rivals]), key=self.cost, default=self.best)

    def gain(self, trial: Trial) -> Difference:
        """From the best checkpoint to a trial, with an interval that allows for the picking."""
        trials, scorer = [self.best, *self.rivals], self.scorer
        scores = [one.scores[0] for one in trials]
        paired = PairedScores(scores, scorer.criterion.sign, scorer.margin)
        return paired.difference(0, [one.shares for one in trials].index(trial.shares), picked=0)

    @property
    def guards(self) -> list[Guard]:
        _, *further = self.scorers.items()
        changes = zip(further, self._changes(self.best), self._changes(self.winner), strict=True)
        return [Guard(*probe, best, winner) for probe, best, winner in changes]

    def to_json(self) -> dict[str, Any]:
        def described(trial: Trial) -> dict[str, Any]:
            recipe = [{"checkpoint": name, "share": share} for name, share in trial.shares.items()]
            values = dict(zip(self.scorers, (score.value for score in trial.scores), strict=True))
            return {"recipe": recipe, "values": values, "holds": self.holds(trial)}

        return {
            **described(self.winner),
            "gain": self.gain(self.winner)._asdict(),
            "criterion": criterion_json(self.scorer.criterion, self.scorer),
            "best": described(self.best),
            "tried": list(map(described, self.rivals)),
        }

    def _changes(self, trial: Trial) -> list[Difference]:
        _, *further = zip(self.scorers.values(), self.reference.scores, trial.scores, strict=True)
        return [scorer.change(before, after) for scorer, before, after in further]
