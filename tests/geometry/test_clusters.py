import numpy as np
import pytest
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from phasescope.core.errors import InputError
from phasescope.geometry.clusters import (
    ClusterSearch,
    budding_curve,
    cluster_metrics,
    count_buds,
    directions,
    search_radii,
)
from phasescope.geometry.polyhedra import corners_of

CORNER = np.arange(600) % 6


def around(centres, spread=0.01):
    return centres + spread * np.random.default_rng(0).normal(size=centres.shape)


def test_the_search_is_scikit_learn_run_at_every_radius():
    z = 7 * around(corners_of("octahedron")[CORNER], spread=0.3)
    search = ClusterSearch(z, CORNER)
    labelings = [DBSCAN(eps, min_samples=5).fit_predict(directions(z)) for eps in search.radii]
    for ours, score in [
        (search.ari, adjusted_rand_score),
        (search.ami, adjusted_mutual_info_score),
    ]:
        values = [score(CORNER[y >= 0], y[y >= 0]) if y.max() > 0 else -1 for y in labelings]
        best = labelings[np.argmax(values)]
        assert ours.value == pytest.approx(max(values))
        assert ours.radius == search.radii[np.argmax(values)]
        assert (ours.coverage, ours.clusters) == pytest.approx((np.mean(best >= 0), best.max() + 1))
        alone = np.where(best >= 0, best, 1000 + np.arange(600))
        assert ours.with_singletons == pytest.approx(score(CORNER, alone))


def test_radii_scale_with_the_number_of_points():
    assert search_radii(np.ones((128_000, 3)))[[0, -1]] == pytest.approx([0.005, 0.015])
    assert search_radii(np.ones((1_280, 3)))[[0, -1]] == pytest.approx([0.05, 0.15])


def test_an_octahedron_of_classes():
    metrics = cluster_metrics(around(corners_of("octahedron")[CORNER]), CORNER)
    assert metrics["ari"] == metrics["ami"] == metrics["ari_singletons"] == metrics["coverage"] == 1
    assert (metrics["clusters"], metrics["clusters_per_class"]) == (6, 1)
    assert metrics["polyhedron_error"] < 0.2


def test_split_classes_are_counted_and_strays_are_not():
    classes = CORNER // 2
    classes[:3] = 2
    assert (
        cluster_metrics(around(corners_of("octahedron")[CORNER]), classes)["clusters_per_class"]
        == 2
    )


def test_wide_embeddings_get_radii_of_their_own():
    metrics = cluster_metrics(around(np.eye(64)[CORNER], spread=0.05), CORNER)
    assert metrics["ari"] == 1
    assert "polyhedron_error" not in metrics


@pytest.mark.parametrize("z", [np.ones((600, 3)), np.zeros((600, 3)), np.ones((600, 32))])
def test_one_cluster_has_no_score(z):
    metrics = cluster_metrics(z, CORNER)
    assert np.isnan([metrics["ari"], metrics["ami"]]).all()
    assert metrics["clusters"] == 1


def test_a_mismatch_gives_both_counts():
    with pytest.raises(InputError, match="2 labels for 6 rows"):
        ClusterSearch(np.ones((6, 3)), ["a", "b"])


def test_budding_follows_splits_and_mergers():
    corners = corners_of("octahedron")
    stages = [CORNER // 3, CORNER // 3, np.minimum(CORNER, 3), CORNER, np.minimum(CORNER, 4)]
    assert budding_curve(around(corners[stage]) for stage in stages).tolist() == [0, 0, 2, 4, 3]


def test_a_cluster_that_condenses_from_noise_is_no_bud():
    before = np.array([0, 0, 0, 0, -1, -1])
    assert count_buds(before, np.array([0, 0, 0, 1, 1, 1])) == 0
    assert count_buds(before, np.array([0, 0, 1, 1, 1, -1])) == 1
    assert count_buds(before, np.full(6, -1)) == 0
