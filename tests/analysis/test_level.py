import numpy as np
import pytest
from scipy.stats import multivariate_t

from phasescope.analysis import level as model
from phasescope.analysis.level import Level
from phasescope.analysis.selection import select
from phasescope.analysis.series import CurveSeries
from phasescope.core.criterion import Criterion
from phasescope.core.history import Curve, History

LOSS = Criterion(metric="val_loss", better="lower")


def wavering(count, memory, rng):
    """A loss that settles at 0.5, with AR(1) noise whose deviation is 0.01."""
    noise = rng.normal(size=count)
    for now in range(1, count):
        noise[now] = memory * noise[now - 1] + (1 - memory**2) ** 0.5 * noise[now]
    return 0.5 + np.exp(-12 * np.arange(1, count + 1) / count) + 0.01 * noise


def series_of(values):
    return CurveSeries(LOSS, Curve(np.arange(len(values), dtype=float), np.asarray(values)))


def keep_of(values):
    return select(History("log"), series_of(values))


def test_the_fit_is_the_average_of_each_setting_by_itself():
    count, times = 12, np.linspace(0, 1, 12)
    moves = np.diff(wavering(count, 0.5, np.random.default_rng(0))) / 0.005
    differences, weights, means, noises = np.diff(np.eye(count), axis=0), [], [], []
    for memory in np.geomspace(0.3, 5, 5):
        lags = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
        noise = differences @ np.exp(-lags / memory) @ differences.T
        per_move = noise[0, 0]
        noise /= per_move
        for amplitude in np.geomspace(0.1, 3e3, 40):
            level = amplitude**2 * model._smooth_moves(times) + np.diag(model._jumps(moves))
            total = level + noise
            weights.append(multivariate_t(shape=total, df=2, allow_singular=True).pdf(moves))
            variance = (2 + moves @ np.linalg.solve(total, moves)) / (len(moves) + 2)
            means.append(np.sum(level @ np.linalg.solve(total, moves)))
            noises.append(np.log(variance / per_move) / 2)
    mean, log_noise = (np.average(each, weights=weights) for each in (means, noises))
    spread = np.cov(noises, aweights=weights, ddof=0) + 1 / (2 * (len(moves) + 2))
    rise, noise, doubt = model._fit(times, np.arange(count), moves)
    expected = mean, np.exp(log_noise), np.exp(np.sqrt(spread))
    assert (rise[-1], noise, doubt) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("count", "memory"), [(6, 0), (50, 0.8), (150, 0.9)])
def test_a_log_that_only_wavers_is_seldom_called_worse(count, memory):
    rng = np.random.default_rng(count)
    assert sum(keep_of(wavering(count, memory, rng)).trend == "worse" for _ in range(40)) <= 4


@pytest.mark.parametrize(("count", "fall"), [(10, 0.15), (50, 0.07), (3000, 0.07)])
def test_a_true_fall_is_found(count, fall):
    rng, ramp = np.random.default_rng(count), np.maximum(np.linspace(-1, 1, count), 0)
    runs = [wavering(count, 0.4, rng) + fall * ramp for _ in range(20)]
    assert sum(keep_of(run).trend == "worse" for run in runs) >= 17


def test_the_noise_is_measured_beside_a_jump():
    costs = wavering(80, 0, np.random.default_rng(0)) + 0.5 * (np.arange(80) > 60)
    assert Level(np.arange(80.0), costs, 0.0025).noise == pytest.approx(0.01, rel=0.3)


def test_noise_with_a_long_memory_is_not_taken_for_jumps_of_the_level():
    rng = np.random.default_rng(0)
    jumps = [model._jumps(np.diff(wavering(80, 0.8, rng)[30:]) / 0.0025) for _ in range(40)]
    assert np.mean(np.array(jumps) > 0) < 0.05


def test_the_probes_own_error_is_not_counted_as_run_noise():
    costs = wavering(60, 0, np.random.default_rng(0)) + 0.03 * (np.arange(60) >= 40)
    assert not Level(np.arange(60.0), costs, 0.0025).has_sunk()
    assert Level(np.arange(60.0), costs, 0.0025, probe_error=0.014).has_sunk()


def test_a_fall_that_was_made_good_does_not_count_against_later_weights():
    costs = wavering(80, 0, np.random.default_rng(0))
    costs[50:] += 0.4 * np.exp(-np.arange(30) / 5)
    costs[-2] = costs.min() - 0.001
    assert keep_of(costs).step == 78


def test_a_run_is_good_until_its_decline_begins_and_not_until_its_luckiest_reading():
    costs = wavering(100, 0, np.random.default_rng(1)) + 0.2 * (np.arange(100) >= 85)
    costs[50] = costs.min() - 0.002
    keep = keep_of(costs)
    assert (keep.step, keep.trend, keep.course.good_until) == (50, "worse", 84)


def test_stopping_is_advised_only_where_it_surely_costs_nothing():
    rng, rising = np.random.default_rng(0), 0.3 - 0.1 * np.log(np.arange(1, 31)) / np.log(30)
    assert all(keep_of(rising + 0.01 * rng.normal(size=30)).enough is None for _ in range(20))
    settled = 0.5 + np.exp(-np.arange(100) / 3)
    keep = keep_of(settled)
    assert keep.enough < 30
    assert settled[int(keep.enough)] - settled[int(keep.step)] < 0.0025


def test_a_live_log_has_declined_at_its_second_bad_reading():
    costs = np.r_[wavering(30, 0, np.random.default_rng(0)), 0.7, 0.7]
    assert series_of(costs[:-1]).decline() is None
    assert (found := series_of(costs).decline()).change.effect == "worse"
    assert (found.at, found.end) == (30, 31)


def test_a_live_log_allows_for_how_little_it_has_shown_of_its_noise():
    rng = np.random.default_rng(0)
    openings = 1 + 0.02 * rng.normal(size=(400, 5))
    assert sum(bool(series_of(one).decline()) for one in openings) <= 16
    # This long swell is all noise, but the fit takes most of it for the level.
    swell = wavering(50, 0.8, np.random.default_rng(35))
    looks = [series_of(swell[:end]) for end in range(20, 50)]
    assert not any(one.decline() for one in looks)


@pytest.mark.parametrize(
    "costs", [[0.0] * 9, [3.0] * 9, [1.0], [1e300] * 5, [2, 1, 1e300, 1, 1, 1]]
)
def test_a_curve_with_nothing_to_fit_is_no_worse(costs):
    assert keep_of(costs).trend != "worse"


def test_three_readings_that_rise_a_little_are_too_few_to_be_sure():
    assert keep_of([0.925, 0.917, 0.905]).course.overall.effect == "unknown"
