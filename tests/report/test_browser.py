"""The report in headless Chromium, with no GPU, used as a person would use it."""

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
from tests.report.pointer import CANVAS, MOMENT, click, drag, picture, point_at, settle

PLOT = ".curves .plot"
MARKUP = "</script><b id=x>{{ 1 + 1 }}<!--"


@pytest.fixture(scope="module")
def report():
    return render_report([analyze(planted.history())])


def test_the_slider_play_and_clicks_move_the_cloud(visit, report):
    page = visit(report)
    expect(page.locator("h1")).to_contain_text("phase transition")
    bowl = picture(page)

    page.locator(".scrub").fill("5")
    expect(page.locator(".moment")).to_have_text("step 50Disk")
    assert picture(page) != bowl

    click(page, PLOT, 300 / 590)
    expect(page.locator(".moment")).to_have_text("step 300Transition")
    click(page, ".map", 550 / 590, 0.2)
    expect(page.locator(".scrub")).to_have_value("55")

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
    drag(page, PLOT, 200 / 590, 400 / 590)
    click(page, ".map", 0.25)
    expect(page.locator(MOMENT)).to_have_text("step 250")
    page.locator(".curves .more summary").click()
    expect(page.locator(".curves .more polyline").first).to_be_attached()
    page.get_by_role("button", name="Show the whole run").click()
    expect(page.locator(".map")).to_be_focused()
    click(page, ".map", 0.25)
    expect(page.locator(MOMENT)).to_have_text("step 150")


def test_keys_step_and_zoom_a_chart_and_the_present_step_stays_in_view(visit, report):
    page = visit(report)
    plot = page.locator(PLOT).first
    for key in ("End", "+", "+", "Home"):
        plot.press(key)
    expect(page.locator(MOMENT)).to_have_text("step 0")
    expect(plot.locator(".now")).not_to_have_attribute("hidden", "")
    assert page.evaluate("axis.range") == [0, 590 / 4]
    expect(page.get_by_role("button", name="Show the whole run")).to_be_in_viewport()
    plot.press("ArrowRight")
    assert 0 < page.evaluate("clock.time") <= 10


def test_a_pinch_zooms_the_cloud_and_does_not_turn_it(visit, report):
    page = visit(report)
    (x, y), touch = point_at(page, CANVAS, 0.5), page.context.new_cdp_session(page)
    for kind, reach in (("touchStart", 30), ("touchMove", 45), ("touchMove", 60)):
        points = [{"x": x + side * reach, "y": y, "id": side + 1} for side in (-1, 1)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert page.evaluate("[camera.zoom, camera.yaw]") == pytest.approx([2, 0], abs=0.05)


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
    page = visit(render_report([analyze(history) for history in histories]))
    assert page.locator(".main polyline").count() == 3
    click(page, PLOT, 220 / 590)
    expect(page.locator(".moment .note")).to_have_text(["Disk", "Bowl"])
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
