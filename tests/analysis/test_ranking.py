import json

import numpy as np
import pytest

from phasescope.analysis.comparison import likenesses, rank
from phasescope.core.criterion import Criterion
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe
from tests.analysis.simulated import series

LABELS, (GOOD, POOR) = series([1, 0.4])
PROBE = Probe.of(labels=LABELS)
WIDE = 1e6 * GOOD @ np.linalg.qr(np.random.default_rng(0).normal(size=(30, 8)))[0].T


def test_models_of_any_width_are_ranked():
    ranking = rank({"poor": POOR, "good": GOOD, "nan": GOOD * np.nan, "wide": WIDE}, PROBE)
    assert (sorted(ranking.tied), ranking.broken) == (["good", "wide"], ("nan",))
    last = json.loads(json.dumps(ranking.to_json(), allow_nan=False))["models"][-1]
    assert (last["name"], last["tied"], last["behind"]["effect"]) == ("poor", False, "worse")
    assert rank({"poor": POOR, "good": GOOD}, PROBE).tied == ["good"]


def test_the_rows_on_which_two_models_disagree():
    moved = GOOD.copy()
    moved[[5, 10]] = 3 * np.eye(8)[1]
    by_risk = {"good": Criterion(metric="risk")}
    loses = rank({"moved": moved, "good": GOOD}, PROBE, by_risk).standings[1].loses
    assert {change.row for change in loses[:2]} == {5, 10}
    assert loses[0].answer == "0"
    assert loses[0].outranked_by.endswith("(class 1)")


def test_no_ranking_without_a_measure_or_on_other_rows():
    assert rank({"good": GOOD, "poor": POOR}, Probe()) is None
    with pytest.raises(InputError, match="short has 199"):
        rank({"good": GOOD, "short": POOR[1:]}, PROBE)


def test_likeness_ignores_rotation_and_scale():
    other = np.random.default_rng(0).normal(size=(200, 3))
    same, unrelated, collapsed, *_ = likenesses({"a": GOOD, "b": WIDE, "c": other, "d": 0 * GOOD})
    assert (same.cka, same.neighbour_overlap) == pytest.approx((1, 1), abs=1e-3)
    assert max(unrelated.cka, unrelated.neighbour_overlap) < 0.1
    assert collapsed._asdict() == {
        "first": "a",
        "second": "d",
        "cka": None,
        "neighbour_overlap": None,
    }
