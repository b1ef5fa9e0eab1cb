import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import erfc

from phasescope import InputError
from phasescope.transitions import detect_in_curve, search_curve, search_curves
from tests.transitions.signals import learning_curve, noise, rise

STEPS = np.arange(120.0)
STEPPED = learning_curve(STEPS) - 0.3 * rise(STEPS, 70)


def times(steps, values):
    return [found.at for found in detect_in_curve(steps, values)]


def test_a_step_has_a_time_an_interval_a_size_and_evidence():
    (found,) = detect_in_curve(STEPS, STEPPED)
    assert found.start <= found.interval[0] <= 70 <= found.interval[1] <= found.end
    assert found.at == pytest.approx(70, abs=1)
    assert found.size == pytest.approx(0.3, abs=0.04)
    assert (found.direction, found.unfinished, found.at_rate_change) == (-1, False, False)
    assert found.evidence > 4
    assert detect_in_curve(STEPS, STEPPED) == [found]


def test_smooth_curves_seldom_raise_an_alarm():
    lengths = [12, 30, 100] * 20
    curves = [(np.arange(n), learning_curve(np.arange(n), seed)) for seed, n in enumerate(lengths)]
    assert np.mean([bool(times(*curve)) for curve in curves]) <= 0.05


def test_planted_steps_are_found_and_their_intervals_cover():
    covered = []
    for seed, at in enumerate(np.random.default_rng(0).uniform(40, 100, 30)):
        found = detect_in_curve(STEPS, learning_curve(STEPS, seed) + 0.15 * rise(STEPS, at))
        covered.append(any(low <= at <= high for low, high in (t.interval for t in found)))
    assert np.mean(covered) >= 0.9


def test_each_of_several_steps_is_found():
    values = noise(120, 1) + rise(STEPS, 30) - 0.5 * rise(STEPS, 60) + rise(STEPS, 95)
    assert times(STEPS, values) == pytest.approx([30, 60, 95], abs=1)


@pytest.mark.parametrize(
    "values",
    [
        np.ones(120),
        STEPS,
        np.exp(-STEPS),
        np.cos(np.pi * STEPS / 120),
        np.round(1 - np.exp(-STEPS / 40), 2),
        learning_curve(STEPS) + (STEPS == 60),
        learning_curve(STEPS) + (STEPS >= 60) * np.exp((60 - STEPS) / 3),
        np.repeat(learning_curve(STEPS[:24]), 5),
    ],
    ids=["flat", "line", "opening fall", "schedule", "rounded", "spike", "recovery", "repeated"],
)
def test_what_is_no_transition(values):
    assert times(STEPS, values) == []


def test_units_of_time_and_value_do_not_matter():
    (plain,), (scaled,) = times(STEPS, STEPPED), times(1000 * STEPS + 5, 7 - 1e6 * STEPPED)
    assert scaled == pytest.approx(1000 * plain + 5, abs=100)


def test_uneven_and_logarithmic_spacing():
    uneven = np.cumsum(np.random.default_rng(0).integers(1, 8, 100)).astype(float)
    for steps in (uneven, np.geomspace(1, 1e4, 100)):
        assert times(steps, learning_curve(steps)) == []
        (found,) = times(steps, learning_curve(steps) + 0.5 * (steps > steps[60]))
        assert steps[60] <= found <= steps[61]


def test_a_drop_of_decades_is_found_on_a_log_scale():
    loss = np.exp(-STEPS / 20 - 7 * rise(STEPS, 90) + noise(120, 2, size=0.1))
    assert times(STEPS, loss) == pytest.approx([90], abs=1.5)


def test_twelve_readings_are_enough_and_eleven_are_not():
    values = noise(12, 0) + (STEPS[:12] > 5)
    assert times(STEPS[:12], values) == pytest.approx([5.5], abs=0.5)
    assert times(STEPS[:11], values[:11]) == []


def test_a_change_under_way_is_unfinished():
    (found,) = detect_in_curve(STEPS, learning_curve(STEPS) + rise(STEPS, 118, 2))
    assert found.unfinished


def test_a_step_at_a_jump_of_the_rate_is_marked():
    marks = [detect_in_curve(STEPS, STEPPED, [jump])[0].at_rate_change for jump in (68, 30)]
    assert marks == [True, False]


def test_a_faint_step_is_found_where_the_rate_is_known_to_have_jumped():
    def share_found(height, jumps):
        curves = (learning_curve(STEPS, seed) - height * (STEPS > 70) for seed in range(20))
        return np.mean([bool(detect_in_curve(STEPS, values, jumps)) for values in curves])

    assert share_found(0.04, [70]) >= share_found(0.04, []) + 0.3
    assert share_found(0, [70]) <= 0.05


def test_the_last_digit_of_single_precision_is_no_step():
    assert times(STEPS, np.where(STEPS < 60, 0.1, float(np.float32(0.1)))) == []


def test_a_long_log_is_pooled_and_its_step_still_placed_exactly():
    steps = np.arange(50_000.0)
    (found,) = times(steps, learning_curve(steps) + 0.3 * (steps > 31_234))
    assert found == pytest.approx(31_234.5, abs=1)


def test_gaps_repeats_and_containers():
    expected = times(STEPS, STEPPED)
    assert times(range(120), torch.tensor(STEPPED)) == expected
    assert times(pd.Series(STEPS[::-1]), list(STEPPED[::-1])) == expected
    assert (
        times([*STEPS[:50], *STEPS, 120, 121], [*np.zeros(50), *STEPPED, None, np.inf]) == expected
    )


@pytest.mark.parametrize(
    ("values", "cause"),
    [(STEPPED[1:], "120 steps but 119"), (np.ones((120, 2)), "shape"), (["a"] * 120, "numbers")],
)
def test_bad_values_are_named(values, cause):
    with pytest.raises(InputError, match=cause):
        detect_in_curve(STEPS, values)


@pytest.mark.parametrize("at", [4, 6, 8])
def test_an_early_step_is_found(at):
    assert times(STEPS, noise(120, at) + 0.3 * (at <= STEPS)) == pytest.approx([at - 0.5], abs=0.5)


def test_a_jolt_in_the_opening_fall_is_no_step():
    steps = np.arange(250.0)
    jolt = noise(250, 0, size=0.002) - 0.3 * (steps >= 16)
    assert times(steps, jolt) == pytest.approx([15.5], abs=0.5)
    assert times(steps, jolt + 3 * np.exp(-steps / 12)) == []


def test_a_densely_recorded_opening_fall_is_no_step_but_a_later_early_change_is():
    steps = np.r_[np.arange(0, 3, 0.05), np.arange(3, 30, 1), np.arange(30, 1000, 5)]
    loss = noise(len(steps), 0) - 4 * rise(steps, 2, 0.1) - rise(steps, 14, 0.5)
    found = search_curve(steps, loss)
    assert [step.at for step in found.steps] == pytest.approx([14], abs=1)
    assert 2 < found.searched[0] < 3


@pytest.mark.parametrize("period", [14, 22, 30])
def test_a_loss_that_rings_has_no_step(period):
    steps = np.arange(250.0)
    assert times(steps, 2 + np.exp(-steps / 25) * np.cos(2 * np.pi * steps / period)) == []


def test_a_score_that_jumps_from_nearly_zero_has_a_step():
    score = 0.75 * rise(STEPS, 25, 1.6) * np.exp(noise(120, 0, size=0.03))
    assert times(STEPS, score) == pytest.approx([25], abs=1)


def test_a_first_rise_soon_after_the_start_is_the_opening_unless_that_is_known_to_be_past():
    score = 0.75 * rise(STEPS, 11, 1.6) * np.exp(noise(120, 0, size=0.03))
    assert times(STEPS, score) == []
    (found,) = search_curve(STEPS, score, opening_end=2).steps
    assert found.at == pytest.approx(11, abs=1)
    log = search_curves({"logged": (STEPS, score), "r2": (STEPS, score)}, opening_ends={"r2": 2})
    assert [list(step.curves) for step in log.steps] == [["r2"]]


def test_a_decay_that_is_rounded_to_its_last_digit_has_no_step():
    steps = np.arange(600.0)
    assert times(steps, np.round(np.exp(-steps / 50 + noise(600, 0, size=0.03)), 4)) == []


def test_a_steady_fall_that_ends_in_a_cliff_of_decades_is_a_step():
    grokking = erfc(STEPS / 15) * np.exp(noise(120, 0)) * rise(-STEPS, -20, 0.3) + 1e-6
    assert times(STEPS, grokking) == pytest.approx([22], abs=2)


def test_the_size_of_a_step_on_a_log_scale_is_in_the_curves_own_units():
    loss = np.exp(noise(120, 0, size=0.05)) * (100 * np.exp(-STEPS / 3) + 0.01 / 50 ** (STEPS > 80))
    (found,) = detect_in_curve(STEPS, loss)
    assert found.size == pytest.approx(0.0098, rel=0.15)


def test_a_spike_with_a_long_recovery_is_a_spike_and_no_second_step():
    steps = np.arange(600.0)
    spike = np.where(steps >= 400, 0.15 * np.exp((400 - steps) / 12), 0) + (steps == 400)
    loss = (0.03 + 0.45 * rise(-steps, -200, 2) + spike) * np.exp(noise(600, 0, 0.06, memory=0))
    found = search_curve(steps, loss)
    assert [step.at for step in found.steps] == pytest.approx([200], abs=5)
    ((at, end),) = [(spike.at, spike.end) for spike in found.spikes]
    assert at == 400
    assert 410 < end < 480


def test_short_spiky_curves_seldom_give_strong_evidence():
    strong = 0
    for seed in range(40):
        rng, values = np.random.default_rng(seed), learning_curve(STEPS[:30], seed)
        for start in rng.integers(0, 26, 2):
            values[start : start + rng.integers(1, 4)] += rng.normal(0, 0.2)
        strong += any(found.evidence >= 4 for found in detect_in_curve(STEPS[:30], values))
    assert strong == 0


def test_a_sawtooth_has_no_step():
    steps = np.arange(200.0)
    assert times(steps, learning_curve(steps) + 0.1 * (steps % 20) / 20) == []


def test_evenly_spaced_drops_are_periodic_and_another_among_them_is_not():
    steps = np.arange(1000)
    wobble = np.random.default_rng(0).normal(0, 0.004, 1000)
    teeth = 2 - steps / 1000 + 0.04 * (steps % 166) / 166 + wobble
    found = detect_in_curve(steps, teeth - 0.2 * (steps >= 580))
    assert [round(step.at, -1) for step in found if not step.periodic] == [580]
    assert sum(step.periodic for step in found) >= 3
    uneven = 2 + wobble - 0.1 * np.searchsorted([200, 330, 700], steps)
    stairs = [step for step in detect_in_curve(steps, uneven) if step.size > 0.05]
    assert [step.periodic for step in stairs] == [False] * 3


def test_a_tooth_is_periodic_even_if_the_others_are_too_faint_to_be_found():
    steps, lone = np.arange(300), 0
    for seed in range(12):
        loss = 2 - steps / 300 + 0.05 * (steps % 37) / 37 + noise(300, seed, memory=0)
        found = detect_in_curve(steps, loss)
        assert all(step.periodic for step in found)
        lone += len(found) in (1, 2)
    assert lone


def test_steps_at_the_ends_of_epochs_are_marked():
    loss = noise(120, 0) - 0.3 * (STEPS > 40) - 0.3 * (STEPS > 60) - 0.3 * (STEPS > 80)
    found = detect_in_curve(STEPS, loss, epoch_ends=[40, 80, 120])
    assert [step.at_epoch_boundary for step in found] == [True, False, True]


def test_a_step_in_several_curves_is_one_happening():
    steps = np.arange(1000.0)
    loss = learning_curve(steps) - 0.3 * (steps > 501)
    accuracy = noise(100, 1) + 0.2 * (steps[::10] > 499)
    (found,) = search_curves({"loss": (steps, loss), "accuracy": (steps[::10], accuracy)}).steps
    assert set(found.curves) == {"loss", "accuracy"}
    assert found.curves["loss"].at == pytest.approx(501.5, abs=1)


def test_a_second_fit_of_the_opening_is_no_step_but_the_same_drop_after_a_phase_is():
    steps = np.arange(30.0)
    fall = noise(30, 0, size=0.005) + 1.5 * (steps < 1)
    assert times(steps, fall - (steps >= 4)) == []
    assert times(steps, fall - (steps >= 12)) == pytest.approx([11.5], abs=0.5)
