"""The words for several runs or models side by side."""

from phasescope.analysis.comparison import Likeness, Ranking, RunComparison, kept_step
from phasescope.analysis.scoring import Scorer
from phasescope.core.wording import figure, listing, quoted, readings, step
from phasescope.report.text.overall import CRITERION, Verdict
from phasescope.report.text.quality import amount, criterion, noun, scored_by


def comparison_verdict(comparison: RunComparison) -> Verdict:
    """Which run is better, how alike they are, and where they disagree."""
    runs, ranking = comparison.runs, comparison.ranking
    kept = (
        f"{name}: {run.unit} {step(kept_step(run))}."
        if len(run.history.steps) and run.history.paired
        else f"{name} is not ranked, since it holds no embeddings of the probe."
        for name, run in runs.items()
    )
    findings = {
        CRITERION: scored_by(ranking.scorer) if ranking else "",
        "Compared at": "\n".join(kept) if ranking else "",
        "How alike": "\n".join(map(_likeness, comparison.similarity[:3])),
        "They disagree on": _disagreement(comparison),
    }
    findings = {label: words for label, words in findings.items() if words}
    if ranking:
        return ranking_verdict(ranking)._replace(findings=findings)
    if not (values := own_readings(comparison)):
        needs = (
            "That takes one measure of quality for all of them: the same probe with labels or "
            "with queries and documents, or the same logged validation curve."
        )
        return Verdict("It cannot be told which run is better", needs, findings)
    (first, best), (second, next_best), *_ = values.items()
    findings = {CRITERION: criterion(runs[first].measurements.judge.series), **findings}
    metric, level = noun(runs[first].measurements.judge.series), f"{first} and {second} are level"
    each = listing([f"{value} for {name}" for name, value in values.items()], 8)
    return Verdict(
        level if best == next_best else f"{first} has the best {metric}",
        f"At the steps to keep, the {metric} is {each}. The runs were not measured on rows that "
        "are known to be the same, so it is not known whether that is luck.",
        findings,
    )


def own_readings(comparison: RunComparison) -> dict[str, str]:
    """Each run's value at its step to keep, the best first, if all were judged by one curve."""
    values = comparison.by_curve
    return dict(zip(values, readings(*values.values()), strict=True))


def ranking_verdict(ranking: Ranking) -> Verdict:
    """Which model is best, by what criterion, and the place of each."""
    places = {CRITERION: scored_by(ranking.scorer)}
    for place, (model, score, *_) in enumerate(ranking.standings, start=1):
        tied = " tied" * (len(ranking.tied) > 1 and model in ranking.tied)
        interval = f"({score.low:.3f} to {score.high:.3f})"
        places[f"{place}. {model}"] = f"{score.value:.3f} {interval}{tied}"
    return Verdict(_headline(ranking), _summary(ranking), places)


def _headline(ranking: Ranking) -> str:
    if len(ranking.tied) > 1:
        return f"{listing(ranking.tied, 4)} are tied for the best"
    if ranking.scorer.kind == "views" and ranking.standings[1:]:
        return f"{ranking.best} matches views best; quality was not measured"
    words = {1: "the only one with a score", 2: "better"}
    return f"{ranking.best} is {words.get(len(ranking.standings), 'the best')}"


def _summary(ranking: Ranking) -> str:
    scorer, others = ranking.scorer, ranking.standings[1:]
    top, *values = readings(*(one.score.value for one in ranking.standings))
    sentences = [f"The {scorer.title} of {ranking.best} is {top}."]
    for one, value in zip(others[:4], values, strict=False):
        sentences.append(f"{one.name} has {value}: {amount(one.behind)}.")
    if needed := ranking.rows_needed:
        sentences.append(f"About {rows_of(scorer, needed)} would settle the tie.")
    if ranking.broken:
        sentences.append(f"The embeddings of {listing(ranking.broken)} are not finite.")
    return " ".join(sentences)


def rows_of(scorer: Scorer, count: int) -> str:
    """A size of probe beside its present one, such as "1,200 queries in place of 300"."""
    what = {"retrieval": "queries", "pairs": "pairs"}.get(scorer.kind, "examples")
    words = f"{count:,} {what} in place of {len(scorer.rows):,}"
    if scorer.kind == "retrieval" and scorer.independent < len(scorer.rows):
        words += ", the new ones about new documents,"  # Those that share one count as one.
    return words


def _disagreement(comparison: RunComparison) -> str:
    if not comparison.ranking or len(comparison.ranking.standings) < 2:
        return ""
    best, second = comparison.ranking.standings[:2]
    sides = ((best.name, second.loses), (second.name, second.wins))
    return "\n".join(
        f"{name} does better on {listing([quoted(row.name) for row in rows[:3]])}."
        for name, rows in sides
        if rows
    )


def _likeness(likeness: Likeness) -> str:
    first, second, cka, shared = likeness
    pair = f"At their ends, {first} and {second}"
    if cka is None:
        return f"{pair} cannot be compared, since one has collapsed or is not finite."
    neighbours = "" if shared is None else f", and share {shared:.0%} of their nearest neighbours"
    return f"{pair} have a CKA of {figure(cka)}{neighbours}."
