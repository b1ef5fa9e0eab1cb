"""The effective sample size, and what would raise it."""

from typing import Literal, NamedTuple

from phasescope.risk.sample import Classes

Remedy = Literal[
    "more labels", "more classes", "more of the rarest class", "more tuples", "a smaller k"
]

RARE = 0.5  # A class is rare below this share of the mean class size.


class Advice(NamedTuple):
    remedy: Remedy
    reason: str

    def __str__(self) -> str:
        return f"{self.remedy}: {self.reason}"


def effective_size(classes: Classes) -> float:
    """Ñ = N·min(ρ_min/2, (1 − ρ_max)/k) at the observed class shares.

    Ñ is what it takes to know every class's risk. Pairs and many small classes are themselves a
    sample, and for them this is the number of disjoint tuples that the rows can fill.
    """
    if classes.paired:
        return len(classes.counts) / (classes.k + 1)
    if _mostly_small(classes):
        return min(float((classes.counts // 2).sum()), len(classes) / (classes.k + 2))
    return min(_pairs_of_rarest(classes), _negatives_of_largest(classes))


def advise(classes: Classes) -> Advice:
    """Name the side of the minimum in Ñ that binds."""
    rows, k, counts = len(classes), classes.k, classes.counts
    if classes.paired:
        what = f"{len(counts):,} {'distinct documents' if classes.shares_documents else 'pairs'}"
        reason = f"{what} make only {len(counts) // (k + 1):,} independent tuples at k = {k}"
        return Advice("more labels", reason)
    if _mostly_small(classes):
        reason = f"each of the {classes.pooled.sum():,} small classes counts as one observation"
        if counts.max() == 2:
            reason += " (if they are queries and documents, give the documents with --documents)"
        return Advice("more classes", reason)
    if _negatives_of_largest(classes) < _pairs_of_rarest(classes) and k > 1:
        name, outside = classes.names[counts.argmax()], rows - counts.max()
        reason = f"the {outside:,} rows outside class {name!r} fill only {outside // k:,} tuples"
        return Advice("a smaller k", f"{reason} at k = {k}")
    if counts.min() < RARE * counts.mean():
        name = classes.names[counts.argmin()]
        return Advice("more of the rarest class", f"{name!r} has {counts.min():,} of {rows:,} rows")
    return Advice("more labels", "no class is rare, and four times the rows halve the error")


def _mostly_small(classes: Classes) -> bool:
    return bool(classes.pooled[classes.codes[classes.anchors]].mean() > 1 / 2)


def _pairs_of_rarest(classes: Classes) -> float:
    return float(classes.counts.min() / 2)


def _negatives_of_largest(classes: Classes) -> float:
    return float((len(classes) - classes.counts.max()) / classes.k)
