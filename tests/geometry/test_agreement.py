import numpy as np
import pytest
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from phasescope.geometry.contingency import Contingency


def labelings():
    rng = np.random.default_rng(0)
    classes = rng.geometric(0.2, size=400)
    yield classes, rng.integers(30, size=400)
    yield classes, np.where(rng.random(400) < 0.7, classes // 2, rng.integers(40, size=400))
    yield classes, classes.max() - classes
    yield classes, np.arange(400)
    yield np.zeros(400, dtype=int), classes
    yield (rng.random(400) < 0.9).astype(np.uint8), (rng.random(400) < 0.8).astype(int)
    yield np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])


@pytest.mark.parametrize(("classes", "clusters"), list(labelings()))
def test_scores_are_those_of_scikit_learn(classes, clusters):
    table = Contingency.of(classes, clusters)
    ours = table.adjusted_rand_index(), table.adjusted_mutual_information()
    theirs = adjusted_rand_score(classes, clusters), adjusted_mutual_info_score(classes, clusters)
    assert ours == pytest.approx(theirs, abs=1e-10)


def test_pair_counts_do_not_overflow():
    classes, clusters = np.arange(300_000) % 2, np.arange(300_000) % 4
    ours = Contingency.of(classes, clusters).adjusted_rand_index()
    assert ours == pytest.approx(adjusted_rand_score(classes, clusters))
