"""The metrics that a probe can be scored by: what each needs, and what it is called."""

import re
from typing import Literal, NamedTuple

from phasescope.core.criterion import Direction

Kind = Literal["retrieval", "pairs", "labels", "views"]

REVERSE = "reverse_"


class Definition(NamedTuple):
    """One metric of a probe.

    Attributes:
        kind: What it needs of the probe.
        title: Its name in the middle of a sentence.
        meaning: How to read its curve.
        better: Which way is better.
    """

    kind: Kind
    title: str
    meaning: str
    better: Direction = "higher"


class RankMetric(NamedTuple):
    """A metric of retrieval, by the parts of its name: "reverse_ndcg@10" has all three."""

    reverse: bool
    family: str
    cutoff: int | None

    @classmethod
    def parse(cls, name: str) -> "RankMetric | None":
        parts = re.fullmatch(rf"({REVERSE})?([a-z]+)(?:@([1-9]\d{{0,8}}))?", name)
        if not parts or parts[2] not in _FAMILIES or not (parts[3] or parts[2] in _WHOLE):
            return None
        return cls(bool(parts[1]), parts[2], int(parts[3]) if parts[3] else None)


_FAMILIES = {
    "mrr": ("MRR", "The mean of 1 / the rank of the first right answer."),
    "map": ("MAP", "The mean precision at the ranks of the right answers."),
    "ndcg": ("nDCG", "The right answers near the top, weighted by grade and rank."),
    "recall": ("recall", "The share of the right answers that are near the top."),
    "precision": ("precision", "The share of the top answers that are right."),
    "accuracy": ("accuracy", "How often a right answer is near the top."),
}
_WHOLE = {"mrr": "mean reciprocal rank", "map": "mean average precision"}  # These need no cutoff.

_RIVALS = "How often one of 5 rows from other {} is as close as {}. Lower is better. It is {}."
_OTHERS = {
    "spearman": Definition(
        "pairs",
        "Spearman correlation",
        "How well the similarities order the pairs as their scores do. 1 is perfect.",
    ),
    "neighbour_accuracy": Definition(
        "labels",
        "neighbour accuracy",
        "The share of its 20 nearest neighbours' vote that a row's own class gets. 1 is perfect.",
    ),
    "risk": Definition(
        "labels",
        "contrastive risk",
        _RIVALS.format("classes", "a row of the same class", "not downstream accuracy"),
        "lower",
    ),
    "pair_risk": Definition(
        "views",
        "risk on pairs of views",
        _RIVALS.format(
            "groups",
            "another view of the same thing",
            "the training objective, and no downstream score",
        ),
        "lower",
    ),
}


def definition_of(name: str | None) -> Definition | None:
    """The probe's metric of this name, if there is one."""
    if (metric := RankMetric.parse(name or "")) is None:
        return _OTHERS.get(name or "")
    short, meaning = _FAMILIES[metric.family]
    title = f"{short}@{metric.cutoff}" if metric.cutoff else _WHOLE[metric.family]
    if metric.reverse:
        title, meaning = f"reverse {title}", f"{meaning} Here documents search for their queries."
    return Definition("retrieval", title, meaning)
