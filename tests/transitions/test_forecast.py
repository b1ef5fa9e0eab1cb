import numpy as np
import pytest

from phasescope.core.errors import InputError
from phasescope.recording.spacing import is_snapshot_step
from phasescope.transitions.forecast import forecast

EPOCHS = np.arange(201.0)


def heading_for(jump, seed=0, steps=EPOCHS):
    """A score that idles near 0.01 and then grows exponentially, to pass one half at `jump`."""
    noise = np.exp(np.random.default_rng(seed).normal(0, 0.15, len(steps)))
    odds = (0.01 + np.exp((steps - jump) / 25)) * noise
    return odds / (1 + odds)


def warnings_of(steps, values, **options):
    made = (forecast(steps[:end], values[:end], **options) for end in range(2, len(steps), 4))
    return [each for each in made if each]


@pytest.mark.parametrize("seed", range(5))
def test_an_exponential_rise_is_foreseen_while_the_score_is_still_low(seed):
    values = heading_for(250, seed)
    coming = forecast(EPOCHS, values)
    assert values.max() < 0.2
    assert EPOCHS[-1] < coming.interval[0] < 250 < coming.interval[1]
    assert coming.at == pytest.approx(250, abs=20)


@pytest.mark.parametrize(
    "values",
    [
        np.full(201, 0.08),
        np.zeros(201),
        0.45 * (1 - np.exp(-EPOCHS / 60)),
        0.002 * EPOCHS,
        0.3 * np.exp(-EPOCHS / 40),
        np.interp(EPOCHS, [0, 60, 100, 160, 200], [0.1, 0.1, 0.01, 0.1, 0.1]),
    ],
    ids=["flat", "zero", "ordinary learning", "straight", "falling", "recovery from a dip"],
)
def test_other_curves_never_get_a_warning(values):
    noise = np.exp(np.random.default_rng(0).normal(0, 0.1, len(values)))
    assert not warnings_of(EPOCHS, values * noise)


def test_guessing_is_hardly_ever_taken_for_a_rise():
    guesses = np.random.default_rng(0).binomial(200, 0.5, (40, len(EPOCHS))) / 200
    assert sum(bool(warnings_of(EPOCHS, run, chance=0.5)) for run in guesses) <= 2


@pytest.mark.parametrize("end", [0.06, 0.3], ids=["fell back", "stood still"])
def test_a_rise_that_is_over_has_no_forecast(end):
    assert forecast(EPOCHS, np.interp(EPOCHS, [0, 90, 120, 200], [0.01, 0.01, 0.3, end])) is None


def test_a_jump_that_has_come_is_not_forecast():
    assert forecast(EPOCHS, heading_for(150)) is None


def test_the_forecast_follows_the_clock_and_the_level_of_chance():
    values = heading_for(250)
    plain = forecast(EPOCHS, values)
    moved = forecast(1000 + 20 * EPOCHS, 0.25 + 0.75 * values, chance=0.25)
    assert moved.interval == pytest.approx(1000 + 20 * np.array(plain.interval))


def test_missing_readings_and_uneven_steps_are_taken():
    steps = np.unique(np.geomspace(1, 200, 200).round())
    values = heading_for(250, steps=steps)
    values[::7] = np.nan
    low, high = forecast(steps, values).interval
    assert low < 250 < high


def test_the_dense_readings_of_the_first_epochs_give_no_warning():
    steps = np.array([step for step in range(200) if is_snapshot_step(step, 20)]) / 20
    assert len(steps) > 40
    assert not warnings_of(steps, 0.005 * np.exp(steps / 3))


def test_there_is_no_forecast_where_the_later_half_has_too_few_readings():
    steps = np.r_[np.arange(100.0), 120, 160, 200]
    assert forecast(steps, heading_for(250, steps=steps)) is None


@pytest.mark.parametrize(
    ("steps", "values", "cause"),
    [([0, 1], [0.1], "one value"), ([1, 0], [0, 0], "increasing"), ([0, 1], [3, 40], "percentage")],
)
def test_bad_input_is_named(steps, values, cause):
    with pytest.raises(InputError, match=cause):
        forecast(steps, values)
