"""A risk in words: the figures, what they assume, and what to do next."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import NamedTuple

from phasescope.evaluation.bounds import RunBound
from phasescope.evaluation.outcome import Evaluation
from phasescope.risk import Assessment, Interval

WORST_SHOWN = 3
DESIGNS = {"iid": "were drawn independently", "stratified": "had their class counts fixed"}
TRAINING_DATA = (
    "None. These rows are training data, so the figures above say nothing of unseen data. "
    "Run `phasescope embed` on held-out data, and give its output."
)


class Section(NamedTuple):
    """A headline, a short paragraph, and findings by label."""

    headline: str
    summary: str
    findings: dict[str, str]


def sections(evaluation: Evaluation) -> list[Section]:
    """The risk in words, and then each bound that the run's training gives."""
    name, found, held_out = (
        evaluation.source.name,
        evaluation.source.assessment,
        evaluation.held_out,
    )
    level, kind = f"{100 * (1 - found.terms.delta):.6g}%", found.loss.name
    clipped = "" if found.loss.clip is None else f", clipped at {found.loss.clip:g},"
    headline = f"{kind.capitalize()} risk{clipped} of {name}: {found.estimate:.4g}"
    findings = {
        "Interval": " ".join([f"{_span(found.interval)} ({level}, approximate).", *found.cautions]),
        "Certificate": _certificate(found, level) if held_out else TRAINING_DATA,
        "From training": evaluation.training_bound and evaluation.training_bound.words(),
        "Chance": f"{found.chance:.4g}",
        "Comparison": _comparison(evaluation, level),
        "Retrieval": _retrieval(evaluation.source.retrieval),
        "Worst classes": ", ".join(
            f"{one.name!r} {one.risk:.3g} ({one.rows:,} rows)"
            for one in found.by_class[:WORST_SHOWN]
        ),
        "Left out": _dropped(found),
        "Effective N": f"{found.effective_n:,.6g}. For a tighter result, {found.advice}.",
        "Assumes": _assumptions(found) if held_out else None,
    }
    shown = {label: text for label, text in findings.items() if text}
    bounds = [_excess_risk(evaluation.excess_risk, level)] if evaluation.excess_risk else []
    return [Section(headline, _summary(found, evaluation.normalized), shown), *bounds]


def _span(interval: Interval) -> str:
    return f"{interval.low:.4g} to {interval.high:.4g}"


def _summary(found: Assessment, normalized: bool) -> str:
    classes, loss = found.classes, found.loss
    what = f"The mean {loss.name} loss, at temperature {loss.temperature:g}, of a positive against"
    if loss.name == "zero-one":
        what = "How often a positive fails to beat all of"
    rows = "pairs" if classes.paired else f"rows in {len(classes.counts):,} classes"
    over = "Exact over every tuple"
    if found.sampled_tuples:
        over = f"Too large to be exact, so from {found.sampled_tuples:,} sampled tuples"
    return (
        f"{what} {classes.k} negatives, by {'cosine' if normalized else 'dot product'}. "
        f"{over} of {len(classes):,} {rows}. It is not downstream accuracy."
    )


def _certificate(found: Assessment, level: str) -> str:
    if (certificate := found.certificate) is None:
        stratified = ", or --design stratified if each class's count was fixed"
        return (
            "None yet. Add --design iid if the rows were drawn independently"
            f"{'' if found.classes.paired else stratified}."
        )
    verdict = (
        "Vacuous: it does not rule out chance" if certificate.vacuous else "Better than chance"
    )
    span = _span(Interval(*_outwards(certificate.low, certificate.high)))
    return f"{span} ({level}, guaranteed). {verdict}."


def _outwards(low: float, high: float) -> tuple[float, float]:
    """Round to the four digits that are shown, never inwards."""
    down, up = (Context(prec=4, rounding=way) for way in (ROUND_FLOOR, ROUND_CEILING))
    return float(down.create_decimal(low)), float(up.create_decimal(high))


def _retrieval(metrics: dict[str, float]) -> str | None:
    if not metrics:
        return None
    return (
        f"Against all documents, the mean reciprocal rank is {metrics['mrr']:.4g} (95% interval: "
        f"{_span(Interval(metrics['mrr_low'], metrics['mrr_high']))}), recall@1 "
        f"{metrics['recall@1']:.4g}, recall@10 {metrics['recall@10']:.4g} and nDCG@10 "
        f"{metrics['ndcg@10']:.4g}."
    )


def _comparison(evaluation: Evaluation, level: str) -> str | None:
    if evaluation.against is None or (comparison := evaluation.comparison) is None:
        return None
    name, other_name = evaluation.source.name, evaluation.against.name
    other = evaluation.against.assessment
    winner = {"first": name, "second": other_name, None: None}[comparison.better]
    verdict = f"{winner} is better" if winner else "These rows cannot tell them apart"
    return (
        f"{verdict}. {other_name} scores {other.estimate:.4g}; the paired difference is "
        f"{comparison.difference:+.4g}, in {_span(comparison.interval)} ({level}, approximate)."
    )


def _dropped(found: Assessment) -> str | None:
    if not (names := found.dropped_classes):
        return None
    listed = ", ".join(map(repr, names[:WORST_SHOWN])) + (", …" if names[WORST_SHOWN:] else "")
    return (
        f"{len(names):,} of the classes ({listed}; {100 * found.dropped_share:.3g}% of the rows) "
        "cannot fill a tuple. The estimate uses them only as negatives; a certificate covers them."
    )


def _assumptions(found: Assessment) -> str:
    design = found.terms.design
    sampled = f"{DESIGNS[design or 'iid']} ({design or 'iid, since no design was declared'})"
    return (
        f"The rows {sampled}, and were held out: not used to train the encoder, nor to choose it "
        "or these settings."
    )


def _excess_risk(run: RunBound, level: str) -> Section:
    bound = run.bound
    verdict = "vacuous, as it is above" if bound.vacuous else "below"
    summary = (
        f"With {level} confidence, for i.i.d. training rows, the risk of an exact minimiser "
        f"(in the training loss) is within this of the best in its class. That is {verdict} chance "
        f"({bound.chance:.4g}). The constants are phasescope's, not the paper's."
    )
    if run.scaled_by_data:
        summary += " The columns were scaled by the training rows, so this is only a diagnostic."
    findings = {name.capitalize(): f"{term:.4g}" for name, term in bound.terms.items() if term}
    findings["Cap"] = f"No class adds more than its share of {2 * bound.ceiling:.4g}."
    if (fitted := run.rademacher) is not None:
        findings["Rademacher term"] = (
            f"{fitted.value:.3g} ± {fitted.standard_error:.2g}, an estimate from below"
        )
    findings["Effective N"] = f"{bound.effective_n:,.6g}. For a tighter bound, {bound.advice}."
    return Section(f"Excess risk by Theorem {bound.theorem}: {bound.total:.4g}", summary, findings)
