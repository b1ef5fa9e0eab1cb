"""From a finding to its evidence: events, classes, examples, layers and comparisons."""

from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.spatial.distance import cdist

from phasescope.analysis.comparison import compare
from phasescope.analysis.events import ranked
from phasescope.api import analyze, analyze_layers
from phasescope.core.history import Curve, History
from phasescope.report import shown
from phasescope.report.document import render_report
from tests.report import stories
from tests.report.pointer import MOMENT, fits_a_phone, lit_rows, picture, settle


def nearest_rows(z, k):
    return np.argsort(cdist(z, z, "cosine"), axis=1)[:, 1 : k + 1]


def test_an_events_pin_opens_its_evidence_and_moves_the_cloud(visit):
    analysis = stories.labelled_analysis()
    page = visit(render_report([analysis]))
    words = next(
        event.words
        for event in analysis.events
        if event.start < stories.MERGED_AT <= event.end and event.kind != "gradual"
    )
    page.locator(".main").get_by_title(words).click()
    expect(page.locator(".event[open]")).to_contain_text(words)
    expect(page.locator(".event[open] polyline").first).to_be_visible()
    expect(page.locator(".event[open] .stills canvas")).to_have_count(2)
    expect(page.locator(".curves .lit").first).to_be_attached()
    settle(page)
    assert float(page.locator(MOMENT).text_content().split()[-1]) >= stories.MERGED_AT


def test_of_many_events_the_first_screen_numbers_and_marks_only_those_that_it_tells(visit):
    steps = np.arange(800.0)
    stairs = np.cumsum(np.where(steps % 100 == 50, steps, 0))
    noise = np.random.default_rng(0).normal(size=len(steps))
    analysis = analyze(History("log", scalars={"size": Curve(steps, stairs + noise)}))
    page = visit(render_report([analysis]))
    told = page.locator(".answers .pin").all_text_contents()
    assert told == page.locator(".main .pin").all_text_contents() == ["1", "2", "3"]
    expect(page.locator(".main .shade:visible")).to_have_count(3)
    assert page.locator(".event").count() == len(analysis.events) > 5
    page.locator(".answers .pin").last.click()
    line = page.locator(".answers p:has(.pin) span").last.text_content()
    expect(page.locator(".event[open]")).to_contain_text(line)


def test_classes_are_in_the_order_of_learning_with_distinct_names_and_light_up(visit):
    analysis = stories.labelled_analysis()
    page = visit(render_report([analysis]))
    buttons = page.locator(".class-names button")
    learnt = {course.name: course.learnt_at or np.inf for course in analysis.classes}
    times = [learnt[title] for title in buttons.evaluate_all("all => all.map(b => b.title)")]
    assert times == sorted(times) != sorted(times, reverse=True)
    for names in (buttons, page.locator(".scene .key button")):
        assert len(set(names.all_text_contents())) == stories.CLASSES
    before = picture(page)
    page.locator(".scene .key").get_by_title(stories.NAMES[7]).click()
    assert lit_rows(page) == set(np.flatnonzero(stories.CODES == 7))
    assert picture(page) != before
    page.keyboard.press("Escape")
    assert picture(page) == before


def test_a_search_finds_an_example_and_its_true_neighbours_at_two_steps(visit):
    page, snapshots = visit(render_report([stories.labelled_analysis()])), stories.merging()
    page.get_by_role("searchbox").fill("TICKET_123")
    page.get_by_role("searchbox").press("Enter")
    expect(page.locator(".picked-example header h3")).to_have_text(stories.IDS[123])
    columns = page.locator(".neighbours > div").all()
    for column, index in zip(columns, (1, -1), strict=True):
        column.locator("select").select_option(f"epoch {stories.STEPS[index]:g}")
        true = nearest_rows(snapshots[index], 5)[123]
        expect(column.locator("li span > bdi")).to_have_text([stories.IDS[row] for row in true])
        assert column.locator(".match").count() == np.sum(stories.CODES[true] == 123 % 20)
        assert set(true) <= lit_rows(page)


def test_whatever_is_listed_is_drawn_however_few_rows_are(visit, monkeypatch):
    monkeypatch.setattr(shown, "MOST_POINTS", 10)
    page = visit(render_report([stories.labelled_analysis()]))
    drawn = set(page.evaluate("clouds[0].rows"))
    listed = page.locator("[data-row]").evaluate_all("all => all.map(b => Number(b.dataset.row))")
    assert len(listed) >= 8
    assert set(listed) <= drawn
    assert len(drawn) < stories.ROWS / 2
    assert set(stories.CODES[list(drawn)]) == set(range(stories.CLASSES))


def test_a_query_shows_what_outranks_its_answer(visit):
    page = visit(render_report([analyze(stories.retrieval())]))
    expect(page.locator(".main h3")).to_contain_text("reciprocal rank")
    expect(page.locator(".examples table")).to_contain_text("Outranked by: answer")
    page.get_by_role("searchbox").fill("question 7")
    page.get_by_role("searchbox").press("Enter")
    tops = page.locator(".neighbours li:first-child")
    expect(tops).to_have_text(["answer 7", "answer 8"])
    expect(tops).to_have_class(["match", ""])


def test_the_map_keeps_more_neighbours_than_three_directions_and_holds_still(visit):
    page = visit(render_report([stories.labelled_analysis()]))
    page.get_by_role("button", name="Neighbours").click()
    page.locator("[data-view=neighbours][aria-pressed=true]").wait_for()
    flat, solid = (
        np.reshape(
            page.evaluate(f"clouds[0].{film}.frames.map(({{xyz}}) => [...xyz])"), (-1, 200, 3)
        )
        for film in ("mapFilm", "film")
    )
    true = nearest_rows(stories.merging()[-1], 10)

    def kept(points):
        near = np.argsort(cdist(points, points), axis=1)[:, 1:11]
        return np.mean([np.isin(one, other).mean() for one, other in zip(near, true, strict=True)])

    assert kept(flat[-1]) > max(0.8, kept(solid[-1]) + 0.2)
    moved = np.linalg.norm(flat[-1] - flat[-2], axis=1)
    assert np.median(moved) < 0.02 * flat[-1].std()
    assert np.linalg.norm(flat[0] - flat[-1], axis=1).mean() > 10 * moved.mean()


def test_the_switch_shows_another_layers_own_curves_and_cloud(visit):
    first = stories.labelled(layer="backbone")
    second = replace(first, layer="head", snapshots=stories.merging(noise=1.5, width=8))
    analysis = analyze_layers([first, second])
    page = visit(render_report([analysis]))
    for name, width in (("head", 8), ("backbone", 24)):
        page.get_by_role("button", name=name, exact=True).click()
        settle(page)
        panel = page.locator(".explore:visible")
        expect(panel.locator(".hint")).to_contain_text(f"3 of {width} dimensions")
        value = panel.locator(".curves .readings b").first.text_content()
        true = analysis.layers[name].measurements.score_at(analysis.keep.step).value
        assert abs(float(value) - true) <= 0.006 * true


def test_an_event_opens_in_the_layer_that_shows_it(visit):
    calm = stories.labelled(layer="backbone", snapshots=stories.merging()[[12] * 30])
    page = visit(render_report([analyze_layers([calm, stories.labelled(layer="head")])]))
    expect(page.locator(".about:visible h2")).to_contain_text("backbone")
    page.locator(".event:visible summary", has_text="head").first.click()
    expect(page.get_by_role("button", name="head", exact=True)).to_have_attribute(
        "aria-pressed", "true"
    )
    expect(page.locator(".event[open] .stills figcaption").first).to_contain_text("head")
    assert set(page.locator(".whose:visible").all_text_contents()) == {"merging · head"}


def test_a_comparison_says_which_is_better_and_where_they_disagree(visit):
    blurred = stories.labelled(name="blurred", snapshots=stories.merging(noise=1.5))
    runs = [analyze(blurred), stories.labelled_analysis()]
    page = visit(render_report(runs))
    expect(page.locator("h1")).to_have_text("merging is better")
    expect(page.locator(".standings .run-title")).to_have_text(["merging", "blurred"])
    comparison = compare(runs)
    values = [float(text) for text in page.locator(".standings b").all_text_contents()]
    true = [run.measurements.score_at(run.keep.step).value for run in reversed(runs)]
    assert values == pytest.approx(true, abs=0.0006)
    behind = page.locator(".standings td:last-child").last.inner_text().split()[0]
    assert float(behind) == pytest.approx(true[0] - true[1], abs=0.006)
    cka = page.locator(".likeness b").text_content()
    assert float(cka) == pytest.approx(comparison.similarity[0].cka, abs=0.0006)
    page.locator(".colour-bar select").select_option("height in the last cloud of blurred")
    assert page.evaluate("clouds[0].colouring === clouds[1].colouring")
    expect(page.locator(".main .readings bdi")).to_have_text(["blurred", "merging"])
    page.locator(".examples table button").first.click()
    expect(page.locator(".picked-example:visible .run-title")).to_have_text(["blurred", "merging"])
    assert fits_a_phone(page)


def test_a_collapse_opens_on_pictures_that_show_it_where_the_risk_does_not(visit):
    sizes = np.exp(-0.6 * np.maximum(np.arange(len(stories.STEPS)) - 15, 0))
    shrinking = stories.merging()[12] * sizes[:, None, None] + 1
    analysis = analyze(stories.labelled(snapshots=shrinking))
    page = visit(render_report([analysis]))
    when = f"epoch {analysis.collapsed_at:g}"
    expect(page.locator("h1")).to_contain_text(f"collapsed at {when}")
    expect(page.locator(".verdict .stills figcaption").last).to_contain_text(when)
    shown = analysis.quantities[ranked(analysis.events)[0].curves[0]]
    expect(page.locator(".main h3").first).to_have_text(shown.title)
    expect(page.locator(".main").first.locator("circle.kept")).to_have_count(1)


def test_compared_runs_events_are_named_and_in_order_and_a_decline_has_a_bar(visit):
    steps, noise = np.arange(200.0), 0.002 * np.random.default_rng(0).normal(size=200)
    logs = [
        History(name, scalars={"val_loss": Curve(steps, 1 + ((steps - best) / 100) ** 2 + noise)})
        for name, best in (("late", 120), ("early", 60))
    ]
    page = visit(render_report([analyze(log) for log in logs]))
    told = [line.split() for line in page.locator(".event summary").all_text_contents()]
    declines = [words[3] for words in told if words[2] == "decline"]
    assert declines == ["early", "late"]
    starts = [float(words[-3]) for words in told]
    assert starts == sorted(starts)
    expect(page.locator(".main .stretch:visible")).to_have_count(2)


def test_a_lit_dot_wins_the_pointer_from_a_nearer_faded_one(visit):
    page = visit(render_report([stories.labelled_analysis()]))
    page.locator(".scene .key").get_by_title(stories.NAMES[7]).click()
    settle(page)
    dots = np.array(page.evaluate("clouds[0].dots.map(d => [d.x, d.y, clouds[0].rows[d.index]])"))
    lit = stories.CODES[dots[:, 2].astype(int)] == 7
    gaps = cdist(dots[~lit, :2], dots[lit, :2]).min(axis=1)
    x, y, _ = dots[~lit][np.flatnonzero((gaps > 3) & (gaps < 8))[0]]
    page.locator(".scene canvas").click(position={"x": x, "y": y})
    assert stories.CODES[page.evaluate("spotlight.row")] == 7


def test_a_log_names_the_curves_that_were_not_searched():
    steps = np.arange(100.0)
    curves = {"loss": Curve(steps, 1 / (1 + steps)), "val_loss": Curve(steps[::30], steps[:4])}
    assert "not sought in val_loss." in render_report([analyze(History("log", scalars=curves))])
