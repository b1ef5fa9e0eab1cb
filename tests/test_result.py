import csv
import html
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import phasescope as ps
from phasescope.cli.results import print_results
from phasescope.core.history import History
from phasescope.core.probe import Probe
from phasescope.result import save_comparison
from tests.analysis import planted
from tests.analysis.planted import STEPS


@pytest.fixture(scope="module")
def result():
    return ps.analyze(planted.history())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "planted"
    with ps.Recorder(path) as recorder:
        for step, z in zip(STEPS, planted.snapshots(), strict=True):
            recorder.record(step, z)
    return path


def test_every_kind_of_source_gives_the_same_time(result, folder, tmp_path):
    z = planted.snapshots()
    np.savez(tmp_path / "run.npz", embeddings=z, steps=STEPS)
    found = [
        ps.analyze(source) for source in (folder, str(folder), ps.Run(folder), tmp_path / "run.npz")
    ]
    found.append(ps.analyze(z.tolist(), steps=list(STEPS)))
    for other in found:
        assert other.transitions[0].at == pytest.approx(result.transitions[0].at, abs=0.1)
    assert ps.analyze(z).unit == "snapshot"


def test_facts_can_be_added_to_a_run(folder):
    curves = ps.analyze(folder, latents={"h": planted.HEIGHT}, groups=np.arange(240) // 2).curves
    assert {"r2/h", "lidar", "alignment"} <= curves.keys()
    with pytest.raises(ps.InputError, match="has its own"):
        ps.analyze(folder, steps=STEPS)


def test_a_run_without_labels_loads_no_slow_library(folder):
    script = (
        "import sys, phasescope as ps; ps.analyze(sys.argv[1])._repr_html_();"
        "print({'torch', 'numba', 'pandas', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, folder]).strip() == b"set()"


def test_json_is_strict_and_has_the_promised_keys(result):
    document = json.loads(json.dumps(result.to_json(), allow_nan=False))
    assert {"at", "start", "end", "size"} <= document["transitions"][0].keys()
    assert document["phases"][0] == {"start": 0, "end": result.transitions[0].start, "name": "disk"}
    assert document["unit"] == "step"


def test_the_table_lines_up_curves_of_different_steps():
    loss = planted.smooth_loss(np.arange(5.0, 600, 10))
    table = ps.analyze(planted.history(scalars={"loss": loss})).to_table()
    assert list(table.index[:3]) == [0, 5, 10]
    np.testing.assert_array_equal(table["loss"].dropna(), loss.values)


def test_names_like_formulas_stay_text_in_the_csv(tmp_path):
    names = ["=1+1", "+x", "-x", "@x", " =x", "a\r=b", "plain"]
    log = ps.analyze(History("log", scalars=dict.fromkeys(names, planted.smooth_loss())))
    with log.save_curves(tmp_path / "curves.csv").open(newline="") as file:
        header = next(csv.reader(file))
    assert header == ["step", "'=1+1", "'+x", "'-x", "'@x", "' =x", "a\r=b", "plain"]


def test_a_notebook_gets_the_whole_report(result, tmp_path):
    page = result.save_report(tmp_path / "new" / "report.html").read_text(encoding="utf-8")
    assert html.unescape(result._repr_html_().split('srcdoc="')[1].split('"')[0]) == page


def test_the_gif_shows_the_rim_rising(result, tmp_path):
    def rows_in_use(picture):
        pixels = np.asarray(picture.convert("RGB"), dtype=int)
        return np.sum(np.ptp(pixels, axis=2).max(axis=1) > 60)

    with Image.open(result.save_gif(tmp_path / "cloud.gif", size=120)) as gif:
        assert (gif.size, gif.n_frames) == ((120, 120), len(STEPS))
        flat = rows_in_use(gif)
        gif.seek(gif.n_frames - 1)
        assert rows_in_use(gif) > 1.5 * flat


def test_what_cannot_be_saved_is_refused(result, tmp_path):
    log = ps.analyze(History("log", scalars={"loss": planted.smooth_loss()}))
    with pytest.raises(ps.InputError, match="only curves"):
        log.save_gif(tmp_path / "cloud.gif")
    with pytest.raises(ps.InputError, match="cannot write"):
        result.save_report(tmp_path)
    with pytest.raises(ps.InputError, match="nothing to compare"):
        save_comparison([], tmp_path / "report.html")


def test_the_terminal_gets_the_verdict_and_an_unbroken_path(result, tmp_path, capsys):
    path = tmp_path / ("[bold]" + "long" * 30) / "report.html"
    print_results([result], path)
    printed = capsys.readouterr().out
    assert "A phase transition at step" in printed
    assert str(path) in printed
    assert " \n" not in printed


@pytest.mark.slow
def test_the_largest_report_is_under_15_mb(tmp_path):
    random = np.random.default_rng(0)
    z = random.normal(size=(4000, 3)) + random.normal(0, 0.1, (450, 4000, 3))
    pictures = random.integers(256, size=(4000, 32, 32, 3), dtype=np.uint8)
    probe = replace(Probe.of(latents=random.random((4000, 30))), thumbnails=pictures)
    large = ps.analyze(History("large", steps=np.arange(450.0), snapshots=z, probe=probe))
    assert large.save_report(tmp_path / "one.html").stat().st_size < 15e6
    assert save_comparison([large] * 3, tmp_path / "three.html").stat().st_size < 15e6
