"""Which merges of checkpoints to try, and which of them to ship. See docs/guide/remedies.md."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from phasescope.analysis.gate import allowed_loss
from phasescope.analysis.scoring import Score, Scorer, criterion_json
from phasescope.analysis.ties import PairedScores
from phasescope.core.difference import Difference

Shares = Mapping[str, float]
"""Checkpoints by name, with shares that add up to 1. Some may be negative."""

REACHES = (1, 2, 4, 8)  # A window takes so many checkpoints on either side of the best.
BEST_FEW = (3, 8)
TOWARDS, AWAY = (0.25, 0.5, 0.75), (-0.25, -0.5, -1.0)  # Parts of the way to other weights.
HALVINGS = 5
MOST_MERGES = len(REACHES) + len(BEST_FEW) + len(AWAY) + max(len(TOWARDS + AWAY), HALVINGS)


class Trial(NamedTuple):
    """One checkpoint or a merge, with its score on each probe."""

    shares: Shares
    scores: Sequence[Score]


class Guard(NamedTuple):
    """On a further probe, the change from the reference to one trial, and the loss allowed."""

    name: str
    scorer: Scorer
    change: Difference
    margin: float

    @property
    def possible_loss(self) -> float | None:
        """The most that the trial may have lost, if that is more than a gate would allow."""
        most = self.change.most_lost(self.scorer.criterion.sign)
        return most if most > self.margin else None

    @property
    def bars(self) -> bool:
        """Whether the loss is sure, and may exceed the margin."""
        return self.change.effect == "worse" and self.possible_loss is not None


@dataclass(frozen=True, eq=False)
class Contest:
    """The winner is the best on the first probe of those that hold their ground on the others.

    Attributes:
        scorers: One for each probe, by its name.
        best: The checkpoint that would be advised without any merge.
        reference: What the further probes compare each trial with.
        rivals: All else that has been tried.
        base: The name of the model that training started from, if it was given.
        margin: The loss that the user allows on the further probes, as at a gate.
    """

    scorers: Mapping[str, Scorer]
    best: Trial
    reference: Trial
    rivals: list[Trial] = field(default_factory=list)
    base: str | None = None
    margin: float | None = None

    @property
    def scorer(self) -> Scorer:
        return next(iter(self.scorers.values()))

    def cost(self, trial: Trial) -> float:
        return self.scorer.criterion.sign * trial.scores[0].value

    def guards(self, trial: Trial) -> list[Guard]:
        _, *further = zip(self.scorers.items(), self.reference.scores, trial.scores, strict=True)
        return [
            Guard(name, scorer, scorer.change(before, after), allowed_loss(scorer, self.margin))
            for (name, scorer), before, after in further
        ]

    def holds(self, trial: Trial) -> bool:
        return not any(guard.bars for guard in self.guards(trial))

    @property
    def entrants(self) -> list[Trial]:
        """All that may win. The reference always holds, so it joins where the best does not."""
        return [self.best, *[self.reference] * (not self.holds(self.best)), *self.rivals]

    @property
    def winner(self) -> Trial:
        """A draw goes to weights that exist already."""
        return min(filter(self.holds, self.entrants), key=self.cost)

    def gain(self, trial: Trial) -> Difference:
        """From the best checkpoint to a trial, with an interval that allows for the picking."""
        trials, scorer = self.entrants, self.scorer
        scores = [one.scores[0] for one in trials]
        paired = PairedScores(scores, scorer.criterion.sign, scorer.margin)
        return paired.difference(0, [one.shares for one in trials].index(trial.shares), picked=0)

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


@dataclass(frozen=True)
class Search:
    """Chooses each merge from the scores of those before it, since every score is costly.

    Attributes:
        contest: What merges are judged by.
        tuned: The sound checkpoints without the base, by name.
        in_time: Whether they come from one run, in order of time.
        attempt: Scores a merge and enters it in the contest. It gives None if the merge is broken.
    """

    contest: Contest
    tuned: Mapping[str, Trial]
    in_time: bool
    attempt: Callable[[Shares], Trial | None]

    def run(self, centre: str) -> None:
        """Average out the noise around the checkpoint `centre`, then adjust how far it has gone."""
        contest, base = self.contest, self.contest.base
        means = filter(None, map(self.attempt, self._means(centre)))
        leader = min([self.tuned[centre], *means], key=contest.cost)
        forgot = not contest.holds(leader)
        if base and not forgot:
            ends = [self._walk(leader, {base: 1}, parts) for parts in (AWAY, TOWARDS)]
            leader = min(ends, key=contest.cost)
        went_too_far = base and leader.shares.get(base, 0) > 0
        if (earlier := self._earlier(centre)) and not went_too_far:
            leader = self._walk(leader, earlier, AWAY)
        if base and forgot:
            self._go_back(leader, {base: 1})

    def _means(self, centre: str) -> list[Shares]:
        """Equal shares of the best few checkpoints, and of windows in time."""
        names = list(self.tuned)
        ranked = sorted(names, key=lambda name: self.contest.cost(self.tuned[name]))
        groups, at = [ranked[:count] for count in BEST_FEW], names.index(centre)
        if self.in_time:
            groups += [names[max(at - reach, 0) : at + reach + 1] for reach in REACHES]
        distinct = dict.fromkeys(tuple(name for name in names if name in group) for group in groups)
        return [_mean(group) for group in distinct if len(group) > 1]

    def _earlier(self, centre: str) -> Shares:
        """The checkpoints from a quarter to half of the way there. Training led away from them."""
        names = list(self.tuned)
        count = names.index(centre) + 1 if self.in_time else 0
        return _mean(names[max(count // 4 - 1, 0) : count // 2])

    def _walk(self, start: Trial, goal: Shares, parts: Sequence[float]) -> Trial:
        """Go these parts of the way to `goal` for as long as the first probe gains."""
        reached = start
        for part in parts:
            trial = self.attempt(self._between(start.shares, goal, part))
            if trial is None or self.contest.cost(trial) >= self.contest.cost(reached):
                break
            reached = trial
        return reached

    def _go_back(self, start: Trial, base: Shares) -> None:
        """Bisect for the least share of the base at which the further probes hold."""
        too_little, enough = 0.0, 1.0
        for _ in range(HALVINGS):
            part = (too_little + enough) / 2
            trial = self.attempt(self._between(start.shares, base, part))
            if trial and self.contest.holds(trial):
                enough = part
            else:
                too_little = part

    def _between(self, start: Shares, goal: Shares, part: float) -> Shares:
        """(1 − part)·start + part·goal, in order of time."""
        names = filter(None, [self.contest.base, *self.tuned])
        shares = {
            name: (1 - part) * start.get(name, 0) + part * goal.get(name, 0) for name in names
        }
        return {name: share for name, share in shares.items() if abs(share) > 1e-9}


def _mean(names: Sequence[str]) -> Shares:
    return {name: 1 / len(names) for name in names}
