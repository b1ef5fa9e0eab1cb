"""Ways to choose tuples. A tuple is k + 2 row numbers: anchor, positive, then the negatives."""

import numpy as np

from phasescope.core.arrays import Bools, Floats, Ints
from phasescope.risk.loss import TIE_TOLERANCE, TupleLoss
from phasescope.risk.sample import Classes, Sample

MISSING = -1  # Stands for a row that a disjoint tuple needed when none was left.
FLOYD_UP_TO = 64  # Floyd's method compares k² pairs a tuple; past this, drawing one by one wins.
VALUES_AT_ONCE = 2**19  # Tuples × rows × width gathered together.


def draw_tuples(classes: Classes, count: int, rng: np.random.Generator) -> Ints:
    """Independent tuples: a feasible class by its size, then distinct rows in and outside it."""
    places = rng.choice(np.flatnonzero(np.repeat(classes.feasible, classes.counts)), count)
    codes = classes.codes[classes.by_class[places]]
    starts, sizes = classes.starts[codes], classes.counts[codes]
    positives = places
    if not classes.paired:
        positives = starts + rng.integers(sizes - 1)
        positives += positives >= places
    negatives = _subsets(len(classes) - sizes, classes.k, rng)
    negatives += sizes[:, None] * (negatives >= starts[:, None])
    return classes.by_class[np.column_stack([places, positives, negatives])]


def _subsets(sizes: Ints, k: int, rng: np.random.Generator) -> Ints:
    """For each size, a uniform k-subset of range(size)."""
    if k > FLOYD_UP_TO:
        return np.array([rng.choice(size, k, replace=False) for size in sizes]).reshape(-1, k)
    chosen = np.empty((k, len(sizes)), dtype=np.int64)
    for step in range(k):
        newest = sizes - k + step
        drawn = rng.integers(newest + 1)
        chosen[step] = np.where((chosen[:step] == drawn).any(axis=0), newest, drawn)
    return chosen.T


def deal_tuples(classes: Classes, order: Ints, count: int) -> Ints:
    """Disjoint tuples that are i.i.d. whenever the rows are, from the rows shuffled into `order`.

    Labels and rows are used up apart. A cursor reads one label for the anchor and positive, then
    reads on until k labels differ from it. Each class hands out its own rows in order. A tuple
    that lacks a label or a row is kept, with MISSING in it: dropping it would bias the rest.
    """
    k = classes.k
    if classes.paired:
        dealt = order[: min(count, len(order) // (k + 1)) * (k + 1)].reshape(-1, k + 1)
        return _padded(np.column_stack([dealt[:, 0], dealt]), count)
    patterns: list[list[int]] = []
    pattern: list[int] = []
    for code in classes.codes[order].tolist():
        if not pattern:
            pattern = [code, code]
        elif code != pattern[0]:
            pattern.append(code)
            if len(pattern) == k + 2:
                patterns.append(pattern)
                pattern = []
    wanted = np.array(patterns[:count], dtype=np.int64).reshape(-1, k + 2)
    return _padded(_hand_out(classes, order, wanted), count)


def deal_at_shares(classes: Classes, shares: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Disjoint tuples whose classes are drawn from `shares`, whatever the counts in the sample."""
    wanted = np.empty((count, classes.k + 2), dtype=np.int64)
    anchors = rng.choice(len(shares), count, p=shares)
    wanted[:, :2] = anchors[:, None]
    for code in np.unique(anchors):
        others = np.where(np.arange(len(shares)) == code, 0.0, shares)
        own = anchors == code
        wanted[own, 2:] = rng.choice(len(shares), (own.sum(), classes.k), p=others / others.sum())
    return _hand_out(classes, rng.permutation(len(classes)), wanted)


def _hand_out(classes: Classes, order: Ints, wanted: Ints) -> Ints:
    """Answer the nth request for a class with its nth row in `order`, or MISSING."""
    queues = order[np.argsort(classes.codes[order], kind="stable")]
    requests = wanted.ravel()
    by_class = np.argsort(requests, kind="stable")
    codes = requests[by_class]
    turns = np.arange(len(codes)) - np.searchsorted(codes, codes)
    served = turns < classes.counts[codes]
    rows = np.full(len(requests), MISSING)
    rows[by_class[served]] = queues[(classes.starts[codes] + turns)[served]]
    return rows.reshape(wanted.shape)


def _padded(tuples: Ints, count: int) -> Ints:
    return np.concatenate([tuples, np.full((count - len(tuples), tuples.shape[1]), MISSING)])


def is_complete(tuples: Ints) -> Bools:
    return (tuples != MISSING).all(axis=1)


def tuple_losses(sample: Sample, tuples: Ints, loss: TupleLoss) -> Floats:
    """The loss of each tuple; NaN for an incomplete one."""
    sample.reach(loss.temperature)
    losses = np.full(len(tuples), np.nan)
    complete = np.flatnonzero(is_complete(tuples))
    tolerance = TIE_TOLERANCE if loss.name == "zero-one" else 0.0
    at_once = max(1, VALUES_AT_ONCE // (tuples.shape[1] * sample.keys.shape[1]))
    for start in range(0, len(complete), at_once):
        chunk = complete[start : start + at_once]
        anchors, others = tuples[chunk, 0], tuples[chunk, 1:]
        products = np.einsum("td,tkd->tk", sample.queries[anchors], sample.keys[others])
        allowance = tolerance * sample.norms[0, anchors] * sample.norms[1, others[:, 0]]
        leads = (products[:, 0] - allowance)[:, None] - products[:, 1:]
        losses[chunk] = loss(leads / loss.temperature)
    return losses
