"""Runs or models on the same rows: which is best, where they disagree, and how alike they are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from phasescope import geometry
from phasescope.analysis.analysis import Analysis
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.recipes import Recipe, rank_recipes
from phasescope.analysis.sample import MOST_QUERIES, NEIGHBOURS
from phasescope.analysis.scoring import (
    MOST_ROWS,
    RANKED_ROWS,
    RowChange,
    Score,
    Scorer,
    can_score,
    criterion_json,
    scorer_for,
    with_vectors_settled,
)
from phasescope.analysis.ties import PairedScores
from phasescope.core.arrays import Floats
from phasescope.core.criterion import VECTOR_CHOICES, Criterion
from phasescope.core.difference import Difference, rows_needed
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.core.probe import Probe
from phasescope.core.wording import listing
from phasescope.geometry.sphere import unit_rows

MOST_DISAGREEMENTS = 10
LIKENESS_ROWS = 2_000


class Standing(NamedTuple):
    """One model against the best.

    Attributes:
        name: The model.
        score: Its score, with `value`, `low` and `high`.
        behind: From the best to this one, with an interval that allows for all the comparisons.
        tied: Whether no other model is surely better.
        loses: The rows on which it does worst beside the best model, whose values are `before`.
        wins: The rows on which the best model, whose values are `after`, does worst beside it.
        criterion: How its own vectors were compared.
    """

    name: str
    score: Score
    behind: Difference
    tied: bool
    loses: list[RowChange]
    wins: list[RowChange]
    criterion: Criterion

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "value": self.score.value,
            "interval": {"low": self.score.low, "high": self.score.high},
            "behind": self.behind._asdict(),
            "tied": self.tied,
            "similarity": self.criterion.similarity,
            "pooling": self.criterion.pooling,
            "metrics": self.score.curves,
            "loses": [row._asdict() for row in self.loses],
            "wins": [row._asdict() for row in self.wins],
        }


@dataclass(frozen=True, eq=False)
class Ranking:
    """Models in order, best first. `broken` names those whose embeddings are not finite.

    The scorer's criterion holds the choices that all models share.
    """

    scorer: Scorer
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
    def rows_needed(self) -> int | None:
        """About how many rows would part the first two, or show that their gap does not matter.

        None unless they are tied for want of rows.
        """
        if not (runner_up := next((one for one in self.standings[1:] if one.tied), None)):
            return None
        estimate, _, high, _ = runner_up.behind
        gap = max(abs(estimate), self.scorer.margin)
        return rows_needed(len(self.scorer.rows), high - estimate, gap)

    def to_json(self) -> dict[str, Any]:
        return {
            "basis": self.scorer.name,
            "better": self.scorer.criterion.better,
            "criterion": criterion_json(self.scorer.criterion, self.scorer),
            "best": self.best,
            "tied": self.tied,
            "rows_needed": self.rows_needed,
            "models": [one.to_json() for one in self.standings],
            "broken": list(self.broken),
        }


def rank(
    snapshots: Mapping[str, Floats],
    probe: Probe,
    criteria: Mapping[str, Criterion] | None = None,
    most_rows: int = RANKED_ROWS,
) -> Ranking | None:
    """Rank models by one snapshot each of the same probe. Their widths may differ.

    Each model's vectors are compared as its own criterion says. The metric is the first that any
    of them names. None if the probe allows no measure of quality, or no snapshot is finite.
    """
    if len({len(z) for z in snapshots.values()}) > 1:
        counts = listing([f"{name} has {len(z):,}" for name, z in snapshots.items()])
        raise InputError(f"the models must embed the same rows, but {counts}")
    finite = {name: z for name, z in snapshots.items() if np.isfinite(z).all()}
    asked = {name: (criteria or {}).get(name, Criterion()) for name in finite}
    named = next((one for one in asked.values() if can_score(probe, one.metric)), None)
    # Documents are identical only if they are so to the model that tells most of them apart.
    witnesses = list(finite.values())[: None if probe.retrieval else 1]
    scorers = filter(None, (scorer_for(probe, z, named, most_rows) for z in witnesses))
    if (scorer := max(scorers, key=lambda one: one.documents or 0, default=None)) is None:
        return None
    metric, own = scorer.criterion.without(*VECTOR_CHOICES), {}
    for name, z in finite.items():
        own[name] = metric.over(with_vectors_settled(asked[name], probe, z, scorer.kind))
    scores = {name: replace(scorer, criterion=own[name]).score(z) for name, z in finite.items()}
    names = sorted(scores, key=lambda name: metric.sign * scores[name].value)
    paired = PairedScores([scores[name] for name in names], metric.sign, scorer.margin)
    tied, best, standings = paired.tied(range(len(names))), scores[names[0]], []
    for place, name in enumerate(names):
        score, behind = scores[name], paired.difference(0, place, picked=place)
        loses = scorer.losers(best, score, MOST_DISAGREEMENTS)
        wins = scorer.losers(score, best, MOST_DISAGREEMENTS)
        is_tied = place in tied or behind.effect == "unknown"
        standings.append(Standing(name, score, behind, is_tied, loses, wins, own[name]))
    differ = [one for one in VECTOR_CHOICES if len({getattr(c, one) for c in own.values()}) > 1]
    shared = replace(scorer, criterion=own[names[0]].without(*differ))
    return Ranking(shared, tuple(standings), tuple(n for n in snapshots if n not in finite))


class Likeness(NamedTuple):
    """Two encoders' linear CKA, and the share of 10 nearest neighbours by cosine that they share.

    Each is None where it is not defined, as for a collapsed encoder.
    """

    first: str
    second: str
    cka: float | None
    neighbour_overlap: float | None


def likenesses(snapshots: Mapping[str, Floats]) -> list[Likeness]:
    """Compare every pair of named snapshots, whose row i is the same example."""
    count = min(map(len, snapshots.values()), default=0)
    rows = np.random.default_rng(0).permutation(count)[:LIKENESS_ROWS]
    queries, k = np.arange(min(count, MOST_QUERIES)), min(NEIGHBOURS, (count - 1) // 2)
    clouds = {name: z[rows].astype(np.float64) for name, z in snapshots.items()}
    clouds = {name: z for name, z in clouds.items() if np.isfinite(z).all() and (z != z[0]).any()}
    near = {
        name: geometry.nearest(unit_rows(z), queries, k).rows for name, z in clouds.items() if k
    }

    def compare(first: str, second: str) -> Likeness:
        if first not in clouds or second not in clouds:
            return Likeness(first, second, None, None)
        cka = geometry.cka(*(clouds[name] / np.abs(clouds[name]).max() for name in (first, second)))
        overlap = geometry.neighbour_overlap(near[first], near[second]) if k else None
        return Likeness(first, second, min(cka, 1.0) if np.isfinite(cka) else None, overlap)

    return [compare(*pair) for pair in combinations(snapshots, 2)]


@dataclass(frozen=True, eq=False)
class RunComparison:
    """Runs compared, each by the weights that it advises to keep.

    Attributes:
        runs: Their analyses by name.
        ranking: Their order by paired comparisons, if they share a probe that measures quality.
        similarity: How alike every two are at their last snapshots, if they share their rows.
        by_curve: Without a ranking, their values at the steps to keep, best first, if all go by a
            curve of one name. Those have no paired errors.
        recipes: The recipes, best first, if the runs were given by recipe.
        seeds: In that case, each recipe's runs by name, with their values.
    """

    runs: dict[str, Analysis]
    ranking: Ranking | None
    similarity: list[Likeness]
    by_curve: dict[str, float]
    recipes: list[Recipe] = field(default_factory=list)
    seeds: dict[str, dict[str, float]] = field(default_factory=dict)


def compare(analyses: Sequence[Analysis] | Mapping[str, Sequence[Analysis]]) -> RunComparison:
    """Compare runs, or recipes that are each given as its runs with different seeds.

    What needs the same rows leaves out logs, and is skipped if rows differ.
    """
    if isinstance(analyses, Mapping):
        return _by_recipe(analyses)
    names = [analysis.history.name for analysis in analyses]
    runs = {
        name if names.count(name) == 1 else f"{name} ({number})": analysis
        for number, (name, analysis) in enumerate(zip(names, analyses, strict=True), start=1)
    }
    if len(runs) < 2:
        return RunComparison(runs, None, [], {})
    embedded = {name: run for name, run in runs.items() if len(run.history.steps)}
    embedded = {name: run for name, run in embedded.items() if run.history.paired}
    if len(embedded) < 2:
        return RunComparison(runs, None, [], _by_curve(runs))
    layers = dict(zip(embedded, _shared_layer([*embedded.values()]), strict=True))
    histories = {name: layer.history for name, layer in layers.items()}
    last = {name: one.snapshots[len(one.steps) - 1] for name, one in histories.items()}
    probe, *others = (one.probe for one in histories.values())
    same_count = len({len(z) for z in last.values()}) == 1
    if not same_count or not all(may_be_same(probe, other) for other in others):
        return RunComparison(runs, None, [], _by_curve(runs))
    if not all(layer.judge.series and layer.judge.series.scorer for layer in layers.values()):
        return RunComparison(runs, None, likenesses(last), _by_curve(runs))
    probe = _without_any_leak(probe, [*histories.values()])
    if probe.trained_on and probe.leaked is not None:
        return RunComparison(runs, None, likenesses(last), {})
    kept = {
        name: one.snapshots[int(np.abs(one.steps - kept_step(runs[name])).argmin())]
        for name, one in histories.items()
    }
    # On the rows that each run's own curve uses, so that a step has one value wherever it is shown.
    ranking = rank(kept, probe, {name: one.criterion for name, one in layers.items()}, MOST_ROWS)
    return RunComparison(runs, ranking, likenesses(last), {})


def _without_any_leak(probe: Probe, runs: Sequence[History]) -> Probe:
    """The runs' shared probe, without the examples that any of them was trained on."""
    known = (run.training for run in runs if run.training)
    leaks = [leak for one in known if one.facts and (leak := one.facts.leaks.get(one.probe))]
    if not (leaked := sorted({example for leak in leaks for example in leak.examples})):
        return probe if len(leaks) == len(runs) else replace(probe, leaked=None)
    return probe.with_leaks(leaks[0]._replace(examples=leaked))


def _by_recipe(recipes: Mapping[str, Sequence[Analysis]]) -> RunComparison:
    if len(recipes) < 2 or not all(isinstance(one, Sequence) and one for one in recipes.values()):
        raise InputError("give at least two recipes, each with a list of its runs")
    found = compare([run for runs in recipes.values() for run in runs])
    ranking, unclaimed = found.ranking, iter(found.runs)
    names = {recipe: [next(unclaimed) for _ in runs] for recipe, runs in recipes.items()}
    scores = {one.name: one.score for one in ranking.standings} if ranking else {}
    value = {name: score.value for name, score in scores.items()} or found.by_curve
    if lacking := [name for name in found.runs if name not in value]:
        raise InputError(
            f"recipes are compared by one measure of quality, and {listing(lacking)} cannot give "
            "it; all runs need finite embeddings of the same probe, or the same validation curve"
        )
    found = replace(found, seeds={one: {run: value[run] for run in names[one]} for one in names})
    values = {recipe: [*runs.values()] for recipe, runs in found.seeds.items()}
    if ranking is None:
        sign = next(iter(found.runs.values())).measurements.criterion.sign
        return replace(found, recipes=rank_recipes(values, None, sign, margin=0))
    influences = {
        recipe: np.mean([scores[run].influence for run in runs], axis=0)
        for recipe, runs in names.items()
    }
    sign, margin = ranking.scorer.criterion.sign, ranking.scorer.margin
    return replace(found, recipes=rank_recipes(values, influences, sign, margin))


def _shared_layer(analyses: Sequence[Analysis]) -> list[Measurements]:
    """Of each run, the first layer whose name all of them have, or else its own first."""
    runs = [{one.history.layer: one for one in run.all_measurements} for run in analyses]
    shared = (name for name in runs[0] if all(name in layers for layers in runs))
    name = next(shared, None)
    return [run.measurements for run in analyses] if name is None else [one[name] for one in runs]


def _by_curve(runs: Mapping[str, Analysis]) -> dict[str, float]:
    criteria = [run.measurements.criterion for run in runs.values()]
    values = {
        name: run.keep.value
        for name, run in runs.items()
        if run.keep and run.keep.value is not None
    }
    if len(values) < len(runs) or len({(one.metric, one.better) for one in criteria}) > 1:
        return {}
    return dict(sorted(values.items(), key=lambda item: criteria[0].sign * item[1]))


def kept_step(run: Analysis) -> float:
    """The step of the snapshot that stands for a run: the nearest to the weights to keep."""
    steps = run.history.steps
    return float(steps[-1 if run.keep is None else np.abs(steps - run.keep.step).argmin()])


def may_be_same(first: Probe, second: Probe) -> bool:
    """Whether nothing that both know about their rows tells them apart."""
    facts: list[tuple[Any, Any]] = [
        (first.ids, second.ids),
        (first.groups, second.groups),
        (first.labels and first.labels.codes, second.labels and second.labels.codes),
        (
            first.retrieval and first.retrieval.relevant,
            second.retrieval and second.retrieval.relevant,
        ),
        *((values, second.latents.get(name)) for name, values in first.latents.items()),
    ]
    return all(a is None or b is None or np.array_equal(a, b) for a, b in facts)
