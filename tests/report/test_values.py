"""The numbers on the page against those of the source, in a real browser, on screen and paper."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from phasescope.api import analyze
from phasescope.core.history import Curve, History
from phasescope.report import charts
from phasescope.report.document import render_report
from tests.report import stories
from tests.report.pointer import MOMENT, click, number, picture, point_at, settle

STEPS = np.arange(3000.0)
_NOISE = np.random.default_rng(0).random(len(STEPS))
LOG = {
    "loss": Curve(STEPS, np.where(STEPS % 2, 0.2, 0.8) + 0.05 * _NOISE),
    "val_accuracy": Curve(STEPS[250::500], np.array([0.986, 0.988, 0.991, 0.993, 0.995, 0.994])),
    "energy": Curve(STEPS[:1000:100], -123456.0 - 0.01 * np.arange(10)),
}


def shown_values(box):
    """Each (step, value as text) in a row of readings, read as a person would read them."""
    when = box.locator(".when").text_content().split()[-1]
    for reading in box.locator(".reading").all():
        elsewhen = re.search(r" at \w+ (\S+)$", reading.text_content())
        yield number(elsewhen[1] if elsewhen else when), reading.locator("b").text_content()


def assert_is_reading(curve, step, text):
    (index,) = np.flatnonzero(curve.steps == step)
    assert abs(number(text) - curve.values[index]) <= 0.501 * 10.0 ** -len(text.partition(".")[2])


def chart(name):
    return f".curves .chart:has(h3 bdi:text-is('{name}'))"


@pytest.mark.parametrize("most", [100_000, 200])
def test_every_value_is_the_logs_own_at_the_step_shown_with_it(visit, monkeypatch, most):
    monkeypatch.setattr(charts, "MOST_A_LINE", most)
    analysis = analyze(History("log", scalars=LOG))
    page = visit(render_report([analysis]))
    assert ("Long curves keep" in page.locator(".about").text_content()) == (most == 200)
    titles = {analysis.quantities[name].title: curve for name, curve in LOG.items()}
    seen = {title: {} for title in titles}
    for across in (0.03, 0.113, 0.27, 0.42, 0.6, 0.77, 0.9):
        click(page, f"{chart('Training loss')} .plot", across)
        for title, curve in titles.items():
            ((step, text),) = shown_values(page.locator(f"{chart(title)} .readings"))
            assert_is_reading(curve, step, text)
            seen[title][step] = text
        ((step, text),) = shown_values(page.locator(f"{chart('Training loss')} .plot-tip"))
        assert_is_reading(LOG["loss"], step, text)
        assert abs(step - across * STEPS[-1]) < 30
    for title in ("val_accuracy", "energy"):  # Close values keep the digits that part them.
        assert len(set(seen[title].values())) == len(seen[title]) > 3


def test_runs_that_were_read_at_different_steps_each_name_their_own(visit):
    other = {"loss": Curve(STEPS[:2000:7], _NOISE[:2000:7])}
    histories = [History("dense", scalars=LOG), History("sparse", scalars=other)]
    page = visit(render_report([analyze(history) for history in histories]))
    for across in (0.3, 0.95):
        page.mouse.move(*point_at(page, f"{chart('Training loss')} .plot", across))
        settle(page)
        tip = page.locator(f"{chart('Training loss')} .plot-tip")
        expect(tip.locator("bdi")).to_have_text(["dense", "sparse"])
        for curve, shown in zip((LOG["loss"], other["loss"]), shown_values(tip), strict=True):
            assert_is_reading(curve, *shown)


def test_logs_stand_in_the_order_of_their_validation_curves(visit):
    steps, values = LOG["val_accuracy"]
    logs = [
        History(name, scalars={"val_accuracy": Curve(steps, values + gain)})
        for name, gain in (("middle", 0.0002), ("last", 0), ("first", 0.0004))
    ]
    page = visit(render_report([analyze(log) for log in logs]))
    expect(page.locator(".standings .run-title")).to_have_text(["first", "middle", "last"])
    for row, log in zip(page.locator(".standings tbody tr").all(), np.roll(logs, 1), strict=True):
        kept, value = row.locator("td.number").all_text_contents()
        assert len(value) == len("0.9954")
        assert_is_reading(log.scalars["val_accuracy"], number(kept.split()[-1]), value)


def test_the_first_screen_gives_the_results_own_figures(visit):
    analysis = stories.labelled_analysis()
    page, keep = visit(render_report([analysis])), analysis.keep
    tiles = page.locator(".milestones button").all()
    assert len(tiles) >= 3
    for tile in tiles:
        step = number(tile.text_content().split()[-1])
        assert_is_reading(
            analysis.curves["neighbour_accuracy"], step, tile.locator("b").text_content()
        )
    expect(page.locator(".milestones .good")).to_contain_text(f"epoch {keep.step:g}")
    assert page.locator(".main circle.tied").count() == len(keep.tied) - 1 > 0
    low, _, high = page.locator(".main .readings .interval").text_content().strip(" ()").split()
    assert_is_reading(analysis.curves["neighbour_accuracy_low"], keep.step, low)
    assert_is_reading(analysis.curves["neighbour_accuracy_high"], keep.step, high)
    for answer in page.locator(".answers dd").all():
        assert sum(answer.bounding_box()[key] for key in ("y", "height")) < 900


def test_the_level_of_chance_does_not_stretch_the_scale(visit):
    trained = stories.labelled(steps=stories.STEPS[10:], snapshots=stories.merging()[10:])
    page = visit(render_report([analyze(trained, select="risk")]))
    expect(page.locator(".main .readings")).to_contain_text("chance 0.833")
    assert max(map(number, page.locator(".main .tick.beside").all_text_contents())) < 0.1


def test_a_click_between_snapshots_shows_a_recorded_cloud_under_its_own_step(visit):
    page = visit(render_report([stories.labelled_analysis()]))
    page.locator(".scrub").fill("17")
    expect(page.locator(MOMENT)).to_have_text("epoch 14.25")
    recorded = picture(page)
    page.locator(".scrub").fill("2")
    click(page, f"{chart('Training loss')} .plot", (14.3125 - 10) / 7.25)
    expect(page.locator(f"{chart('Training loss')} .readings .when")).to_have_text("epoch 14.3125")
    expect(page.locator(".moment")).to_contain_text("epoch 14.25")
    expect(page.locator(".moment")).to_contain_text("nearest to 14.3125")
    assert picture(page) == recorded


PLACES = """plot => {
    const line = plot.querySelector("polyline:not(.guide)");
    const pixel = point => new DOMPoint(point.x, point.y).matrixTransform(line.getScreenCTM());
    const ticks = side => [...plot.querySelectorAll(`.tick.${side}`)].map(tick => {
        const { x, y, width, height } = tick.getBoundingClientRect();
        return [tick.textContent, side === "under" ? x + width / 2 : y + height / 2];
    });
    const points = [...line.points].map(pixel).map(({ x, y }) => [x, y]);
    return { points, axes: [ticks("under"), ticks("beside")] };
}"""


def test_curves_lie_at_their_ticks_on_paper_where_no_script_can_redraw_them(visit):
    analysis = stories.labelled_analysis()
    page, curve = visit(render_report([analysis])), analysis.curves["neighbour_accuracy"]
    page.evaluate("window.requestAnimationFrame = () => {}")
    for media, width in (("screen", 1280), ("print", 500), ("print", 1000)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        drawn = page.locator(".main .plot").evaluate(PLACES)
        for ticks, pixels, values in zip(
            drawn["axes"], np.transpose(drawn["points"]), curve, strict=True
        ):
            ruler = np.polyfit([number(text) for text, _ in ticks], [at for _, at in ticks], 1)
            np.testing.assert_allclose(pixels, np.polyval(ruler, values), atol=1)
    swatch = page.locator(".key .swatch").first
    expect(swatch).to_have_css("print-color-adjust", "exact")
    expect(page.locator(".scene canvas")).to_have_css("object-fit", "contain")


def test_on_paper_the_answers_stand_beside_the_chart(visit):
    page = visit(render_report([stories.labelled_analysis()]))
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1016})  # A4, less its margins.
    settle(page)
    answers, chart = (page.locator(part).bounding_box() for part in (".answers", ".picture"))
    assert answers["x"] + answers["width"] < chart["x"]
    expect(page.locator(".verdict")).to_be_in_viewport(ratio=1)


def test_a_class_and_an_example_show_their_own_risks(visit):
    analysis = analyze(stories.labelled(), select="risk")
    page = visit(render_report([analysis]))
    course = next(one for one in analysis.classes if one.name == stories.NAMES[stories.LOST])
    page.locator(".class-names").get_by_title(course.name).click()
    click(page, ".classes .chart .plot", 0.8)
    ((step, text),) = shown_values(page.locator(".classes .readings"))
    assert_is_reading(Curve(course.steps, course.risks), step, text)
    assert number(text) > 0.03

    lost = analysis.worse[0]
    page.locator(".examples details").evaluate("fold => fold.open = true")
    page.locator(".examples table button").first.click()
    settle(page)
    ((step, text),) = shown_values(page.locator(".picked-example .readings"))
    assert step == stories.STEPS[-1]
    assert number(text) == pytest.approx(lost.after, abs=0.0006)
    cells = page.locator(".examples table td.number").all_text_contents()[:2]
    assert [number(cell) for cell in cells] == pytest.approx([lost.before, lost.after], abs=0.006)
