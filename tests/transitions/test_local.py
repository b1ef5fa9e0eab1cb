import numpy as np
import pytest

from phasescope import InputError, analyze
from phasescope.transitions import Transition, detect_local
from tests.transitions.signals import clustered, walk_of_weights

STEPS = np.arange(60.0)


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("every", [20, 40], ids=["moves", "splits"])
def test_one_class_of_twenty_is_found_with_its_members(labelled, every):
    clouds, labels = clustered(60, seed=1)
    clouds[35:, 3::every] += 0.7
    turned = clouds @ np.linalg.qr(np.random.default_rng(0).normal(size=(60, 16, 16))).Q
    (found,) = detect_local(STEPS, turned, labels if labelled else None)
    assert (found.transition.start, found.transition.end) == (34, 35)
    assert sorted(found.rows) == list(range(3, 200, every))
    assert found.parts == ((3,) if labelled else ())


def test_parts_are_grouped_by_time_and_ranked_by_size():
    clouds, labels = clustered(60, seed=2)
    clouds[25:, labels == 1] += 0.4
    clouds[45:, labels == 5] += 0.7
    clouds[45:, labels == 9] -= 0.7
    found = detect_local(STEPS, clouds, labels)
    assert [(each.transition.end, set(each.parts)) for each in found] == [(45, {5, 9}), (25, {1})]


def test_a_change_of_all_rows_is_not_local():
    clouds, labels = clustered(60, seed=3)
    clouds[35:] += np.random.default_rng(0).normal(0, 0.5, clouds.shape[1:])
    assert detect_local(STEPS, clouds, labels) == []


def test_during_a_wider_change_a_part_must_make_up_most_of_it():
    clouds, labels = clustered(60, seed=3)
    clouds[35:] += np.random.default_rng(0).normal(0, 0.3, clouds.shape[1:])
    clouds[35:, labels == 3] += 0.8
    whole = [Transition(34.5, 34, 35, 0.1, (34, 35), 9)]
    assert [found.parts for found in detect_local(STEPS, clouds, labels)] == [(3,)]
    assert detect_local(STEPS, clouds, labels, whole=whole) == []


@pytest.mark.parametrize("seed", range(3))
def test_calm_and_walking_runs_have_none(seed):
    assert detect_local(STEPS, clustered(60, seed)[0]) == []
    assert detect_local(STEPS, walk_of_weights(60, seed)) == []


def test_the_event_names_the_classes_that_parted():
    clouds, labels = clustered(60, seed=4)
    centres = [clouds[-1, labels == code].mean(axis=0) for code in (3, 8)]
    clouds[:35, labels == 8] += centres[0] - centres[1]
    (event,) = [e for e in analyze(clouds, labels=labels).events if e.kind != "gradual"]
    assert "classes 3 and 8 parted" in event.words


def test_bad_input_is_named():
    clouds, labels = clustered(60, seed=0)
    with pytest.raises(InputError, match="59 steps need"):
        detect_local(STEPS[1:], clouds)
    with pytest.raises(InputError, match="200 integers"):
        detect_local(STEPS, clouds, labels[1:])
    with pytest.raises(InputError, match="NaN"):
        detect_local(STEPS, clouds * np.nan)
