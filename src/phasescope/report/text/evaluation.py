"""A risk in words: the figures, what they assume, and what to do next."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from phasescope.report.text.overall import Verdict
from phasescope.risk import Assessment, ExcessRiskBound, TrainingBound, compare

WORST_SHOWN = 3
DESIGNS = {"iid": "were drawn independently", "stratified": "had their class counts fixed"}
TRAINING_DATA = (
    "None. These rows are training data, so the figures above say nothing of unseen data. "
    "Run `phasescope embed` on held-out data, and give its output."
)


def risk_verdict(
    name: str,
    found: Assessment,
    *,
    normalized: bool,
    held_out: bool,
    retrieval: dict[str, float],
    against: tuple[str, Assessment] | None,
    from_training: TrainingBound | None,
) -> Verdict:
    """The risk of the source called `name`, beside whatever else is known of it."""
    level, kind = _level(found.terms.delta), found.loss.name
    clipped = "" if found.loss.soft_clip is None else f", clipped at {found.loss.soft_clip:g},"
    headline = f"{kind.capitalize()} risk{clipped} of {name}: {found.estimate:.4g}"
    findings = {
        "Interval": " ".join(
            [f"{_span(*found.interval)} ({level}, approximate).", *found.cautions]
        ),
        "Certificate": _certificate(found, level) if held_out else TRAINING_DATA,
        "From training": from_training and _training_bound(from_training),
        "Chance": f"{found.chance:.4g}",
        "Comparison": against and _comparison(name, found, *against),
        "Retrieval": _retrieval(retrieval),
        "Worst classes": ", ".join(
            f"{one.name!r} {one.risk:.3g} ({one.rows:,} rows)"
            for one in found.by_class[:WORST_SHOWN]
        ),
        "Left out": _dropped(found),
        "Effective N": f"{found.effective_n:,.6g}. For a tighter result, {found.advice}.",
        "Assumes": _assumptions(found) if held_out else None,
    }
    shown = {label: text for label, text in findings.items() if text}
    return Verdict(headline, _summary(found, normalized), shown)


def _level(delta: float) -> str:
    return f"{100 * (1 - delta):.6g}%"


def _span(low: float, high: float) -> str:
    return f"{low:.4g} to {high:.4g}"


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
    span = _span(*_outwards(certificate.low, certificate.high))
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
        f"{_span(metrics['mrr_low'], metrics['mrr_high'])}), recall@1 "
        f"{metrics['recall@1']:.4g}, recall@10 {metrics['recall@10']:.4g} and nDCG@10 "
        f"{metrics['ndcg@10']:.4g}."
    )


def _comparison(name: str, found: Assessment, other_name: str, other: Assessment) -> str:
    change, level = compare(found, other), _level(found.terms.delta)
    winner = {"better": name, "worse": other_name}.get(change.effect)
    verdict = f"{winner} is better" if winner else "These rows cannot tell them apart"
    return (
        f"{verdict}. {other_name} scores {other.estimate:.4g}; the paired difference is "
        f"{change.estimate:+.4g}, in {_span(change.low, change.high)} ({level}, approximate)."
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


def _training_bound(bound: TrainingBound) -> str:
    sampled = {
        "iid": "were drawn independently",
        "stratified": "were drawn independently within each class",
        None: "were drawn independently, with or without fixed class counts",
    }[bound.design]
    verdict = "which is no better than" if bound.vacuous else "against"
    return (
        f"With {_level(bound.delta)} confidence, weights drawn from this run's posterior "
        f"have a mean zero-one risk of at most {math.ceil(1000 * bound.high) / 1000:.3f} on new "
        f"data at k = {bound.k}, {verdict} chance at {bound.chance:.3f}. Their training risk is "
        f"{bound.training_risk:.3f}, and KL is {bound.kl:,.0f} nats. This PAC-Bayes bound needs "
        f"no held-out rows. It holds if the training rows {sampled}, and the prior was set "
        "without them. It does not cover the mean weights, which the snapshots and `embed` use."
    )


def excess_risk_verdict(bound: ExcessRiskBound) -> Verdict:
    """Theorem 5.1 or 5.2, term by term."""
    level = _level(bound.delta)
    verdict = "vacuous, as it is above" if bound.vacuous else "below"
    summary = (
        f"With {level} confidence, for i.i.d. training rows, the risk of an exact minimiser "
        f"(in the training loss) is within this of the best in its class. That is {verdict} chance "
        f"({bound.chance:.4g}). The constants are phasescope's, not the paper's."
    )
    if bound.scaled_by_data:
        summary += " The columns were scaled by the training rows, so this is only a diagnostic."
    findings = {name.capitalize(): f"{term:.4g}" for name, term in bound.terms.items() if term}
    findings["Cap"] = f"No class adds more than its share of {2 * bound.ceiling:.4g}."
    if (fitted := bound.rademacher_from_below) is not None:
        findings["Rademacher term"] = (
            f"{fitted.value:.3g} ± {fitted.standard_error:.2g}, an estimate from below"
        )
    findings["Effective N"] = f"{bound.effective_n:,.6g}. For a tighter bound, {bound.advice}."
    return Verdict(f"Excess risk by Theorem {bound.theorem}: {bound.total:.4g}", summary, findings)
