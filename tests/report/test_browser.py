"""The report in headless Chromium, with no GPU, used as a person would use it."""

from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from phasescope.analysis import analyze_history
from phasescope.history import Curve, History
from phasescope.probe import Probe
from phasescope.report import render_report
from phasescope.result import analyze
from tests.analysis import planted

expect.set_options(timeout=30_000)

CANVAS, MOMENT = ".scene canvas", ".moment b"
MARKUP = "</script><b id=x>{{ 1 + 1 }}<!--"


@pytest.fixture(scope="module")
def report():
    return render_report([analyze_history(planted.history())])


def picture(page):
    """The main cloud, once the browser has drawn what it owes."""
    return page.locator(CANVAS).first.evaluate(
        "canvas => new Promise(done => requestAnimationFrame(() => done(canvas.toDataURL())))"
    )


def point_at(page, selector, across, down=0.5):
    target = page.locator(selector).first
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def drag(page, selector, start, end):
    first, last = (point_at(page, selector, across) for across in (start, end))
    page.mouse.move(*first)
    page.mouse.down()
    page.mouse.move(*last)
    page.mouse.up()


def test_the_slider_play_and_clicks_move_the_cloud(visit, report):
    page = visit(report)
    expect(page.locator("h1")).to_contain_text("One phase transition")
    bowl = picture(page)

    page.locator("#scrub").fill("5")
    expect(page.locator(".moment")).to_have_text("step 50Disk")
    assert picture(page) != bowl

    page.mouse.click(*point_at(page, ".chart .plot", 300 / 590))
    expect(page.locator(".moment")).to_have_text("step 300Transition")
    page.mouse.click(*point_at(page, ".map", 550 / 590, 0.2))
    expect(page.locator("#scrub")).to_have_value("55")

    page.get_by_role("button", name="Play").click()
    expect(page.locator(MOMENT)).to_have_text("step 590")
    assert picture(page) == bowl
    page.get_by_role("button", name="Play").click()
    page.get_by_role("button", name="Pause").click()
    paused = picture(page)
    assert bowl != paused == picture(page)


def test_rotating_zooming_colouring_and_each_view_redraw_the_cloud(visit, report):
    page = visit(report)
    actions = [
        lambda: drag(page, CANVAS, 0.4, 0.6),
        page.get_by_role("button", name="Zoom in").click,
        lambda: page.locator(CANVAS).press("ArrowUp"),
        lambda: page.locator(".scene select").select_option("angle"),
        page.get_by_role("button", name="Sphere").click,
        page.get_by_role("button", name="45° cone").click,
    ]
    pictures = {picture(page)}
    for action in actions:
        action()
        pictures.add(picture(page))
    assert len(pictures) == 1 + len(actions)


def test_a_drag_zooms_the_curves_and_the_map_together(visit, report):
    page = visit(report)
    drag(page, ".chart .plot", 200 / 590, 400 / 590)
    page.mouse.click(*point_at(page, ".map", 0.25))
    expect(page.locator(MOMENT)).to_have_text("step 250")
    page.locator(".more summary").click()
    expect(page.locator(".more polyline").first).to_be_attached()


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
    page = visit(render_report([analyze_history(history)]))
    expect(page.locator(".scene .key")).to_contain_text(MARKUP)
    expect(page.locator(".findings")).to_contain_text(MARKUP)
    assert page.locator(".chart:has-text('Contrastive risk') polygon").count() == 1

    page.get_by_role("button", name="45° cone").click()  # It centres on the first example.
    picture(page)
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
    page = visit(render_report([analyze_history(history) for history in histories]))
    assert page.locator(".chart").first.locator("polyline").count() == 3
    page.mouse.click(*point_at(page, ".chart .plot", 220 / 590))
    expect(page.locator(".moment .phase")).to_have_text(["Disk", "Bowl"])
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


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
        page = visit(render_report([analyze_history(history)]))
        assert page.locator(".chart polyline").count() > 0
        assert "NaN" not in page.locator("main").inner_html()
        assert page.locator(CANVAS).count() == bool(len(history.snapshots))


def test_it_runs_inside_a_notebooks_frame(visit):
    frame = visit(analyze(planted.history())._repr_html_()).frame_locator("iframe")
    expect(frame.locator(MOMENT)).to_have_text("step 590")
