"""The words for several runs or models side by side."""

from phasescope.analysis.comparison import Likeness, Ranking, RunComparison, kept_step
from phasescope.core.wording import figure, figures, listing, quoted, readings, step
from phasescope.report.text.quality import amount, noun, probe_caveat, scored_rows, title
from phasescope.report.text.story import Verdict


def comparison_verdict(comparison: RunComparison) -> Verdict:
    """Which run is better, how alike they are, and where they disagree."""
    runs, ranking = comparison.runs, comparison.ranking
    kept = (f"{name}: {run.unit} {step(kept_step(run))}." for name, run in runs.items())
    findings = {
        "Compared at": "\n".join(kept) if ranking else "",
        "How alike": "\n".join(map(_likeness, comparison.similarity[:3])),
        "They disagree on": _disagreement(comparison),
    }
    findings = {label: words for label, words in findings.items() if words}
    if ranking:
        return ranking_verdict(ranking)._replace(findings=findings)
    return Verdict(*_without_pairing(comparison), findings)


def ranking_verdict(ranking: Ranking) -> Verdict:
    """Which model is best, with a finding for the place of each."""
    places = {}
    for place, (model, score, *_) in enumerate(ranking.standings, start=1):
        tied = " tied" * (len(ranking.tied) > 1 and model in ranking.tied)
        interval = f"({score.low:.3f} to {score.high:.3f})"
        places[f"{place}. {model}"] = f"{score.value:.3f} {interval}{tied}"
    return Verdict(_headline(ranking), _summary(ranking), places)


def _headline(ranking: Ranking) -> str:
    if len(ranking.tied) > 1:
        return f"{listing(ranking.tied, 4)} are tied for the best"
    words = {1: "the only one with a score", 2: "better"}
    return f"{ranking.best} is {words.get(len(ranking.standings), 'the best')}"


def _summary(ranking: Ranking) -> str:
    scorer, others = ranking.scorer, ranking.standings[1:]
    top, *values = readings(*(one.score.value for one in ranking.standings))
    sentences = [f"{ranking.best} has a {scorer.title} of {top} on {scored_rows(scorer)}."]
    for one, value in zip(others[:4], values, strict=False):
        sentences.append(f"{one.name} has {value}: {amount(one.behind)}.")
    if ranking.broken:
        sentences.append(f"The embeddings of {listing(ranking.broken)} are not finite.")
    return " ".join(filter(None, [*sentences, probe_caveat(scorer)]))


def _likeness(likeness: Likeness) -> str:
    pair = f"At their ends, {likeness.first} and {likeness.second}"
    if likeness.cka is None:
        return f"{pair} cannot be compared, since one has collapsed or is not finite."
    if likeness.neighbour_overlap is None:
        return f"{pair} have a CKA of {figure(likeness.cka)}."
    shared = f"{likeness.neighbour_overlap:.0%} of their nearest neighbours"
    return f"{pair} have a CKA of {figure(likeness.cka)}, and share {shared}."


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


def _without_pairing(comparison: RunComparison) -> tuple[str, str]:
    """Runs that logged the same validation curve can be put in order, with no interval."""
    keeps = {name: run.keep for name, run in comparison.runs.items()}
    values = {n: k.value for n, k in keeps.items() if k is not None and k.value is not None}
    measures = [keep.series for keep in keeps.values() if keep and keep.series]
    if len(values) < len(keeps) or len({measure.criterion.metric for measure in measures}) > 1:
        return (
            "It cannot be told which run is better",
            "That takes one measure of quality for all of them: the same probe with labels or "
            "with queries and documents, or the same logged validation curve.",
        )
    order = sorted(values, key=lambda name: measures[0].criterion.sign * values[name])
    texts = figures(*(values[name] for name in order), digits=3)
    each = listing([f"{text} for {name}" for name, text in zip(order, texts, strict=True)], 8)
    level = values[order[0]] == values[order[1]]
    return (
        f"{order[0]} and {order[1]} are level"
        if level
        else f"{order[0]} has the best {title(measures[0])}",
        f"At the steps to keep, the {noun(measures[0])} is {each}. The runs were not measured "
        "on rows that are known to be the same, so it is not known whether that is luck.",
    )
