"""The paper's conjecture that many small transitions make up the rise of ARI.

ARI is a score of the whole cloud. To share out its rise, each row gets its own score: how well its
cluster matches its class (the B-cubed F score). A local transition is credited with what its rows
gained while it lasted.
"""

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.geometry.clusters import ClusterSearch, directions
from phasescope.geometry.dbscan import NOISE
from phasescope.papers import Data, Finding
from phasescope.papers.vision.seeds import IN_MOST_SEEDS, by_majority, each_seed
from phasescope.recording import Run
from phasescope.transitions import detect_local

_MANY, _CREDITED, _CONCENTRATED = 5, 0.5, 2
RULE = (
    f"{IN_MOST_SEEDS} the detector finds {_MANY} or more transitions of single classes at α = 1. "
    f"They hold {_CREDITED:.0%} of the rise in how well each row's cluster matches its class, and "
    f"at least {_CONCENTRATED} times their share of all rows and epochs."
)


def measure_local(run: Run, classes: Ints) -> Data:
    steps, clouds = np.array(run.steps), np.stack([directions(z) for z in run])
    scores = np.stack([row_scores(ClusterSearch(z, classes).clusters, classes) for z in clouds])
    found = detect_local(steps, clouds, classes)
    inside = np.zeros((len(steps) - 1, len(classes)), dtype=bool)
    for local in found:
        during = (steps[1:] > local.transition.start) & (steps[:-1] < local.transition.end)
        inside[np.ix_(during, local.rows)] = True
    gains = np.diff(scores, axis=0)
    return {
        "times": [local.transition.at for local in found],
        "credited": gains[inside].sum() / gains.sum() if gains.sum() > 0 else 0.0,
        "covered": inside.mean(),
    }


def row_scores(clusters: Ints, classes: Ints) -> Floats:
    """For each row, 2·|cluster ∩ class| / (|cluster| + |class|). An outlier is its own cluster."""
    outliers = clusters == NOISE
    clusters = np.where(outliers, clusters.max() + outliers.cumsum(), clusters)
    cells = np.unique(clusters * (classes.max() + 1) + classes, return_inverse=True)[1]
    shared, cluster_size, class_size = (np.bincount(of)[of] for of in (cells, clusters, classes))
    return 2 * shared / (cluster_size + class_size)


def judge_local(data: Data) -> Finding:
    runs = [seed["local"] for seed in data["seeds"]]
    met = [
        len(run["times"]) >= _MANY
        and run["credited"] >= max(_CREDITED, _CONCENTRATED * run["covered"])
        for run in runs
    ]
    return by_majority(
        met,
        f"{each_seed(len(run['times']) for run in runs)} local transitions hold "
        f"{each_seed((run['credited'] for run in runs), '.0%')} of the rise, in "
        f"{each_seed((run['covered'] for run in runs), '.0%')} of the rows and epochs.",
    )
