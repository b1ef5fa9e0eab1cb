import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phasescope.analysis import snapshot_metrics
from phasescope.analysis.sample import sample_rows
from phasescope.errors import InputError
from phasescope.probe import Probe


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
