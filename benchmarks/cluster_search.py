"""The DBSCAN search over 21 radii, with ARI and AMI, against scikit-learn on one thread.

    python benchmarks/cluster_search.py              # scikit-learn at 3 radii, scaled to 21
    python benchmarks/cluster_search.py --radii 21   # scikit-learn at all of them: minutes

The points lie on the sphere, scattered around one centre for each class. Time is CPU time.
"""

import argparse
import time

import numpy as np
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score
from threadpoolctl import threadpool_limits

from phasescope.geometry.clusters import MIN_SAMPLES, ClusterSearch, directions
from phasescope.geometry.dbscan import NOISE, dbscan_labels

SPREADS = {"diffuse": 0.05, "tight": 0.005}


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def their_labels(points, radii):
    return [DBSCAN(radius, min_samples=MIN_SAMPLES).fit_predict(points) for radius in radii]


def their_scores(classes, labelings):
    pairs = [(classes[found != NOISE], found[found != NOISE]) for found in labelings]
    return [(adjusted_rand_score(*pair), adjusted_mutual_info_score(*pair)) for pair in pairs]


def compare(spread, options):
    rng = np.random.default_rng(0)
    classes = rng.integers(options.classes, size=options.points)
    centres = directions(rng.normal(size=(options.classes, 3)))
    points = directions(centres[classes] + spread * rng.normal(size=(options.points, 3)))

    search, our_total = timed(ClusterSearch, points, classes)
    labelings, ours = timed(dbscan_labels, points, search.radii, MIN_SAMPLES)
    # The middle of each equal part of the range, so that the mean cost is that of the whole.
    levels = ((np.arange(options.radii) + 0.5) * len(search.radii) / options.radii).astype(int)
    expected, theirs = timed(their_labels, points, search.radii[levels])
    _, scoring = timed(their_scores, classes, expected)
    theirs, their_total = np.array([theirs, theirs + scoring]) * len(search.radii) / len(levels)
    return (
        f"{ours:.2f} | {theirs:.1f} | {theirs / ours:.1f}× | {our_total:.2f} | {their_total:.1f} "
        f"| {their_total / our_total:.1f}× | {np.array_equal(labelings[levels], expected)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--points", type=int, default=128_000)
    parser.add_argument("--classes", type=int, default=1000)
    parser.add_argument("--radii", type=int, default=3, choices=range(1, 22), metavar="1..21")
    options = parser.parse_args()

    print(
        "| Classes | Labels, s | scikit-learn | Ratio | Scored, s | scikit-learn | Ratio | Equal |"
    )
    print("|---|---|---|---|---|---|---|---|")
    with threadpool_limits(1):
        for name, spread in SPREADS.items():
            print(f"| {name} | {compare(spread, options)} |", flush=True)


if __name__ == "__main__":
    main()
