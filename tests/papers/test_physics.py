from phasescope.papers.physics.double_pendulum import judge_slow_mode
from phasescope.papers.physics.sweeps import judge_sudden, judge_timing


def timings(*medians):
    return [{"median": median, "transitioned": 9, "runs": 16} for median in medians]


def test_the_timing_claim_can_fail():
    assert judge_timing(timings(None, 200, 50, 20)).holds
    assert not judge_timing(timings(None, 50, 200, 20)).holds
    assert not judge_timing(timings(None, None, None, 20)).holds


def test_a_steady_climb_is_not_sudden():
    def runs(r2):
        return {"alpha": 0.05, "outcomes": [{"steps": range(100), "r2": r2}]}

    assert judge_sudden(runs([0.0] * 80 + [0.4] * 5 + [0.9] * 15)).holds
    assert not judge_sudden(runs([step / 100 for step in range(100)])).holds


def test_the_slow_mode_must_be_radial_first_and_turn_in_most_runs():
    def four_runs(*fits):
        return {"slow": {"halfway_fits": list(fits), "r2": [None] * 4}}

    assert judge_slow_mode(four_runs(*[(0.05, 0.7)] * 3)).holds
    assert not judge_slow_mode(four_runs(*[(0.05, 0.7)] * 2)).holds
    assert not judge_slow_mode(four_runs(*[(0.05, 0.1)] * 4)).holds
    assert not judge_slow_mode(four_runs()).holds
