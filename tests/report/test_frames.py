from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from phasescope.api import analyze
from phasescope.core.history import History
from phasescope.geometry import radius
from phasescope.report.frames import Frames, project
from tests.analysis import planted


def frames_of(history, **limits):
    return Frames.of(analyze(history), **limits)


@pytest.mark.parametrize("width", [3, 40])
def test_only_real_change_moves_and_it_moves_upward(width):
    points = frames_of(
        planted.history(snapshots=planted.snapshots(width=width, jitter=0.002))
    ).points
    assert np.abs(points[:22] - points[0]).max() < 0.05
    assert np.abs(points[38:] - points[-1]).max() < 0.05
    assert points[0, :, 1].std() < 0.1
    assert np.corrcoef(points[-1, :, 1], planted.HEIGHT)[0, 1] > 0.99


def test_three_dimensions_keep_their_distances_and_their_origin():
    frames, z = frames_of(planted.history()), planted.snapshots()[7]
    shown = np.vstack([frames.points[7], frames.origins[7]])
    np.testing.assert_allclose(pdist(shown), pdist(np.vstack([z, [0, 0, 0]])) / radius(z))


def test_the_picture_does_not_jump_when_two_components_swap_places():
    base = np.linalg.qr(np.random.default_rng(0).normal(size=(300, 4)))[0]
    snapshots = [base * [3, 2, 1, fourth] for fourth in np.linspace(1.2, 0.8, 40)]
    points = frames_of(History("swap", steps=np.arange(40.0), snapshots=snapshots)).points
    assert np.abs(np.diff(points, axis=0)).max() < 0.1


def test_a_thinned_run_keeps_the_snapshots_that_are_compared():
    analysis = analyze(planted.history())
    frames = Frames.of(analysis, most_frames=4, most_points=50)
    assert set(analysis.main_transition.snapshots) <= set(frames.snapshots)
    assert frames.points.shape[1:] == (50, 3)


def test_the_last_frame_of_a_wide_cloud_is_its_three_leading_components():
    z = np.random.default_rng(0).normal(size=(200, 60)) * 0.8 ** np.arange(60) + 5
    frames = frames_of(History("wide", steps=np.arange(2.0), snapshots=[z, z]))
    left, values, _ = np.linalg.svd(z - z.mean(axis=0), full_matrices=False)
    scores = left[:, :3] * values[:3]
    np.testing.assert_allclose(pdist(frames.points[-1]), pdist(scores) / radius(scores), atol=1e-4)


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_single_precision_clouds_of_any_size_look_the_same(size):
    usual = planted.snapshots()[:3].astype(np.float32)
    first, second = (project(z, planted.ROWS, paired=True)[0] for z in (usual, usual * size))
    np.testing.assert_allclose(first, second, atol=1e-4)


def test_a_collapsing_cloud_is_drawn_shrinking():
    sizes = np.exp(-0.6 * np.maximum(np.arange(60) - 25, 0))
    snapshots = planted.snapshots()[0] * sizes[:, None, None] + 1
    radii = [radius(frame) for frame in frames_of(planted.history(snapshots=snapshots)).points]
    np.testing.assert_allclose(radii, sizes, atol=1e-6)


def test_a_cloud_is_turned_to_face_as_another_of_the_same_rows_does():
    frames = frames_of(planted.history())
    mirrored = replace(frames, points=-frames.points[..., ::-1], origins=-frames.origins[:, ::-1])
    turned = mirrored.turned_like(frames)
    np.testing.assert_allclose(turned.points, frames.points, atol=1e-9)
    np.testing.assert_allclose(turned.origins, frames.origins, atol=1e-9)
