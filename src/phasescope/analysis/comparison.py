"""Several runs side by side: which is better, how alike they are, and where they disagree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.quality import Likeness, Ranking, likenesses, quoted, rank
from phasescope.analysis.verdict import Verdict
from phasescope.core.arrays import Floats
from phasescope.core.probe import Probe
from phasescope.core.wording import figures, listing, step

_MOST_PAIRS_TOLD = 3


@dataclass(frozen=True, eq=False)
class RunComparison:
    """Runs compared, each by the weights that it advises to keep.

    Attributes:
        runs: Their analyses by name.
        ranking: Their order by paired comparisons, if they share a probe that measures quality.
        similarity: How alike every two are at their last snapshots, if they share their rows.
    """

    runs: dict[str, Analysis]
    ranking: Ranking | None
    similarity: list[Likeness]

    @property
    def verdict(self) -> Verdict:
        """The comparison in words."""
        kept = (_kept(name, run) for name, run in self.runs.items()) if self.ranking else ()
        findings = {
            "Compared at": "\n".join(kept),
            "How alike": "\n".join(pair.words() for pair in self.similarity[:_MOST_PAIRS_TOLD]),
            "They disagree on": self._disagreement(),
        }
        findings = {label: words for label, words in findings.items() if words}
        if self.ranking:
            return Verdict(self.ranking.headline, self.ranking.summary, findings)
        return Verdict(*self._without_pairing(), findings)

    def to_json(self) -> dict[str, Any]:
        """The ranking and the similarities as plain values."""
        return {
            "ranking": self.ranking.to_json() if self.ranking else None,
            "similarity": [pair.to_json() for pair in self.similarity],
        }

    def _disagreement(self) -> str:
        if not self.ranking or len(self.ranking.standings) < 2:
            return ""
        best, second = self.ranking.standings[:2]
        sides = ((best.name, second.loses), (second.name, second.wins))
        return "\n".join(
            f"{name} does better on {listing([quoted(row.name) for row in rows[:3]])}."
            for name, rows in sides
            if rows
        )

    def _without_pairing(self) -> tuple[str, str]:
        """Runs that logged the same validation curve can be put in order, with no interval."""
        keeps = {name: run.keep for name, run in self.runs.items()}
        values = {n: k.value for n, k in keeps.items() if k is not None and k.value is not None}
        measures = [keep.measure for keep in keeps.values() if keep and keep.measure]
        if len(values) < len(keeps) or len({measure.name for measure in measures}) > 1:
            return (
                "It cannot be told which run is better",
                "That takes one measure of quality for all of them: the same probe with labels or "
                "with queries and documents, or the same logged validation curve.",
            )
        order = sorted(values, key=lambda name: measures[0].sign * values[name])
        texts = figures(*(values[name] for name in order), digits=3)
        each = listing([f"{text} for {name}" for name, text in zip(order, texts, strict=True)], 8)
        level = values[order[0]] == values[order[1]]
        return (
            f"{order[0]} and {order[1]} are level"
            if level
            else f"{order[0]} has the best {measures[0].title}",
            f"At the steps to keep, the {measures[0].noun} is {each}. The runs were not measured "
            "on rows that are known to be the same, so it is not known whether that is luck.",
        )


def compare(analyses: Sequence[Analysis]) -> RunComparison:
    """Compare runs. What needs the same rows is left out unless all of them have those."""
    names = [analysis.history.name for analysis in analyses]
    runs = {
        name if names.count(name) == 1 else f"{name} ({number})": analysis
        for number, (name, analysis) in enumerate(zip(names, analyses, strict=True), start=1)
    }
    if len(runs) < 2 or not all(len(run.history.steps) and run.history.paired for run in analyses):
        return RunComparison(runs, None, [])
    last = {name: run.history.snapshots[len(run.history.steps) - 1] for name, run in runs.items()}
    probes = [run.history.probe for run in analyses]
    same_count = len({len(z) for z in last.values()}) == 1
    if not same_count or not all(_may_be_same(probes[0], probe) for probe in probes):
        return RunComparison(runs, None, [])
    kept = {name: run.history.snapshots[_kept_index(run)] for name, run in runs.items()}
    ranking = rank(kept, probes[0]) if all(run.basis for run in analyses) else None
    return RunComparison(runs, ranking, likenesses(last))


def _kept_index(run: Analysis) -> int:
    steps: Floats = run.history.steps
    return len(steps) - 1 if run.keep is None else int(np.abs(steps - run.keep.step).argmin())


def _kept(name: str, run: Analysis) -> str:
    return f"{name}: {run.unit} {step(run.history.steps[_kept_index(run)])}."


def _may_be_same(first: Probe, second: Probe) -> bool:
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
