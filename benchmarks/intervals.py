"""How often each metric's 95% interval holds the truth, for one model and for a difference.

    python benchmarks/intervals.py [--repetitions N] [--examples N]

Each trial draws a fresh probe and embeds it with two simulated models, which share half of their
noise. The truth is the mean over all trials, since the metrics depend on the size of the probe.
A query has one to three right documents, with grades, and a fifth of the documents are distractors.
"""

import argparse

import numpy as np

from phasescope.analysis.scoring import scorer_for
from phasescope.core.criterion import Criterion
from phasescope.core.probe import Probe, Retrieval, ScoredPairs

WIDTH, CLASSES = 24, 10
STRENGTHS = 0.55, 0.65
RANKED = ("mrr", "map", "ndcg@10", "recall@1", "recall@10", "precision@5")
CENTRES = np.random.default_rng(0).normal(size=(CLASSES, WIDTH))


def retrieval(count, rng):
    owners = np.repeat(np.arange(count), rng.integers(1, 4, size=count))
    relevant = np.c_[owners, np.arange(len(owners)), rng.integers(1, 4, size=len(owners))]
    topics = 1.7 * rng.normal(size=(count, WIDTH))
    signal = np.vstack([topics, topics[owners], 1.7 * rng.normal(size=(count // 2, WIDTH))])
    return Probe(retrieval=Retrieval.of(count, len(signal) - count, relevant)), signal


def pairs(count, rng):
    scores, (first, other) = rng.integers(6, size=count), 3 * rng.normal(size=(2, count, WIDTH))
    share = scores[:, None] / 5
    table = np.c_[np.arange(count), count + np.arange(count), scores]
    second = share * first + np.sqrt(1 - share**2) * other
    return Probe(pairs=ScoredPairs.of(table)), np.vstack([first, second])


def labels(count, rng):
    classes = rng.integers(CLASSES, size=count)
    return Probe.of(labels=classes), CENTRES[classes]


def views(count, rng):
    groups = np.arange(2 * count) // 2
    return Probe.of(groups=groups), 1.2 * rng.normal(size=(count, WIDTH))[groups]


KINDS = {
    retrieval: (*(f"reverse_{name}" for name in RANKED), *RANKED),
    pairs: ("spearman",),
    labels: ("neighbour_accuracy", "risk"),
    views: ("pair_risk",),
}


def trial(draw, metrics, count, rng):
    """For each metric, the first model's value and the difference, each with its interval."""
    probe, signal = draw(count, rng)
    shared = rng.normal(size=signal.shape)
    models = [one * signal + (shared + rng.normal(size=signal.shape)) / 2**0.5 for one in STRENGTHS]
    base = scorer_for(probe, models[0], Criterion(metric=metrics[0]))
    readings = [base.measure(z) for z in models]
    for scorer in (base.by(metric=name) for name in metrics):
        first, second = map(scorer.score_of, readings)
        yield (first.value, first.low, first.high), scorer.change(first, second)[:3]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repetitions", type=int, default=1_000)
    parser.add_argument("--examples", type=int, default=200)
    options, rng = parser.parse_args(), np.random.default_rng(1)
    print("| Metric | True value | Covered | True difference | Covered |\n|---|--:|--:|--:|--:|")
    for draw, metrics in KINDS.items():
        trials = [
            [*trial(draw, metrics, options.examples, rng)] for _ in range(options.repetitions)
        ]
        estimates, low, high = np.moveaxis(np.array(trials), -1, 0)
        truths = estimates.mean(axis=0)
        covered = ((low <= truths) & (truths <= high)).mean(axis=0)
        for name, truth, share in zip(metrics, truths, covered, strict=True):
            print(
                f"| `{name}` | {truth[0]:.3f} | {share[0]:.1%} | {truth[1]:+.3f} | {share[1]:.1%} |"
            )


if __name__ == "__main__":
    main()
