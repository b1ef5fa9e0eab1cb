"""Only the drawing is a sample: search, ranks, neighbours and class risks cover every row."""

import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.spatial.distance import cdist

import phasescope as ps
from phasescope.analysis.scoring import ranks, scorer_for
from phasescope.analysis.scoring.neighbours import Finder
from phasescope.core.criterion import Criterion
from phasescope.core.history import History
from phasescope.core.probe import Probe, Retrieval
from phasescope.readers.probes import read_probes
from phasescope.report import document, shown
from phasescope.report.document import render_report
from tests.report import stories
from tests.report.pointer import settle

ROWS_OF = "all => all.map(button => Number(button.dataset.row))"


def searching(queries, documents, padding=""):
    """Document i answers query i. The queries are at their best at step 1."""
    random = np.random.default_rng(0)
    corpus, error = random.normal(size=(documents, 16)), random.normal(size=(queries, 16))
    snapshots = [np.vstack([corpus[:queries] + size * error, corpus]) for size in (1.5, 0.7, 1.2)]
    examples = ps.Examples(
        queries={f"Q-{row}": f"Вопрос {padding} №{row}." for row in range(queries)},
        documents={f"D-{row}": f"Answer {padding * 3} №{row}." for row in range(documents)},
    )
    return History("search", steps=np.arange(3.0), snapshots=snapshots, probe=examples.probe)


def pick(page, words):
    page.get_by_role("searchbox").fill(words)
    page.get_by_role("searchbox").press("Enter")
    settle(page)


def check_card(page, history, query, metric="cosine"):
    task = history.probe.retrieval
    expect(page.locator(".picked-example header h3")).to_have_text(history.probe.ids[query])
    assert page.locator(".answer button").evaluate_all(ROWS_OF) == [task.queries + query]
    columns = page.locator(".neighbours > div").all()
    for column, step in zip(columns, (1, 2), strict=True):
        asked, corpus = task.split(history.snapshots[step])
        order = cdist(asked[[query]], corpus, metric)[0].argsort().tolist()
        expect(column.locator("select")).to_have_value(f"step {step}")
        assert column.locator("button").evaluate_all(ROWS_OF) == [
            task.queries + d for d in order[:5]
        ]
        expect(column.locator(".rank b")).to_have_text(f"{order.index(query) + 1:,}")
        assert column.locator(".match").count() == (query in order[:5])


@pytest.mark.slow
def test_random_queries_of_a_large_run_have_their_true_ranks_and_neighbours(visit):
    history = searching(5_000, 50_000, "with a long text " * 6)
    html = render_report([ps.analyze(history)])
    assert len(html.encode()) < 15e6
    page = visit(html)
    expect(page.locator(".examples .count")).to_contain_text("holds only the start of")
    for place, query in enumerate(np.random.default_rng(1).choice(5_000, 10).tolist()):
        pick(page, f"вопрос №{query}." if place % 2 else f"Q-{query}")
        check_card(page, history, query)
    pick(page, "D-49999")
    expect(page.locator(".picked-example .facts")).to_contain_text("document 49999")


def test_undrawn_queries_go_by_the_runs_similarity_and_every_loser_is_reached(visit, monkeypatch):
    monkeypatch.setattr(shown, "MOST_POINTS", 30)
    history = searching(100, 300)
    result = ps.analyze(history, similarity="euclidean")
    page = visit(render_report([result]))
    query = min(set(range(100)) - set(page.evaluate("clouds[0].rows")))
    pick(page, f"Q-{query}")
    check_card(page, history, query, "euclidean")
    page.locator(".neighbours select").first.select_option("step 0")
    expect(page.locator(".neighbours select").first).to_be_focused()

    losers, seen = [one.row for one in result.worse_between(1, 2, None)], []
    assert len(losers) > 30
    for _ in range(0, len(losers), 8):
        seen += page.locator("[data-table] button").evaluate_all(ROWS_OF)
        page.locator("[data-table] + .pager button").last.dispatch_event("click")
    assert seen == losers
    page.get_by_role("searchbox").fill("answer")
    page.locator(".matches + .pager").get_by_text("Next").click()
    expect(page.locator(".matches + .pager span")).to_have_text("9 to 16 of 300")


def test_a_tables_ids_are_stored_with_its_texts(tmp_path):
    (tmp_path / "probe.csv").write_text("id,text,label\n007,red,a\nT-2,pink,a\nT-3,blue,b\n")
    (examples,) = read_probes(tmp_path / "probe.csv").values()
    with ps.Recorder(tmp_path / "run", probe=examples.probe, watch=False) as recorder:
        recorder.record(0, np.eye(3))
    assert '"keys":["007","T-2","T-3"]' in render_report([ps.analyze(tmp_path / "run")])


def test_texts_are_whole_while_there_is_room_and_queries_are_cut_last(monkeypatch):
    result = ps.analyze(searching(20, 200, "long " * 400))
    ids = result.history.probe.ids
    assert all(text in render_report([result]) for text in (ids[0], ids[-1]))
    monkeypatch.setattr(document, "PAGE_BYTES", 0)
    monkeypatch.setattr(shown, "MOST_POINTS", 30)
    page = render_report([result])
    assert all(query in page for query in ids[:20])
    assert int(re.search(r'"cut":(\d+)', page)[1]) == sum(text not in page for text in ids) > 100


@pytest.mark.parametrize("shortlisted", [False, True])
def test_a_right_answer_stands_among_the_neighbours_at_its_rank(shortlisted, monkeypatch):
    """With ties, copies of documents, queries that are in the corpus, and several tiles."""
    monkeypatch.setattr(ranks, "TILE", (7, 11))
    random = np.random.default_rng(0)
    z = random.integers(-1, 2, size=(70, 4)).astype(np.float32)
    task = Retrieval.of(30, 40, itself=np.c_[:30, 5:35])
    listed = np.column_stack([np.arange(90) // 3, random.integers(40, size=90)])
    probe = Probe(retrieval=replace(task, shortlist=listed if shortlisted else None))
    scorer = scorer_for(probe, z, Criterion.by("user", similarity="dot"))
    finder = Finder.of(probe, z, scorer.criterion)
    right = finder.are_right(scorer.rows, finder.nearest(z, scorer.rows, 40))
    found = right.any(axis=1)  # A copy of the answer may be the query itself, and so be barred.
    assert found.mean() > 0.8
    assert (right.argmax(axis=1) + 1)[found].tolist() == scorer.score(z).ranks[found].tolist()


def test_a_class_of_a_large_probe_is_scored_on_all_of_its_rows():
    random, codes = np.random.default_rng(0), np.arange(1_200) % 30
    snapshots = [size * np.eye(30)[codes] + random.normal(size=(1_200, 30)) for size in (1, 3)]
    course = ps.analyze(snapshots, labels=codes).classes[0]
    far, own = cdist(snapshots[1][codes == 0], snapshots[1], "cosine"), codes == 0
    beaten = (far[:, ~own, None] > far[:, None, own]).sum(axis=1)[~np.eye(40, dtype=bool)]
    wins = np.prod([(beaten - drawn) / (1_160 - drawn) for drawn in range(5)], axis=0)
    assert course.rows == 40
    assert course.risks[-1] == pytest.approx(1 - wins.mean(), abs=1e-4)


def test_each_run_of_a_comparison_lights_its_own_neighbours_and_a_log_is_set_aside(visit):
    blurred = stories.labelled(name="blurred", snapshots=stories.merging(noise=1.5))
    log = History("log", unit="epoch", scalars=blurred.scalars)
    page = visit(render_report([ps.analyze(log), ps.analyze(blurred), stories.labelled_analysis()]))
    expect(page.locator("h1")).to_have_text("merging is better")
    expect(page.locator(".standings .run-title")).to_have_text(["merging", "blurred", "log"])
    pick(page, "ticket_123")
    lit = [page.evaluate(f"litRows(DATA.runs[{run}])") for run in (1, 2)]
    cards = page.locator(".picked-example").all()
    assert lit == [[123, *card.locator("li button").evaluate_all(ROWS_OF)] for card in cards]
    assert lit[0] != lit[1]


def test_runs_on_more_rows_than_are_scored_have_one_value_and_say_who_has_none(visit):
    codes = np.arange(1_100) % 4
    noise, probe = np.random.default_rng(0).normal(size=(1_100, 4)), Probe.of(labels=codes)
    clouds = [noise + size * np.eye(4)[codes] for size in (0, 2, 1)]
    runs = [
        ps.analyze(History(name, steps=np.arange(2.0), snapshots=[clouds[0], last], probe=probe))
        for name, last in (("good", clouds[1]), ("poor", clouds[2]))
    ]
    page = visit(render_report(runs))
    table, chart = (page.locator(f"{part} b") for part in (".standings", ".main .readings"))
    assert table.all_text_contents() == chart.all_text_contents()

    row = min(set(range(1_100)) - set(runs[0].measurements.scorer.rows.tolist()))
    pick(page, f"row {row}")
    expect(page.locator(".unscored:visible").first).to_contain_text("a fixed sample of 1,000")
    expect(page.locator(".classes .readings .interval").first).to_be_visible()
    expect(page.locator(".classes .fate").first).to_contain_text("all its 275 examples")
