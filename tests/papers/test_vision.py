import numpy as np
import pytest

from phasescope.papers.vision.local import judge_local, row_scores
from phasescope.papers.vision.seeds import by_majority


def test_a_claim_needs_most_seeds():
    assert by_majority([True, False, True], "").holds
    assert not by_majority([True, False, False], "").holds
    assert not by_majority([True, False], "").holds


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
    assert judge_local({"seeds": [{"local": local}]}).holds is holds
