"""The pages of a sweep and of the papers' claims, in a browser."""

from pathlib import Path

from playwright.sync_api import expect

from phasescope.papers import Context
from phasescope.papers.reproduction import run_experiment
from phasescope.papers.scorecard import scorecard_html
from phasescope.training.sweep.groups import SweepGroup, SweepSummary, Trial
from phasescope.training.sweep.sweep_page import render_sweep
from tests.papers.toy import toy
from tests.report.pointer import fits_a_phone


def test_a_sweep_says_why_the_median_of_two_seeds_is_the_earlier(visit):
    trials = [Trial(seed, Path(), 400, at, None) for seed, at in enumerate((20, 30))]
    group = SweepGroup({"alpha": 0.2}, 0.2, trials, [], None)
    page = visit(render_sweep(SweepSummary(Path(), [group])))
    expect(page.locator(".first td").nth(1)).to_contain_text("20")
    expect(page.locator(".first")).to_contain_text("of two it is the earlier")
    assert fits_a_phone(page)


def test_the_scorecard_says_why_a_claim_was_not_run_and_is_whole_on_a_phone(visit, tmp_path):
    page = visit(scorecard_html([run_experiment(toy(), Context("quick", tmp_path))]))
    expect(page.locator(".claims tr:has(.not_run)")).to_contain_text("takes --scale standard")
    assert fits_a_phone(page)
    assert page.locator(".scroll").evaluate("table => table.scrollWidth <= table.clientWidth")
