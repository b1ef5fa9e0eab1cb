"""The report in headless Chromium, with no GPU: odd runs, odd names and other media."""

from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from phasescope.api import analyze
from phasescope.core.history import Curve, History
from phasescope.core.probe import Probe
from phasescope.report.document import notebook_html, render_report
from tests.analysis import planted
from tests.report import stories
from tests.report.pointer import CANVAS, MOMENT, click, fits_a_phone, picture, point_at, settle

PLOT = ".curves .plot"
MARKUP = "</script><b id=x>{{ 1 + 1 }}<!--"


@pytest.fixture(scope="module")
def report():
    return render_report([analyze(planted.history())])


def test_users_names_stay_text_and_a_dot_shows_its_thumbnail(visit):
    labels = np.where(planted.ZONES == "rim", MARKUP, planted.ZONES)
    probe = Probe.of(
        labels=labels,
        ids=[f"{MARKUP}{row}" for row in range(240)],
        latents={MARKUP: planted.HEIGHT},
    )
    probe = replace(probe, thumbnails=np.zeros((240, 8, 8, 3), dtype=np.uint8))
    scalars = {MARKUP: planted.smooth_loss()}
    history = planted.history(
        name=MARKUP, unit=MARKUP, probe=probe, scalars=scalars, notes=[MARKUP]
    )
    page = visit(render_report([analyze(history)]))
    expect(page.locator(".scene .key")).to_contain_text(MARKUP)
    expect(page.locator(".answers")).to_contain_text(MARKUP)
    assert page.locator(".main polygon").count() == 1

    page.get_by_role("button", name="45° cone").click()  # It centres on the first example.
    point_at(page, CANVAS, 0.5)  # Whatever is still to be drawn would hide the tip again.
    page.locator(CANVAS).hover()
    expect(page.locator(".tip b")).to_have_text(f"{MARKUP}0")
    expect(page.locator(".tip .thumbnail")).to_be_visible()
    assert page.title() == MARKUP
    assert page.locator("#x").count() == 0


def test_several_runs_share_one_clock_and_fit_a_phone(visit):
    histories = [
        planted.history(),
        planted.history(name="wide", snapshots=planted.snapshots(at=150, width=20)),
        History("log", scalars={"loss": planted.stepping_loss()}),
    ]
    page = visit(render_report([analyze(history) for history in histories]))
    assert page.locator(".main polyline").count() == 3
    click(page, PLOT, 220 / 590)
    expect(page.locator(".moment .note")).to_have_text(["Disk", "Bowl"])
    assert fits_a_phone(page)


def test_odd_runs_draw(visit):
    random = np.random.default_rng(0)
    log_steps = np.r_[0, np.geomspace(1, 1e6, 59)]
    one_reading = {"loss": Curve(np.zeros(1), np.zeros(1))}
    odd = [
        History("zero variance", steps=planted.STEPS, snapshots=np.ones((60, 30, 3))),
        History("one row", steps=np.ones(1), snapshots=np.ones((1, 1, 1))),
        History("log time", steps=log_steps, snapshots=planted.snapshots()[:, :, :2]),
        History("unpaired", steps=planted.STEPS, snapshots=random.normal(size=(60, 40, 5))),
        History("one reading", scalars=one_reading),
    ]
    for history in odd:
        page = visit(render_report([analyze(history)]))
        assert page.locator(".chart polyline").count() > 0
        assert "NaN" not in page.locator("main").inner_html()
        assert page.locator(CANVAS).count() == bool(len(history.snapshots))


def test_the_wheel_scrolls_the_page_and_zooms_only_with_control(visit, report):
    page = visit(report)
    page.mouse.move(*point_at(page, CANVAS, 0.5))
    before, top = picture(page), page.evaluate("scrollY")
    page.mouse.wheel(0, 60)
    page.wait_for_function(f"scrollY > {top}")
    assert picture(page) == before
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.wait_for_function("camera.zoom > 1")


def test_the_page_follows_dark_mode_but_prints_light(visit, report):
    page = visit(report)
    papers = []
    for media, scheme in (("screen", "light"), ("screen", "dark"), ("print", "dark")):
        page.emulate_media(media=media, color_scheme=scheme)
        papers.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert [int(paper[4:].split(",")[0]) > 128 for paper in papers] == [True, False, True]


def test_every_dot_is_inside_the_canvas_with_far_outliers_too(visit):
    snapshots = stories.merging()
    snapshots[:, 5] *= 12
    page = visit(render_report([analyze(stories.labelled(snapshots=snapshots))]))
    box = page.locator(CANVAS).bounding_box()
    for frame in ("0", "29"):
        page.locator(".scrub").fill(frame)
        settle(page)
        dots = np.array(page.evaluate("clouds[0].dots.map(({x, y}) => [x, y])"))
        assert len(dots) == stories.ROWS
        assert ((dots > 0) & (dots < [box["width"], box["height"]])).all()


def test_right_to_left_names_keep_their_order_in_a_sentence(visit):
    names = ["طلب استرداد", "مشكلة الدفع", "בעיה בהתחברות"]
    history = History("log", scalars={"loss": planted.smooth_loss()}, notes=(", ".join(names),))
    page = visit(render_report([analyze(history)]))
    places = [page.get_by_text(name, exact=True).bounding_box()["x"] for name in names]
    assert places == sorted(places)


def test_a_notebook_shows_the_report_and_an_untrusted_one_the_plain_verdict(visit):
    page = visit(notebook_html(analyze(planted.history())))
    expect(page.frame_locator("iframe").locator(MOMENT)).to_have_text("step 590")
    expect(page.locator(".phasescope-plain")).to_be_hidden()
    page.locator("iframe").evaluate("frame => frame.remove()")
    expect(page.get_by_role("heading")).to_contain_text("phase transition")
