"""The page's main paths in Chromium and in Firefox, by mouse, by keyboard and by touch."""

import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from phasescope.analysis.comparison import rank
from phasescope.api import analyze, analyze_layers
from phasescope.report.document import render_report
from phasescope.report.ranking import render_rankings
from tests.analysis import planted
from tests.report import stories
from tests.report.drivers import Chromium, Firefox
from tests.report.pointer import CANVAS, MOMENT

PLOT = ".curves .plot"
TOP_DOT = """(({ x, y }, { clientWidth, clientHeight }) => [x / clientWidth, y / clientHeight])(
    clouds[0].dots.at(-1), document.querySelector(".scene canvas"))"""
# Each frame takes `pace` milliseconds as the page sees it, however long it really takes.
PACED = """(() => {
    const request = requestAnimationFrame;
    let now = 0;
    window.pace = 100;
    window.requestAnimationFrame = (draw) => request(() => draw((now += pace)));
})()"""


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def driver(request, tmp_path_factory):
    if request.param == "chromium":
        with request.getfixturevalue("browser").new_page(has_touch=True) as page:
            yield Chromium(page)
    elif program := shutil.which("firefox-esr") or shutil.which("firefox"):
        with Firefox.started(program, tmp_path_factory.mktemp("firefox")) as firefox:
            yield firefox
    else:
        pytest.skip("Firefox is not installed")


@pytest.fixture
def visit(driver, tmp_path):
    yield lambda html: driver.open(html, tmp_path / "report.html")
    assert driver.settled("faults") == []


@cache
def bowl():
    """A disk turns into a bowl at step 300 of 590."""
    return render_report([analyze(planted.history())])


def picture(page):
    return page.each(CANVAS, "node.toDataURL()")[0]


def test_the_slider_play_and_clicks_move_the_cloud(visit):
    page = visit(bowl())
    assert "phase transition" in page.texts("h1")[0]
    last = picture(page)
    page.press(".scrub", "Home", *["ArrowRight"] * 5)
    assert page.texts(".moment") == ["step 50Disk"]
    assert picture(page) != last
    page.click(PLOT, 300 / 590)
    assert page.texts(".moment") == ["step 300Transition"]
    page.click(".map", 550 / 590, 0.2)
    assert page.each(".scrub", "node.value") == ["55"]

    page.run(PACED)
    page.click(".play")
    page.wait_for("clock.time === 590 && clock.gliding === null")
    assert picture(page) == last
    page.run("pace = 0")
    page.press(".play", "Enter")
    assert page.texts(".play") == ["Pause"]
    page.press(".play", "Enter")
    page.run("pace = 100")
    assert page.settled("[clock.time, clock.gliding]") == [0, None]
    assert last != picture(page) == picture(page)


def test_rotating_zooming_colouring_and_each_view_redraw_the_cloud(visit):
    page = visit(bowl())
    actions = [
        lambda: page.drag([page.point(CANVAS, across) for across in (0.4, 0.6)]),
        lambda: page.click("[aria-label='Zoom in']"),
        lambda: page.press(CANVAS, "ArrowUp"),
        lambda: page.press(".scene select", "ArrowDown"),
        lambda: page.click("button[data-view=sphere]"),
        lambda: page.click("button[data-view=cone]"),
    ]
    pictures = {picture(page)}
    for action in actions:
        action()
        pictures.add(picture(page))
    assert len(pictures) == 1 + len(actions)


@pytest.mark.parametrize("how", ["drag", "touch"])
def test_a_stroke_zooms_the_curves_and_the_map_together(visit, how):
    page = visit(bowl())
    stroke = getattr(page, how)
    stroke([page.point(PLOT, step / 590) for step in (200, 250, 400)])
    stroke([page.point(".map", 0.25)])
    assert page.texts(MOMENT) == ["step 250"]
    page.wait_in_view(".zoom-out")
    stroke([page.point(".zoom-out")])
    page.wait_for("axis.range === axis.whole")
    stroke([page.point(".map", 0.25)])
    assert page.texts(MOMENT) == ["step 150"]


def test_keys_step_and_zoom_a_chart_which_keeps_the_present_step_and_the_focus(visit):
    page = visit(bowl())
    page.press(PLOT, "End", "+", "+", "Home")
    assert page.texts(MOMENT) == ["step 0"]
    assert page.settled("axis.range") == [0, 590 / 4]
    page.press(PLOT, "ArrowRight")
    assert 0 < (now := page.settled("clock.time")) <= 10
    share = page.each(f"{PLOT} .now", "parseFloat(node.style.left) / 100")[0]
    assert share == pytest.approx(now / (590 / 4), abs=1e-4)
    page.press(".zoom-out", "Enter")
    assert page.settled("axis.range") == [0, 590]
    assert page.has_focus(PLOT)


def test_a_pinch_zooms_the_cloud_and_does_not_turn_it(visit):
    page = visit(bowl())
    x, y = page.point(CANVAS)
    page.touch(*([(x + side * reach, y) for reach in (30, 45, 60)] for side in (-1, 1)))
    assert page.settled("[camera.zoom, camera.yaw]") == pytest.approx([2, 0], abs=0.05)


def test_on_a_phone_a_query_shows_its_true_neighbours_and_a_dot_its_card(visit):
    history = stories.retrieval()
    page = visit(render_report([analyze(history)]))
    page.resize(390, 800)
    assert page.settled("document.documentElement.scrollWidth <= innerWidth")
    page.touch([page.point(CANVAS, *page.settled(TOP_DOT))])
    page.wait_in_view(".picked-example")

    page.press(".examples input", *"question 7", "Enter")
    steps = page.each(".neighbours select", "node.selectedIndex")
    true = [cdist(*history.probe.retrieval.split(history.snapshots[s]), "cosine")[7] for s in steps]
    assert page.texts(".neighbours li") == [
        f"answer {document}" for far in true for document in far.argsort()[:5]
    ]
    assert page.texts(".neighbours .rank b") == [f"{np.sum(far <= far[7])}" for far in true]


def test_a_probe_that_got_worse_is_on_the_first_screen_and_its_event_opens_in_it(visit):
    history = stories.retrieval()
    task = replace(history, layer="task", snapshots=history.snapshots[::-1])
    page = visit(render_report([analyze_layers([task, replace(history, layer="general")])]))
    assert [title.split(" · ")[1] for title in page.texts(".main h3")] == ["task", "general"]
    page.wait_in_view(".beneath .readings")
    assert set(page.texts(".whose")) == {"search · task"}
    page.click(".beneath .pin")
    assert set(page.texts(".whose")) == {"search · general"}
    assert "got worse" in page.texts(".event[open] p")[0]


def test_all_of_a_ranked_models_losers_can_be_paged_through_and_searched(visit):
    history = stories.retrieval()
    ranking = rank({"late": history.snapshots[3], "early": history.snapshots[0]}, history.probe)
    best, late = ranking.standings
    losers = [one.name for one in ranking.scorer.losers(best.score, late.score, None)]
    page, seen = visit(render_rankings({"": ranking})), []
    assert len(losers) > len(late.loses)
    names = "[data-list='0'] .example > span > bdi"
    for _ in range(0, len(losers), 8):
        seen += page.texts(names)
        page.press(".pager button:last-child", "Enter")
    assert seen == losers
    page.press(".listing input", *"question 17")
    assert set(page.texts(names)) >= {"question 17"}
    assert len(page.texts(names)) < 4
