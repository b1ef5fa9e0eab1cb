"""What leaves the machine: the summary, the figure, and pages with no paths and no examples."""

import io
import json
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import phasescope as ps
from phasescope.analysis.comparison import rank
from phasescope.api import analyze_layers
from phasescope.report import lists
from phasescope.report.animation import render_gif
from phasescope.report.document import render_report
from phasescope.report.ranking import render_rankings
from phasescope.report.text import NEXT_STEP, verdict
from phasescope.result import RankedModels
from tests.report import stories
from tests.report.pointer import fits_a_phone


def texts_of(svg):
    return " | ".join(filter(str.strip, ElementTree.parse(svg).getroot().itertext()))


def test_the_figure_is_saved_by_its_suffix_with_names_as_text(tmp_path):
    result = ps.analyze(
        stories.labelled(name="cost $_^$", snapshots=stories.merging()[:5], steps=np.arange(5.0))
    )
    shown = texts_of(result.save_figure(tmp_path / "chart.svg"))
    assert all(
        part in shown for part in ("cost $_^$", f"Keep epoch {result.keep.step:g}", "accuracy")
    )
    assert result.save_figure(tmp_path / "chart.PDF").read_bytes().startswith(b"%PDF")
    with pytest.raises(ps.InputError, match=r"\.svg, \.pdf or \.png"):
        result.save_figure(tmp_path / "chart.doc")


def test_the_page_saves_its_main_chart_as_a_vector_figure(visit):
    page = visit(render_report([ps.analyze(stories.retrieval())]))
    with page.expect_download() as saving:
        page.get_by_role("button", name="Save as SVG").click()
    file = Path(saving.value.path())
    assert page.locator(".main h3").text_content() in texts_of(file)
    assert page.locator(".main polyline").first.get_attribute("points") in file.read_text()
    assert "var(" not in file.read_text()


def test_no_file_holds_a_path_and_on_request_none_holds_an_example(command, tmp_path):
    history, runs = stories.retrieval(), [tmp_path / "a" / "run", tmp_path / "b" / "run"]
    for run in runs:
        with ps.Recorder(run, probe=history.probe, watch=False) as recorder:
            for step, snapshot in enumerate(history.snapshots):
                recorder.record(step, snapshot)
                (weights := tmp_path / "weights" / f"step-{step}").mkdir(
                    parents=True, exist_ok=True
                )
                (weights / "model.pt").write_bytes(b"weights")
                recorder.note_checkpoint(step, weights)
    found = {}
    for flags in ([], ["--no-examples"]):
        out = tmp_path / f"out{len(flags)}"
        _, printed, said = command("analyze", *runs, "--out", out, "--json", *flags)
        found[len(flags)] = json.loads(printed)["final"]
        held = {file.name: file.read_text() for file in out.iterdir()}
        assert ("holds the probe's texts" in said) == (not flags)
        assert ("question " in printed + "".join(held.values())) == (not flags)
        for name in ("report.html", "summary.md"):
            assert "weights/step-" in held[name]
            assert "a/run" in held[name]
            assert str(tmp_path) not in held[name]
    assert found[0] == found[1]


def test_users_names_stay_text_in_the_summary_and_when_printed(tmp_path):
    history = stories.retrieval()
    ids = tuple(f"<b>[{name}](x) \x1b[2J" for name in history.probe.ids)
    result = ps.analyze(replace(history, probe=replace(history.probe, ids=ids)))
    summary = result.save_summary(tmp_path / "summary.md").read_text()
    assert summary.startswith("## search: ")
    assert r"\<b\>\[question" in summary
    assert "\x1b" not in summary + str(result)


def test_our_commands_are_code_and_users_backticks_stay_text(visit, tmp_path):
    name, gaining = "`phasescope merge` <i>", stories.merging()[:12:3]
    task = stories.labelled(layer="task", steps=np.arange(4.0), snapshots=gaining)
    other = replace(
        task, layer=name, snapshots=gaining[::-1], probe=ps.Probe.of(labels=stories.CODES)
    )
    result = analyze_layers([task, other])
    commands = verdict(result).findings[NEXT_STEP].split("`")[1::2]
    assert "phasescope merge" in commands
    page = visit(render_report([result]))
    expect(page.locator(".answers code")).to_have_text(commands)
    expect(page.locator(".answers > div", has_text=NEXT_STEP)).not_to_contain_text("`")
    expect(page.locator(".answers .caution").first).to_contain_text(name)
    summary = result.save_summary(tmp_path / "summary.md").read_text(encoding="utf-8")
    assert re.findall(r"(?<!\\)`(.*?)`", summary) == commands
    assert r"\`phasescope merge\` \<i\>" in summary


def test_a_comparison_and_a_ranking_print_as_their_verdict():
    early = stories.retrieval()
    late = replace(early, name="late", snapshots=early.snapshots[[3] * 4])
    comparison = ps.compare([ps.analyze(early), ps.analyze(late)])
    for shown in (str(comparison), repr(comparison), str(comparison.ranking)):
        assert shown.startswith("search is better.")
        assert len(shown.splitlines()) < 15


def test_ranked_models_get_a_page(visit, tmp_path):
    history = stories.retrieval()
    ranking = rank(
        {"/home/me/late": history.snapshots[3], "early": history.snapshots[0]}, history.probe
    )
    page = visit(render_rankings({"questions": ranking}))
    expect(page.locator("h1")).to_have_text("early is better")
    expect(page.locator(".standings .run-title")).to_have_text(["early", "late"])
    values = [float(text) for text in page.locator(".standings b").all_text_contents()]
    assert values == pytest.approx([one.score.value for one in ranking.standings], abs=0.006)
    expect(page.locator(".rival")).to_contain_text(ranking.standings[1].loses[0].name)
    assert fits_a_phone(page)
    assert (
        "/home/me" not in RankedModels(**vars(ranking)).save_report(tmp_path / "r.html").read_text()
    )


def test_the_table_of_curves_has_every_layer():
    first = replace(stories.retrieval(), layer="backbone")
    result = analyze_layers([first, replace(first, layer="head", snapshots=first.snapshots[::-1])])
    table = result.to_table()
    assert table["head: mrr"].tolist() == table["mrr"].tolist()[::-1] != table["mrr"].tolist()


def test_a_rankings_lists_show_thumbnails_and_say_what_they_leave_out(visit, monkeypatch):
    monkeypatch.setattr(lists, "MOST_ITEMS", 40)
    pictures = np.zeros((stories.ROWS, 4, 4, 3), dtype=np.uint8)
    probe = replace(stories.labelled().probe, thumbnails=pictures)
    models = {"sharp": stories.merging()[-1], "blurred": stories.merging(noise=2)[-1]}
    page = visit(render_rankings({"": rank(models, probe)}))
    first = page.locator(".listing").first
    expect(first.locator(".thumbnail")).to_have_count(8)
    expect(first.locator(".count")).to_contain_text("holds only the first")
    hidden = render_rankings({"": rank(models, probe.without_examples())})
    assert "ticket_" not in hidden
    assert '"jpeg"' not in hidden


def test_the_gif_has_a_key_in_the_colours_of_its_classes():
    codes = np.arange(60) % 2
    flat = np.random.default_rng(0).normal(size=(60, 3)) * [1, 0.01, 0.01]
    with Image.open(io.BytesIO(render_gif(ps.analyze([flat, flat], codes), 480))) as gif:
        red, _, blue = np.asarray(gif.convert("RGB"), dtype=int)[400:].T
    assert (blue > red + 60).any()
    assert (red > blue + 60).any()
