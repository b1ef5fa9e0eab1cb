"""What goes onto the page, checked without a browser."""

import base64
import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from phasescope.api import analyze
from phasescope.core.history import Curve, History
from phasescope.core.probe import Probe
from phasescope.report.charts import telling_digits
from phasescope.report.document import render_report
from phasescope.report.page import shortened
from tests.analysis import planted
from tests.analysis.test_neighbour_accuracy import parting


def data_of(*analyses):
    return json.loads(re.search(r"const DATA = (.*);</script>", render_report(analyses))[1])


@settings(derandomize=True, max_examples=100)
@given(st.lists(st.tuples(*[st.sampled_from(["", "a" * 30, "b", "配送" * 20])] * 4), unique=True))
def test_short_names_differ_wherever_the_long_ones_do(parts):
    names = ["".join(part) for part in parts]
    short = shortened(names, 24)
    assert len(set(short)) == len(set(names))
    assert all(len(name) <= 32 for name in short)


def test_long_names_keep_the_part_in_which_they_differ():
    names = [f"Customer support / Cards / topic {k} / needs a human agent" for k in (1, 12, 2)]
    assert shortened(names, 30) == ["…topic 1…", "…topic 12…", "…topic 2…"]


def test_readings_on_a_plateau_keep_the_digits_that_part_them():
    accuracy = np.r_[np.linspace(0, 80, 90), np.linspace(80.81, 80.93, 10)]
    assert telling_digits(accuracy) == 4
    assert telling_digits(accuracy[:90]) == 3


def test_no_curve_is_dropped_and_no_chart_repeats_a_colour():
    random = np.random.default_rng(0)
    latents = {f"factor {number}": random.normal(size=planted.ROWS) for number in range(11)}
    scalars = {f"layer {number}": Curve(np.arange(3.0), random.random(3)) for number in range(130)}
    analysis = analyze(planted.history(probe=Probe.of(latents=latents), scalars=scalars))
    charts = data_of(analysis)["charts"][1:]
    assert sum(len(chart["lines"]) for chart in charts) == len(analysis.curves)
    for chart in charts:
        assert len({line["colour"] for line in chart["lines"]}) == len(chart["lines"])


def test_the_curve_that_jumped_shows_at_once_whichever_run_has_the_jump():
    calm = {f"curve {number}": planted.smooth_loss() for number in range(8)}
    jumping = calm | {"curve 7": planted.stepping_loss()}
    runs = [analyze(History("log", scalars=scalars)) for scalars in (calm, jumping)]
    at_once = render_report(runs).partition('class="card curves"')[2].partition("<details")[0]
    assert "curve 7" in at_once


def test_the_phase_map_of_a_run_that_only_jitters_is_dark():
    still, moving = (planted.history(snapshots=planted.snapshots(at=at)) for at in (-300, 300))
    shades = [
        np.frombuffer(base64.b64decode(run["map"]["shades"]), np.uint8)
        for run in data_of(analyze(still), analyze(moving))["runs"]
    ]
    assert shades[0].max() < 80
    assert shades[1].max() == 255


def test_a_page_with_all_that_is_large_stays_under_15_megabytes():
    random, rows = np.random.default_rng(0), 2_600
    probe = Probe.of(ids=[f"{row}{'配送遅延' * 200}" for row in range(rows)])
    probe = replace(probe, thumbnails=random.integers(256, size=(rows, 32, 32, 3), dtype=np.uint8))
    cloud = random.normal(size=(rows, 2))
    few = analyze(History("big", steps=np.arange(3.0), snapshots=[cloud] * 3, probe=probe))
    steps = np.arange(30_000.0)
    curves = {f"curve {number}": Curve(steps, random.random(len(steps))) for number in range(12)}
    big = replace(few)  # Measuring so much would be slow, so the measurements are planted.
    vars(big.measurements).update(
        history=replace(few.history, steps=np.arange(400.0), snapshots=[cloud] * 400),
        curves=curves,
        quantities=dict.fromkeys(curves, few.quantities["radius"]),
    )
    assert 10e6 < len(render_report([big]).encode()) < 15e6


def test_the_report_imports_no_heavy_library():
    heavy = "{'pandas', 'sklearn', 'matplotlib', 'torch', 'numba'}"
    program = f"import sys, phasescope.report.document; sys.exit(str({heavy} & set(sys.modules)))"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr.strip() == "set()"


def test_a_run_that_is_worse_by_the_risk_alone_shows_the_risk_on_the_first_screen():
    first_screen = render_report([analyze(*parting(range(9, 14)))]).partition("</section>")[0]
    assert "<h3><bdi>Contrastive risk</bdi></h3>" in first_screen
