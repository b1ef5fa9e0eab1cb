import json

import numpy as np
import pytest
import torch

from phasescope.papers.vision.agreement import AGREEMENT, row_scores
from phasescope.papers.vision.image_runs import seed_claim
from phasescope.training import devices
from tests.training.test_accelerators import run_python


def test_a_claim_needs_most_seeds():
    judge = seed_claim("", "", "", lambda met: (met, "")).judge
    assert judge({"seeds": [True, False, True]}).holds
    assert not judge({"seeds": [True, False, False]}).holds
    assert not judge({"seeds": [True, False]}).holds


@pytest.mark.parametrize(
    ("name", "message"), [("vision-stages", "sees no GPU"), ("linear", "only for vision-stages")]
)
def test_the_gpu_scale_is_refused_where_it_cannot_run(
    name, message, command, tmp_path, monkeypatch
):
    monkeypatch.setattr(devices, "pick_device", lambda name: torch.device("cpu"))
    status, _, err = command("reproduce", name, "--scale", "gpu", "--out", tmp_path)
    assert status == 2
    assert message in " ".join(err.split())


@pytest.mark.slow
def test_the_gpu_scale_gives_every_verdict_and_loses_no_work_in_slices(tmp_path):
    found = json.loads(run_python("-m", "tests.papers.gpu_rehearsal", tmp_path).splitlines()[-1])
    # Ten runs, since the two experiments on classes share one.
    assert found["updates"] == 10 * 2
    assert found["slices"] == 7
    assert len(found["verdicts"]) == 8
    assert set(found["verdicts"]) <= {"holds", "differs"}


def test_row_scores_agree_with_counting_sets():
    rng = np.random.default_rng(0)
    clusters, classes = rng.integers(-1, 5, 60), rng.integers(0, 4, 60)
    for row, score in enumerate(row_scores(clusters, classes)):
        cluster = {row} if clusters[row] < 0 else set(np.flatnonzero(clusters == clusters[row]))
        classmates = set(np.flatnonzero(classes == classes[row]))
        expected = 2 * len(cluster & classmates) / (len(cluster) + len(classmates))
        assert score == pytest.approx(expected)


@pytest.mark.parametrize(
    ("count", "credited", "covered", "holds"),
    [(20, 0.7, 0.1, True), (2, 0.7, 0.1, False), (20, 0.3, 0.1, False), (20, 0.9, 0.8, False)],
)
def test_local_transitions_must_be_many_brief_and_hold_the_rise(count, credited, covered, holds):
    local = {"times": [0] * count, "credited": credited, "covered": covered}
    assert AGREEMENT.claims[-1].judge({"seeds": [{"local": local}]}).holds is holds
