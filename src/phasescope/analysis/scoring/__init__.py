"""How good a snapshot is, with a score for each example. See docs/guide/choosing.md."""

from typing import Any, NamedTuple

from phasescope.analysis.sample import example_rows
from phasescope.analysis.scoring.classes import ClassScorer, group_scorer, label_scorer
from phasescope.analysis.scoring.pairs import PairScorer
from phasescope.analysis.scoring.ranks import RANKED_ROWS
from phasescope.analysis.scoring.retrieval import RetrievalScorer, retrieval_scorer
from phasescope.analysis.scoring.scorer import (
    Definition,
    Kind,
    Limit,
    RowChange,
    Score,
    Scorer,
    row_name,
)
from phasescope.analysis.scoring.vectors import are_bits, check_width
from phasescope.core.arrays import Floats
from phasescope.core.criterion import CHOICES, Criterion
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe

__all__ = [
    "MOST_ROWS",
    "RANKED_ROWS",
    "Limit",
    "RowChange",
    "Score",
    "Scorer",
    "can_score",
    "check_criterion",
    "criterion_json",
    "is_probe_metric",
    "metric_for",
    "row_name",
    "scorer_for",
    "with_vectors_settled",
]

# The risk costs the square of this, for every snapshot that is scored. What is scored seldom, as
# each model of a ranking is, can have `RANKED_ROWS`.
MOST_ROWS = 1_000


class _Needs(NamedTuple):
    """A kind of metric: its default, the probe's field that it needs, and what that holds."""

    default: str
    field: str
    holds: str


_KINDS: dict[Kind, _Needs] = {  # In order of preference.
    "retrieval": _Needs("mrr", "retrieval", "queries and documents"),
    "pairs": _Needs("spearman", "pairs", "scored pairs"),
    "labels": _Needs("neighbour_accuracy", "labels", "labels"),
    "views": _Needs("pair_risk", "groups", "groups of views"),
}
_SCORERS: tuple[type[Scorer], ...] = RetrievalScorer, PairScorer, ClassScorer


def definition_of(name: str | None) -> Definition | None:
    """The probe's metric of this name, if there is one."""
    return next(filter(None, (scorer.definition_of(name or "") for scorer in _SCORERS)), None)


def is_probe_metric(name: str | None) -> bool:
    """Whether this names a metric that some probe can be scored by, as opposed to a curve."""
    return definition_of(name) is not None


def can_score(probe: Probe, metric: str | None) -> bool:
    """Whether this names a metric for which the probe has what it takes."""
    definition = definition_of(metric)
    return definition is not None and getattr(probe, _KINDS[definition.kind].field) is not None


def metric_for(probe: Probe, asked: Criterion) -> str | None:
    """The metric that was asked for if the probe can give it, or else the probe's default."""
    return next(iter(_usable(probe, asked.metric)), None)


def _usable(probe: Probe, asked: str | None = None) -> dict[str, Definition]:
    """The metric that was asked for and then the defaults, as far as the probe can give them."""
    names = (asked or "", *(kind.default for kind in _KINDS.values()))
    return {name: one for name in names if (one := definition_of(name)) and can_score(probe, name)}


def check_criterion(criterion: Criterion, probe: Probe, width: int | None = None) -> None:
    """Refuse a metric that the probe cannot give, or a cut that is wider than the embeddings.

    A name that is no probe's metric passes, since the run may log a curve of that name.
    """
    if width is not None and criterion.similarity != "hamming":
        check_width(criterion, width)
    if (definition := definition_of(criterion.metric)) is None:
        return
    if not can_score(probe, criterion.metric):
        usable = _usable(probe)
        fix = f"select {next(iter(usable))} or leave --select out" if usable else "give it those"
        raise InputError(
            f"the metric {criterion.metric} needs {_KINDS[definition.kind].holds}, which the probe "
            f"does not have; {fix}"
        )
    if criterion.better not in (None, definition.better):
        raise InputError(
            f"{definition.better} is better for {criterion.metric}, not {criterion.better}; "
            "leave --select-direction out"
        )


def scorer_for(
    probe: Probe, first: Floats, asked: Criterion | None = None, most_rows: int = MOST_ROWS
) -> Scorer | None:
    """The scorer of the metric that was asked for, or else of the first that the probe allows.

    Args:
        probe: What is known about the rows.
        first: The run's first N×d snapshot, in which bits and identical documents are looked for.
        asked: The choices that have been made. The others get their defaults.
        most_rows: Labels and views are scored on a fixed sample of this many rows.
    """
    probe.check_rows(len(first))
    asked = asked or Criterion()
    examples = example_rows(probe, len(first))
    for metric, definition in _usable(probe, asked.metric).items():
        own = (
            asked.without("better") if metric == asked.metric else asked.without("metric", "better")
        )
        criterion = with_vectors_settled(own, probe, first, definition.kind)
        criterion = criterion.over(Criterion.by("default", metric=metric, better=definition.better))
        scorer: Scorer | None = None
        if definition.kind == "retrieval" and probe.retrieval:
            scorer = retrieval_scorer(probe, probe.retrieval, first, criterion)
        elif definition.kind == "pairs" and (pairs := probe.pairs):
            pairs = pairs.without(probe.left_out)
            count = len(pairs.scores)
            scorer = PairScorer(probe=probe, criterion=criterion, examples=count, pairs=pairs)
        elif definition.kind == "labels" and probe.labels:
            scorer = label_scorer(probe, probe.labels, examples, most_rows, criterion)
        elif probe.groups is not None:
            scorer = group_scorer(probe, probe.groups, examples, most_rows, criterion)
        if scorer is not None:
            return scorer
    return None


def criterion_json(criterion: Criterion, scorer: Scorer | None) -> dict[str, Any]:
    """A criterion as plain values, with the size of the probe that was scored by it, if any."""
    rows = None if scorer is None or scorer.kind == "retrieval" else len(scorer.rows)
    return {
        **{name: getattr(criterion, name) for name in CHOICES},
        "rows": rows,
        "queries": scorer and scorer.queries,
        "documents": scorer and scorer.documents,
        "chosen_by": {name: criterion.chosen_by.get(name) for name in CHOICES},
    }


def with_vectors_settled(asked: Criterion, probe: Probe, first: Floats, kind: Kind) -> Criterion:
    """Bits and the Hamming distance go together, whichever was chosen or is seen in the values."""
    who = asked.chosen_by
    if (
        asked.similarity == "hamming"
        and asked.precision != "binary"
        and who.get("precision") == "user"
    ):
        raise InputError(
            f"the Hamming distance compares bits, not {asked.precision}; choose another "
            "--similarity, or leave --precision out"
        )
    if asked.precision == "binary" or asked.similarity == "hamming":
        chooser = who["precision" if asked.precision == "binary" else "similarity"]
    elif who.get("similarity") != "user" and are_bits(first):
        chooser = "model"
    else:
        stated = probe.distance if kind == "views" and probe.distance != "cosine" else None
        defaults = Criterion.by("default", similarity="cosine", precision="float32")
        return asked.over(Criterion.by("trainer", similarity=stated)).over(defaults)
    return Criterion.by(chooser, similarity="hamming", precision="binary").over(asked)
