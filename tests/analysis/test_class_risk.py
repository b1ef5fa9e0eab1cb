import math
import subprocess
import sys

import numpy as np
import pytest

from phasescope import Recorder, Run, load_config, risk, train
from phasescope.analysis.scoring import scorer_for
from phasescope.core.criterion import Criterion
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe
from tests.risk.reference import blobs

Z, LABELS = blobs(120)
RISK = Criterion(metric="risk")


def score(z, labels=LABELS, **options):
    return scorer_for(Probe.of(labels=labels), z, RISK, **options).score(z)


@pytest.mark.parametrize("classes", [2, 7, 50])
def test_it_is_the_exact_risk_with_its_interval(classes):
    rng = np.random.default_rng(classes)
    labels = np.r_[classes, rng.integers(classes, size=299)]  # The first row has no positive.
    z = rng.normal(size=(classes + 1, 8))[labels] + rng.normal(size=(300, 8))
    found, exact = score(z, labels), risk.assess(z, labels, normalize=True)
    assert found.value == pytest.approx(exact.estimate, abs=5e-5)
    assert [found.low, found.high] == pytest.approx(exact.interval, abs=1e-4)
    assert found.by_class == pytest.approx(exact.measured.by_class, abs=1e-3, nan_ok=True)
    pooled = np.bincount(exact.classes.units, exact.measured.influence)
    assert np.corrcoef(found.influence, pooled)[0, 1] > 0.9999


def test_rows_past_the_reach_of_32_bits():
    z, labels = blobs(2100)
    expected = risk.u_statistic(z, labels, loss="zero-one")
    assert score(z, labels, most_rows=2100).value == pytest.approx(expected, abs=2e-5)


def test_ties_are_losses():
    z = np.eye(3)[np.random.default_rng(0).integers(3, size=120)] + np.eye(4, 3)[LABELS]
    expected = risk.assess(z, LABELS, normalize=True).estimate
    assert score(z).value == pytest.approx(expected)


@pytest.mark.parametrize("point", [0.0, 0.3])
def test_a_collapsed_snapshot_loses_every_tuple(point):
    found = score(np.full((120, 6), point, dtype=np.float32))
    assert (found.value, found.low, found.high) == (1, 1, 1)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-25, 0), (1e25, 0), (1e-4, 1)])
def test_any_scale_and_a_narrow_cone(scale, shift):
    z = (scale * Z + shift).astype(np.float32)
    found = scorer_for(Probe.of(labels=LABELS), z, RISK).score(z)
    assert found.value == pytest.approx(risk.assess(z, LABELS, normalize=True).estimate, abs=1e-4)


def test_the_rival_is_the_nearest_row_of_another_class():
    z = blobs(120, noise=0.25)[0]
    own, cosines = LABELS[:, None] == LABELS, z @ z.T
    wrong = np.where(own, -2, cosines)
    beaten = wrong.max(axis=1) >= np.where(own, cosines, 2).min(axis=1)
    assert 0 < beaten.sum() < 120
    assert score(z).rivals.tolist() == np.where(beaten, wrong.argmax(axis=1), -1).tolist()


def test_many_small_classes_are_sampled_whole():
    rng = np.random.default_rng(0)
    labels = np.arange(20_000) % 4_000
    z = rng.normal(size=(4_000, 32))[labels] + 0.05 * rng.normal(size=(20_000, 32))
    basis = scorer_for(Probe.of(labels=labels), z, RISK, most_rows=300)
    assert np.bincount(basis.codes).tolist() == [5] * 60
    assert (basis.score(z).value, len(basis.score(z).influence)) == (0, 60)


def test_large_classes_keep_their_shares():
    labels = np.repeat([0, 1, 2], [8_000, 1_990, 10])
    basis = scorer_for(Probe.of(labels=labels), np.ones((10_000, 2)))
    assert np.bincount(basis.codes) == pytest.approx([797, 198, 5], abs=1)


def test_groups_are_the_basis_without_usable_labels():
    groups = np.arange(120) // 2
    basis = scorer_for(Probe.of(labels=np.zeros(120), groups=groups), Z)
    expected = risk.assess(Z, groups)
    assert (basis.name, basis.kind) == ("pair_risk", "views")
    assert basis.score(Z).curves["pair_risk_high"] == pytest.approx(expected.interval.high, 1e-3)
    assert scorer_for(Probe(), Z) is None


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (100, 1), (0, 1e-30), (-5, 1e30)])
def test_euclidean_views_are_scored_by_their_distances(shift, scale):
    groups = np.arange(120) // 2
    z = Z[2 * groups] + np.random.default_rng(0).normal(size=Z.shape)
    distances = np.linalg.norm(z[:, None] - z, axis=2)
    farther = (distances > distances[range(120), np.arange(120) ^ 1][:, None]).sum(axis=1)
    expected = 1 - np.mean([math.comb(count, 5) for count in farther]) / math.comb(118, 5)
    basis = scorer_for(Probe.of(groups=groups, distance="euclidean"), z)
    assert basis.score((z + shift) * scale).value == pytest.approx(expected, abs=1e-4)
    assert basis.score(0 * z + shift).value == 1


def test_a_run_remembers_how_its_views_are_compared(tmp_path):
    groups = np.arange(120) // 2
    with Recorder(tmp_path / "own", probe=Probe.of(groups=groups, distance="euclidean")) as own:
        own.record(0, Z)
    assert Run(tmp_path / "own").probe.distance == "euclidean"
    with pytest.raises(InputError, match="'cosine' or 'euclidean', not 'l2'"):
        Probe.of(groups=groups, distance="l2")


@pytest.mark.parametrize("distance", ["cosine", "euclidean"])
def test_a_run_of_the_trainer_is_scored_by_the_distance_of_its_loss(tmp_path, distance):
    small = {"epochs": 1, "data.orbits": 64, "data.probe_orbits": 16, "batch_size": 32}
    train(load_config("kepler", small | {"method.distance": distance}), tmp_path)
    run = Run(tmp_path)
    assert scorer_for(run.probe, run[0]).criterion.similarity == distance


def test_views_of_one_thing_count_once():
    probe = Probe.of(labels=LABELS.repeat(3), groups=np.arange(360) // 3)
    z = Z.repeat(3, axis=0)
    assert scorer_for(probe, z, RISK).score(z).high == pytest.approx(score(Z).high)


def test_it_loads_neither_numba_nor_torch():
    code = "import sys, phasescope.analysis.measurements\n"
    code += "print({'numba', 'torch'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "set()"
