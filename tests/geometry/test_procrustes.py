import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes

from phasescope import InputError
from phasescope.geometry import phase_map, procrustes_distance
from phasescope.geometry.procrustes import map_measure


def snapshots(rows, width):
    first, second = np.random.default_rng(0).normal(size=(2, rows, width)) / np.arange(1, width + 1)
    return [first + share * second for share in (0, 0.3, 1, 4)]


def unit(z):
    return (z - z.mean(axis=0)) / np.linalg.norm(z - z.mean(axis=0))


def after_best_rotation(a, b):
    return np.sum((unit(a) @ orthogonal_procrustes(unit(a), unit(b))[0] - unit(b)) ** 2)


def one_less_cka(a, b):
    first, second = unit(a) @ unit(a).T, unit(b) @ unit(b).T
    return 1 - np.sum(first * second) / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.mark.parametrize(
    ("rows", "width", "measure", "plain", "tolerance"),
    [
        (50, 3, "Procrustes", after_best_rotation, 1e-9),
        (1000, 40, "CKA", one_less_cka, 0.2),
    ],
)
def test_the_map_against_each_pair_by_itself(rows, width, measure, plain, tolerance):
    run = snapshots(rows, width)
    expected = [[plain(a, b) for a in run] for b in run]
    assert map_measure(len(run), rows, width) == measure
    np.testing.assert_allclose(phase_map(run), expected, rtol=tolerance, atol=1e-9)


@pytest.mark.parametrize("scale", [1e-200, -3, 1e200])
def test_shift_scale_and_reflection_are_ignored(scale):
    z = snapshots(50, 3)[0]
    assert procrustes_distance(z, scale * (z[:, ::-1] + 5)) == pytest.approx(0, abs=1e-12)


def test_a_collapsed_snapshot_has_a_finite_distance():
    run = [snapshots(50, 3)[0], np.full((50, 3), 0.1), np.zeros((50, 3))]
    np.testing.assert_allclose(phase_map(run), [[0, 1, 1], [1, 0, 0], [1, 0, 0]], atol=1e-12)


def test_a_shape_that_changes_is_named():
    with pytest.raises(InputError, match="snapshot 1 has the shape"):
        phase_map([np.eye(3), np.eye(4)])
