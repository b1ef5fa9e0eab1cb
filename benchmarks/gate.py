"""How often the gate passes a candidate that is worse by exactly the margin.

    python benchmarks/gate.py [--draws N]

Each setting draws many probes from one population. The margin is set to the mean loss over all of
them, which is the true loss. "Plain" is the paired interval with no allowance for unseen rows.
"""

import argparse
from dataclasses import replace

import numpy as np

from phasescope.analysis.gate import check
from phasescope.core.criterion import Criterion
from phasescope.core.probe import Probe, Retrieval

WIDTH, CLASSES = 16, 10
SETTINGS = [
    (kind, rows, loss)
    for kind in ("queries", "labels")
    for rows in (100, 500)
    for loss in ("spread over all rows", "in 1% of the rows")
]


def draw(kind, rows, loss, rng):
    """A probe, and its embeddings by the reference and by the candidate."""
    if kind == "queries":
        probe, targets = Probe(retrieval=Retrieval.of(rows, rows)), rng.normal(size=(rows, WIDTH))
    else:
        labels = rng.integers(CLASSES, size=rows)
        probe, targets = Probe.of(labels=labels), 3 * np.eye(WIDTH)[labels]
    reference = targets + 0.7 * rng.normal(size=targets.shape)
    if loss.startswith("spread"):
        candidate = reference + 0.15 * rng.normal(size=targets.shape)
    else:
        candidate = np.where(rng.random((rows, 1)) < 0.01, -reference, reference * 1.001)
    if kind == "queries":
        return probe, np.vstack([reference, targets]), np.vstack([candidate, targets])
    return probe, reference, candidate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=500)
    draws = parser.parse_args().draws
    for seed, setting in enumerate(SETTINGS):
        rng, checks = np.random.default_rng(seed), []
        for _ in range(draws):
            probe, *models = draw(*setting, rng)
            checks.append(check("probe", probe, *((z, Criterion()) for z in models)))
        estimates, lows = np.array([one.difference[:2] for one in checks]).T
        loss = -estimates.mean()
        passed = np.mean([replace(one, margin=loss).passed for one in checks])
        plain = np.sqrt(abs((estimates - lows) ** 2 - [one.unseen**2 for one in checks]))
        print(
            "{1} {0}, loss {2}:".format(*setting),
            f"true loss {loss:.4f}, passed {passed:.1%},",
            f"plain {np.mean(plain - estimates <= loss):.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
