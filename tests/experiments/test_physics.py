from phasescope.experiments.physics.timing import judge_sudden, judge_timing


def groups(*medians):
    return {"groups": [{"median": median, "r2_rule": {"median": median}} for median in medians]}


def test_the_timing_claim_can_fail():
    assert judge_timing(groups(None, 200, 50, 20)).holds
    assert not judge_timing(groups(None, 50, 200, 20)).holds
    assert not judge_timing(groups(None, None, None, 20)).holds


def test_a_steady_climb_is_not_sudden():
    def runs(r2):
        return {"alpha": 0.05, "outcomes": [{"steps": range(100), "r2": r2}]}

    assert judge_sudden(runs([0.0] * 80 + [0.4] * 5 + [0.9] * 15)).holds
    assert not judge_sudden(runs([step / 100 for step in range(100)])).holds
