import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from phasescope import InputError
from phasescope.geometry import phase_map, procrustes_distance
from phasescope.transitions import State, Transition, detect, detect_in_features
from phasescope.transitions.embeddings import joined
from tests.transitions.signals import clustered, noise, rise, run_of, walk_of_weights

STEPS = np.arange(100.0)
DENSE_START = np.r_[np.arange(0, 3, 0.1), np.arange(3, 60), np.arange(60, 1000, 10)]
OPENING = 2 * np.exp(-STEPS / 3)


def detection(snapshots):
    return detect(STEPS[: len(snapshots)], phase_map(snapshots))


@pytest.mark.parametrize("width", [2, 3, 200])
def test_a_change_of_shape_divides_the_run_into_phases(width):
    found = detection(run_of(OPENING, 0.6 * rise(STEPS, 55, 1.5), width=width))
    (transition,) = found.transitions
    assert transition.interval[0] <= 55 <= transition.interval[1]
    edges = [(phase.start, phase.end) for phase in found.phases]
    assert edges == [(0, transition.start), (transition.end, 99)]
    assert found.state == State.SETTLED
    assert 20 + found.change[20:].argmax() == pytest.approx(55, abs=2)


@pytest.mark.parametrize("seed", range(4))
def test_a_broad_change_is_found_among_slow_noise_in_many_directions(seed):
    wander = [noise(100, 12 * seed + direction, 0.05, memory=0.9) for direction in range(12)]
    smooth = run_of(OPENING, *wander, jitter=0.2, seed=seed)
    assert detection(smooth).transitions == []
    changing = run_of(OPENING, *wander, 0.6 * rise(STEPS, 55, 5), jitter=0.2, seed=seed)
    assert [found.at for found in detection(changing).transitions] == pytest.approx([55], abs=6)


def test_the_size_is_the_distance_between_the_two_shapes():
    snapshots = run_of(0.6 * rise(STEPS, 55))
    (transition,) = detection(snapshots).transitions
    before, after = snapshots[:40].mean(axis=0), snapshots[70:].mean(axis=0)
    assert transition.size == pytest.approx(procrustes_distance(before, after), rel=0.1)


def test_two_transitions():
    found = detection(run_of(OPENING, rise(STEPS, 35), rise(STEPS, 70))).transitions
    assert [transition.at for transition in found] == pytest.approx([35, 70], abs=1)


def test_two_stages_are_one_transition_unless_a_phase_lies_between_them():
    first, second, late = (
        Transition(start + 10, start, start + 20, size, (start + 8, start + 12), 3)
        for start, size in ((100, 0.04), (130, 0.16), (220, 0.1))
    )
    both, apart = joined([late, second, first], size_of=lambda change: change.end - change.start)
    assert (both.start, both.at, both.end) == pytest.approx((100, 130, 150))
    assert (both.size, both.interval, apart) == (50, (108, 142), late)


def test_a_sudden_turn_shift_or_rescaling_is_no_transition():
    snapshots = run_of(OPENING)
    snapshots[50:] = 9 + 40 * snapshots[50:] @ np.linalg.qr(np.arange(9).reshape(3, 3) ** 2).Q
    assert detection(snapshots).transitions == []


@pytest.mark.parametrize(
    ("course", "state"),
    [
        (OPENING, State.SETTLED),
        (3.0 * (np.abs(STEPS - 50) < 2), State.SETTLED),
        (STEPS / 50, State.DRIFTING),
    ],
    ids=["opening fall", "spike", "large drift"],
)
def test_one_phase(course, state):
    found = detection(run_of(course))
    assert (found.transitions, len(found.phases), found.state) == ([], 1, state)


def test_drifting_runs_seldom_raise_an_alarm():
    drifts = (np.log1p(STEPS[:60]) / 4, np.cos(np.pi * STEPS[:60] / 60) / 3)
    alarms = [bool(detection(run_of(*drifts, seed=seed)).transitions) for seed in range(20)]
    assert np.mean(alarms) <= 0.05


def test_a_walk_of_the_weights_seldom_raises_an_alarm_and_is_not_settled():
    runs = [detection(walk_of_weights(60, seed)) for seed in range(10)]
    assert sum(bool(run.transitions) for run in runs) <= 1
    assert {run.state for run in runs} == {State.DRIFTING}


def test_a_run_that_froze_is_settled():
    assert detection(run_of(np.minimum(STEPS, 85) / 50, jitter=0)).state == State.SETTLED


@pytest.mark.parametrize("moments", [[4], [8], [44, 50, 56], [46, 50, 54]])
def test_early_and_close_changes_are_each_found(moments):
    found = detection(run_of(*(1.0 * (at <= STEPS) for at in moments), width=8)).transitions
    assert [transition.end for transition in found] == moments


def test_close_changes_between_unrelated_shapes_seldom_pass_for_a_spike():
    found = 0
    for rng in map(np.random.default_rng, range(10)):
        shapes = rng.normal(size=(4, 200, 8))[np.searchsorted([46, 50, 54], STEPS, side="right")]
        changes = detection(shapes + rng.normal(0, 0.02, shapes.shape)).transitions
        found += [change.end for change in changes] == [46, 50, 54]
    assert found >= 9


@pytest.mark.parametrize("at", [15, 40])
def test_a_dense_start_shows_where_the_opening_ends_and_a_change_soon_after_it(at):
    steps = DENSE_START
    snapshots = run_of(2 * rise(steps, 1.5, 0.2), 0.6 * rise(steps, at, 1))
    found = detect(steps, phase_map(snapshots))
    assert 1.5 <= found.opening_end < found.searched[0] < 3
    assert [transition.at for transition in found.transitions] == pytest.approx([at], abs=1)


def test_a_fall_in_two_stages_is_all_opening_even_if_the_first_is_faster():
    stages = rise(DENSE_START, 0.5, 0.1), 1.2 * rise(DENSE_START, 2.2, 0.1)
    found = detect(DENSE_START, phase_map(run_of(*stages)))
    assert found.transitions == []
    assert found.searched[0] < 2


@pytest.mark.parametrize(("height", "width", "count"), [(0.1, 3, 0), (0.3, 3, 1), (0.1, 0.1, 1)])
def test_a_very_small_change_must_be_sharp(height, width, count):
    snapshots = run_of(OPENING, height * rise(STEPS, 55.5, width), jitter=0.01)
    assert len(detection(snapshots).transitions) == count


def test_an_early_break_in_a_run_with_no_opening_fall_is_not_taken_for_one():
    steps = np.r_[np.arange(16), np.arange(16, 128, 8), np.arange(128, 8000, 64)]
    (found,) = detect(steps, phase_map(run_of(1.0 * (steps > 600), jitter=0.002))).transitions
    assert found.start < 600 < found.end


@pytest.mark.parametrize("seed", range(3))
def test_a_change_under_dropout_is_found(seed):
    snapshots = run_of(OPENING, 0.5 * (STEPS >= 50), width=32, seed=seed)
    snapshots *= np.random.default_rng(seed).random(snapshots.shape) > 0.1
    assert [found.at for found in detection(snapshots).transitions] == pytest.approx([49.5], abs=1)


def test_a_sawtooth_is_no_transition():
    assert detection(run_of(OPENING, 0.2 * (STEPS % 25) / 25)).transitions == []


def test_a_spike_is_reported_and_the_stretch_searched_is_named():
    found = detection(run_of(OPENING, 1.0 * (STEPS == 60)))
    assert [(spike.start, spike.at, spike.end) for spike in found.spikes] == [(59, 60, 61)]
    assert (found.transitions, found.searched) == ([], (3, 96))


def test_features_give_what_their_map_gives():
    steps = np.arange(600.0)
    features = clustered(600, seed=0)[0][:, :10].reshape(600, -1) + rise(steps, 400, 3)[:, None]
    (fast,) = detect_in_features(steps, features).transitions
    (plain,) = detect(steps, squareform(pdist(features, "sqeuclidean"))).transitions
    assert fast.at == pytest.approx(400, abs=3)
    assert (fast.at, fast.size) == pytest.approx((plain.at, plain.size), rel=1e-3)


def test_a_run_that_ends_in_a_transition():
    found = detection(run_of(OPENING, rise(STEPS, 98, 2)))
    assert [transition.unfinished for transition in found.transitions] == [True]
    assert (found.state, len(found.phases)) == (State.IN_TRANSITION, 1)


def test_too_few_snapshots_cannot_tell():
    snapshots = run_of(1.0 * (STEPS[:12] > 5))
    assert len(detection(snapshots).transitions) == 1
    assert detection(snapshots[:11]).state == State.UNKNOWN


def test_identical_snapshots_are_settled():
    assert detection(run_of(0 * STEPS, jitter=0)).state == State.SETTLED


def test_bad_steps_and_maps_are_named():
    with pytest.raises(InputError, match="3×3"):
        detect([0, 1, 2], np.zeros((4, 4)))
    with pytest.raises(InputError, match="snapshot 2 has the step 1"):
        detect([0, 1, 1], np.zeros((3, 3)))
