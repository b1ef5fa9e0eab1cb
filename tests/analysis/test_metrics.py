import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from phasescope import geometry
from phasescope.analysis.measurements import snapshot_metrics
from phasescope.analysis.sample import sample_rows
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe, Retrieval
from phasescope.geometry.procrustes import short_sketch


def test_a_recorder_knows_the_metrics_without_loading_scipy():
    program = "import sys, phasescope.recording.recorder; sys.exit('scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_sample_keeps_each_classs_share_and_its_rarest_class():
    labels = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [9000, 999, 1]))
    probe = Probe.of(labels=labels)
    rows = sample_rows(probe, np.arange(10_000), 100)
    np.testing.assert_allclose(np.bincount(labels[rows]), [89, 10, 1], atol=1)
    assert 2 in labels[rows]
    np.testing.assert_array_equal(rows, sample_rows(probe, np.arange(10_000), 100))


def test_a_sample_keeps_views_in_pairs():
    groups = np.tile(np.arange(5000), 2)
    rows = sample_rows(Probe.of(groups=groups), np.arange(10_000), 100)
    assert set(np.unique(groups[rows], return_counts=True)[1]) == {2}


def test_noise_scores_chance_although_it_is_wide_and_its_views_are_copies():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(100), 6)
    z = random.normal(size=(100, 800))[groups] + random.normal(0, 0.01, (600, 800))
    probe = Probe.of(labels=groups % 2, groups=groups, latents={"x": random.random(600)})
    metrics = snapshot_metrics(z, probe)
    assert metrics["knn_accuracy"] < 0.65
    assert metrics["linear_probe_accuracy"] < 0.65
    assert metrics["r2/x"] < 0.3


def test_separate_classes_score_one_and_a_class_of_one_row_does_no_harm():
    labels = [*"ab" * 50, "alone"]
    z = np.random.default_rng(0).normal(size=(101, 4)) + np.array([0, 50] * 50 + [200])[:, None]
    metrics = snapshot_metrics(z.tolist(), Probe.of(labels=labels))
    assert metrics["knn_accuracy"] == metrics["linear_probe_accuracy"] == 100 / 101


def test_the_measure_of_quality_is_among_the_metrics_to_log():
    queries = np.eye(4) + 0.1
    probe = Probe(retrieval=Retrieval.of(4, 4))
    metrics = snapshot_metrics(np.vstack([queries, queries[[0, 1, 3, 2]]]), probe)
    assert (metrics["recall@1"], metrics["mrr"]) == (0.5, 0.625)
    assert snapshot_metrics(queries.repeat(9, 0), Probe.of(labels=np.arange(36) // 9))["risk"] == 0


@given(
    rows=st.integers(1, 25),
    width=st.integers(1, 6),
    levels=st.integers(1, 4),
    scale=st.sampled_from([1e-30, 1, 1e30]),
    seed=st.integers(0, 99),
)
def test_tiny_repetitive_and_extreme_snapshots_give_numbers_and_no_warning(
    rows, width, levels, scale, seed
):
    random = np.random.default_rng(seed)
    z = (scale * random.integers(levels, size=(rows, width))).astype(np.float32)
    labels, groups, latent = random.integers(3, size=(3, rows))
    metrics = snapshot_metrics(z, Probe.of(labels=labels, groups=groups, latents=latent))
    assert 0 <= metrics["effective_rank"] <= width + 1e-9


def test_labels_of_another_length_are_refused():
    with pytest.raises(InputError, match="3 labels for 4 rows"):
        snapshot_metrics(np.eye(4), Probe.of(labels=[0, 1, 1]))


@pytest.mark.parametrize("classes", [100, 4000])
def test_many_small_classes_that_are_well_apart_score_one(classes):
    random, labels = np.random.default_rng(0), np.arange(5 * classes) % classes
    z = random.normal(size=(classes, 32))[labels] + 0.05 * random.normal(size=(len(labels), 32))
    metrics = snapshot_metrics(z.astype("f4"), Probe.of(labels=labels))
    assert min(metrics["knn_accuracy"], metrics["linear_probe_accuracy"]) > 0.99


def test_a_sample_of_many_small_classes_takes_whole_ones():
    labels = np.arange(5000) % 1000
    rows = sample_rows(Probe.of(labels=labels), np.arange(5000), 500, least=10)
    assert np.unique(labels[rows], return_counts=True)[1].tolist() == [5] * 100


@pytest.mark.parametrize("shape", [(200, 3), (60, 100), (400, 300), (280, 400)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_shared_decompositions_give_what_plain_formulas_do(shape, dtype):
    random = np.random.default_rng(0)
    z = (random.normal(size=shape) * 0.8 ** np.arange(shape[1]).clip(max=25) + 0.5).astype(dtype)
    metrics, exact = snapshot_metrics(z), z.astype("f8")
    shares = (raw := np.linalg.svd(exact, compute_uv=False)) / raw.sum()
    centred = np.linalg.svd(exact - exact.mean(axis=0), compute_uv=False)
    gaps = np.sort(cdist(exact, exact), axis=1)[sample_rows(Probe(), np.arange(len(z)), 256), 1:11]
    expected = {
        "effective_rank": np.exp(-shares @ np.log(shares)),
        "radius": np.linalg.norm(centred) / len(z) ** 0.5,
        "singular_value/1": centred[0] / np.linalg.norm(centred),
        "singular_value/3": centred[2] / np.linalg.norm(centred),
        "intrinsic_dimension": 1 / np.log(gaps[:, -1:] / gaps[:, :-1]).mean(),
    }
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, rel=1e-4)


def test_short_sketches_lie_as_far_apart_as_one_less_cka():
    random = np.random.default_rng(0)
    first, other = (z - z.mean(axis=0) for z in random.normal(size=(2, 600, 40)))
    for share in (0.2, 0.5, 1.0):
        second = first + share * other
        distance = np.sum((short_sketch(first) - short_sketch(second)) ** 2)
        assert distance == pytest.approx(1 - geometry.cka(first, second), rel=0.15)
