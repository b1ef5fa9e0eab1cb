import numpy as np
import pytest

from phasescope.transitions import Transition
from phasescope.transitions.contrast import evidence_by_contrast
from phasescope.transitions.findings import SIGNIFICANT

STEPS = np.arange(60.0)
CHANGE = Transition(29.5, 29, 30, 0, (29, 30), 9)


def evidence(lengths):
    """Of a walk that takes each of its moves in a new direction."""
    points = np.tril(np.ones((60, 60))) * lengths

    def separation(before, after):
        return np.sum((points[before].mean(axis=0) - points[after].mean(axis=0)) ** 2)

    return evidence_by_contrast(CHANGE, STEPS, separation)


def with_jump(size):
    return np.where(STEPS == 30, size, 1.0)


def test_a_move_like_all_others_is_no_transition_and_a_larger_one_has_more_evidence():
    same, larger, largest = (evidence(with_jump(size)) for size in (1, 4, 20))
    assert same < SIGNIFICANT < larger < largest


def test_the_size_of_the_whole_walk_does_not_matter():
    assert evidence(1e-3 * with_jump(5)) == pytest.approx(evidence(with_jump(5)))


def test_a_fast_opening_does_not_count_against_a_later_change():
    opened = np.where(STEPS < 10, 50, with_jump(5))
    assert evidence(opened) == pytest.approx(evidence(with_jump(5)))


def test_other_transitions_beyond_calm_sides_do_not_count_against_a_change():
    assert evidence(np.where(np.abs(STEPS - 30) <= 3, with_jump(8), 20)) > SIGNIFICANT


def test_the_last_move_of_a_walk_that_then_stops_is_no_transition():
    assert evidence(np.where(STEPS <= 30, 1, 0.01)) < SIGNIFICANT
