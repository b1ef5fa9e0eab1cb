"""The pages of recipes and of a merge, against the figures that they are made from."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.spatial.distance import cdist

import phasescope as ps
from phasescope.analysis.merging import Contest, Trial
from phasescope.analysis.scoring import scorer_for
from phasescope.core.history import History
from phasescope.report.merge import render_merge
from phasescope.report.summary import merge_summary
from tests.report.pointer import fits_a_phone, number

LABELS = np.arange(150) % 3
PROBE = ps.Probe.of(labels=LABELS)
HOME = "/home/my name"
BASE, TUNED = f"{HOME}/base", f"{HOME}/out/<b id=x>tuned"
LINE_ENDS = """lines => lines.map(line => {
    const { left, bottom } = line.closest(".scatter").getBoundingClientRect();
    return [left + line.x2.baseVal.value, bottom - line.y2.baseVal.value];
})"""


def cloud(signal, seed=0):
    return np.random.default_rng(seed).normal(size=(len(LABELS), 3)) + signal * np.eye(3)[LABELS]


def values_at(page, marks, labels, axis="x"):
    """What a reader takes the marks for, going by the labels of the ticks."""

    def middles(selector):
        boxes = [one.bounding_box() for one in page.locator(selector).all()]
        return [box[axis] + box["width" if axis == "x" else "height"] / 2 for box in boxes]

    ticks = [*map(number, page.locator(labels).all_text_contents())]
    return np.polyval(np.polyfit(middles(labels), ticks, 1), middles(marks))


def test_recipes_open_with_their_seeds_in_the_colours_of_their_curves(visit, tmp_path):
    def run(name, signal, seed):
        snapshots = [cloud(0, seed), cloud(signal, seed)]
        return ps.analyze(History(name, steps=np.arange(2.0), snapshots=snapshots, probe=PROBE))

    signals = {"poor": 1, "<b id=x>good": 3}
    runs = {name: [run(f"{x}-{seed}", x, seed) for seed in range(3)] for name, x in signals.items()}
    comparison = ps.compare(runs)
    page = visit(comparison.save_report(tmp_path / "recipes.html").read_text(encoding="utf-8"))
    expect(page.locator("h1")).to_have_text("The recipe <b id=x>good is better")
    assert str(comparison).startswith("The recipe <b id=x>good is better.")
    assert comparison.save_summary(tmp_path / "s.md").read_text().startswith("## The recipe ")
    true = np.array([[one.keep.value for one in seeds] for seeds in runs.values()])[::-1]
    assert values_at(page, ".seed", ".ruler span") == pytest.approx(true.ravel(), abs=0.005)
    means = [*map(number, page.locator(".recipes .standings b").all_text_contents())]
    assert means == pytest.approx(true.mean(axis=1), abs=0.0006)
    paint = "(all, name) => all.map(one => getComputedStyle(one)[name])"
    dots = page.locator(".seed").evaluate_all(paint, "backgroundColor")
    assert page.locator(".main polyline").evaluate_all(paint, "stroke") == dots
    assert len(set(dots)) == 2
    heads = page.locator(".examples th bdi").all_text_contents()
    assert [name.partition("-")[0] for name in heads[:2]] == ["3", "1"]
    assert page.locator("#x").count() == 0
    assert fits_a_phone(page)


def forgetting(*probes):
    """The task gains as the tuned model's share grows, and the general probe loses near its end."""
    scorers = {name: scorer_for(PROBE, cloud(1), None) for name in probes}

    def trial(shares):
        share = shares.get(TUNED, 0)
        signals = {"task": 1 + 2 * share, "general": 3 - 2 * (share > 0.6)}
        return Trial(shares, [scorers[name].score(cloud(signals[name])) for name in probes])

    mixes = [trial({BASE: back, TUNED: 1 - back}) for back in (0.2, 0.5, 0.8)]
    return Contest(scorers, trial({TUNED: 1.0}), trial({BASE: 1.0}), mixes, BASE)


def test_a_merge_shows_each_candidate_and_the_trade_off(visit):
    contest = forgetting("task", "general")
    html = render_merge(contest, f"{HOME}/models/merged")
    page = visit(html)
    trials = [contest.best, *contest.rivals, contest.reference]
    true = np.array([[score.value for score in trial.scores] for trial in trials])
    cells = page.locator(".candidates td.number b").all_text_contents()
    assert [*map(number, cells)] == pytest.approx(true.ravel(), abs=0.0006)
    expect(page.locator("tr.winner")).to_contain_text("50% of the base")
    assert page.locator(".candidates td.bad").count() == page.locator(".dot.bad").count() == 2
    for axis, labels, values in zip("xy", (".scatter .ruler", ".level"), true.T, strict=True):
        drawn = values_at(page, ".dot", f"{labels} span", axis)
        assert sorted(drawn) == pytest.approx(sorted(values), abs=0.005)
    ends = page.locator(".scatter line").evaluate_all(LINE_ENDS)
    dots = [one.bounding_box() for one in page.locator(".dot").all()]
    middles = [[box["x"] + box["width"] / 2, box["y"] + box["height"] / 2] for box in dots]
    assert len(ends) == len(contest.rivals)
    assert cdist(ends, middles).min(axis=1).max() < 1
    assert "my name" not in html + merge_summary(contest, f"{HOME}/models/merged")
    assert page.locator("#x").count() == 0
    assert fits_a_phone(page)
    picture = page.locator(".scatter").bounding_box()
    for box in (label.bounding_box() for label in page.locator(".dot b").all()):
        assert 0 <= box["x"] - picture["x"] <= picture["width"] - box["width"]


def test_with_one_probe_the_candidates_stand_on_the_first_screen(visit):
    contest = forgetting("task")
    page = visit(render_merge(contest, TUNED))
    expect(page.locator("h1")).to_have_text("No merge helps")
    expect(page.locator(".verdict tr.winner")).to_contain_text(re.compile("tuned.*to ship", re.S))
    assert page.locator(".whisker.bad").count() == len(contest.rivals)
