"""The search for a merge, on models that are points and scores that are formulas."""

from types import SimpleNamespace

import numpy as np
import pytest

from phasescope.analysis.merging import HALVINGS, MOST_MERGES, Contest, Search, Trial
from phasescope.core.difference import Difference

SCORER = SimpleNamespace(
    criterion=SimpleNamespace(sign=1),
    perfect=1,
    change=lambda before, after: Difference.of(after.value - before.value, 0, 1),
)


def searched(points, *costs, in_time=True, margin=None):
    """The contest, and the winner's point. The base lies at 0, and each probe has a cost."""
    places = {"base": 0} | {f"step-{step}": point for step, point in enumerate(points)}

    def point(shares):
        return sum(share * places[name] for name, share in shares.items())

    def trial(shares):
        assert sum(shares.values()) == pytest.approx(1)
        return Trial(shares, [SimpleNamespace(value=cost(point(shares))) for cost in costs])

    def attempt(shares):
        contest.rivals.append(trial(shares))
        return contest.rivals[-1]

    tuned = {name: trial({name: 1}) for name in places}
    base = tuned.pop("base")
    best = min(tuned, key=lambda name: tuned[name].scores[0].value)
    scorers = dict.fromkeys("ab"[: len(costs)], SCORER)
    contest = Contest(scorers, tuned[best], base, base="base", margin=margin)
    Search(contest, tuned, in_time, attempt).run(best)
    return contest, point(contest.winner.shares)


@pytest.mark.parametrize("goal", [0.25, 0.5, 1.25, 1.5, 2])
def test_it_walks_to_the_base_or_away_while_that_gains(goal):
    assert searched([1], lambda x: abs(x - goal))[1] == goal


def test_a_walk_ends_at_its_first_loss():
    contest, _ = searched([1], lambda x: abs(x - 1))
    assert [one.shares["base"] for one in contest.rivals] == [-0.25, 0.25]


def test_models_that_were_tuned_apart_have_no_earlier_ones_to_leave():
    for in_time in (True, False):
        contest, _ = searched([1, 2, 3, 4], lambda x: -x, in_time=in_time)
        assert any(one.shares.get("step-0", 0) < 0 for one in contest.rivals) == in_time


@pytest.mark.parametrize("edge", [0.05, 0.27, 0.6, 0.93])
def test_it_gives_up_no_more_of_the_gain_than_the_other_probe_needs(edge):
    _, point = searched([1], lambda x: -x, lambda x: float(x > edge))
    assert edge - 0.5**HALVINGS < point <= edge


@pytest.mark.parametrize(("margin", "edge"), [(None, 0), (0.03, 0.06), (0.2, 0.4), (0.6, 1.2)])
def test_a_loss_that_begins_at_the_base_is_allowed_up_to_the_margin(margin, edge):
    contest, point = searched([1], lambda x: abs(x - 1), lambda x: x / 2, margin=margin)
    assert min(edge, 1) - 0.5**HALVINGS < point <= edge
    assert contest.holds(contest.winner)


def test_a_mix_that_holds_but_is_behind_the_base_does_not_win():
    contest, _ = searched([1], lambda x: x if x < 0.9 else -1, lambda x: float(x > 0.6))
    assert contest.winner is contest.reference


def test_the_merges_are_few_and_each_is_tried_once():
    rng = np.random.default_rng(0)
    for count in [1, 2, 3, 5, 20] * 20:
        goal, edge = rng.normal(2, 3), rng.exponential(2)
        costs = lambda x, goal=goal: abs(x - goal), lambda x, edge=edge: float(x > edge)
        contest, _ = searched(np.sort(rng.random(count)), *costs)
        recipes = {tuple(one.shares.items()) for one in contest.rivals}
        assert len(recipes) == len(contest.rivals) <= MOST_MERGES
