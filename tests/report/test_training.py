"""The card of the training data, against the result's own figures."""

from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

import phasescope as ps
from phasescope.core.training_set import Duplicate, Leak, TrainingSet
from phasescope.recording import Run
from phasescope.report.document import render_report
from tests.analysis.test_training_data import memorising_run
from tests.report.pointer import click, fits_a_phone, number

TEXTS = [f"<b id=x>secret {row}" for row in range(600)]


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    memorising_run(folder := tmp_path_factory.mktemp("memorising"), ids=TEXTS)
    history = Run(folder).history()
    facts = TrainingSet(
        "train.csv",
        650,
        leaks={history.training.probe: Leak([4, 9], [4, 9], 300)},
        duplicates=(Duplicate("labels", [51, 77], 2, "secret twin", ["1", "4"]),),
        duplicated={"labels": 2},
        thumbnails=dict.fromkeys(TEXTS, np.zeros((4, 4, 3), np.uint8)),
    )
    probe = history.probe.with_leaks(*facts.leaks.values())
    return replace(history, probe=probe, training=history.training._replace(facts=facts))


def test_the_gap_is_on_the_first_screen_and_every_suspect_can_be_reached(visit, history):
    result = ps.analyze(history)
    page, data = visit(render_report([result])), result.training_data
    expect(page.locator(".beneath .readings")).to_be_in_viewport()
    ring, main = (page.locator(f"{chart} circle.kept").first for chart in (".beneath", ".main"))
    expect(ring).to_have_css("stroke", main.evaluate("ring => getComputedStyle(ring).stroke"))
    expect(page.locator(".answers .caution")).to_contain_text("2 of the 300 examples")
    click(page, ".beneath .plot", 0.99)
    shown = [*map(number, page.locator(".training .readings b").all_text_contents())]
    true = [side.score_at(5).value for side in (data.gap.held_out, data.gap.training)]
    assert shown == pytest.approx(true, abs=0.0006)

    suspects, leaks, duplicates = page.locator(".listing").all()
    expect(suspects.locator(".pager span")).to_have_text(f"1 to 8 of {len(data.suspects.listed)}")
    expect(suspects.locator(".thumbnail")).to_have_count(8)
    last = data.suspects.listed[-1]
    suspects.get_by_role("searchbox").fill(f"{last.name} {last.row}")
    row = f"{last.name}Its label: {last.given}Fits better: {last.fits_better}{last.row}"
    expect(suspects.locator("tbody")).to_contain_text(row)
    expect(leaks.locator("td")).to_have_text(["row 4", "row 9"])
    expect(duplicates).to_contain_text("secret twinLabelled as: 1 and 4In rows: 51, 77")
    assert page.locator("#x").count() == 0
    assert fits_a_phone(page)


def test_on_request_the_page_holds_no_training_text_or_image(history):
    page = render_report([ps.analyze(history, examples=False)])
    assert "Fits better" in page
    assert "secret" not in page
    assert '"jpeg"' not in page
