import json

import numpy as np
import pytest

from phasescope.analysis.scoring import scorer_for
from phasescope.analysis.selection import select, worth_scoring
from phasescope.analysis.series import CurveSeries
from phasescope.analysis.ties import PairedScores
from phasescope.core.criterion import Criterion
from phasescope.core.difference import MARGIN
from phasescope.core.history import Curve, History
from phasescope.core.probe import Probe
from phasescope.report.text import quality as words
from phasescope.risk import assess
from tests.analysis.simulated import over_time, scored, series

HEALTHY = scored([0.2, 0.6, 0.9, 1, 1, 1, 1], memory=0.999)
OVERFITS = scored([0.2, 0.7, 1.2, 0.9, 0.7, 0.5])
LOSS = Criterion(metric="val_loss", better="lower")


def advise(steps, scores, scorer, damaged_from=None, **known):
    scored = over_time(steps, scores, scorer, **known)
    return select(scored.history, scored, damaged_from)


def advise_from_curve(curve, criterion, damaged_from=None):
    return select(History("log"), CurveSeries(criterion, curve), damaged_from)


def advise_without_measure(steps, damaged_from=None, **known):
    return select(History("run", steps=np.array(steps), **known), None, damaged_from)


def curve(values):
    return Curve(np.arange(len(values), dtype=float), np.asarray(values, dtype=float))


def test_a_healthy_run_could_have_stopped_early():
    keep = advise(*HEALTHY)
    assert (keep.tied, keep.last_is_worse, keep.trend) == ((30, 40, 50, 60), False, "better")
    assert words.outcome(keep) == "The run got better"
    assert "cannot be told from" in " ".join(words.advice(keep))


def test_a_run_that_overfits_keeps_its_peak():
    keep = advise(*OVERFITS, weight_steps=(0, 20, 50), checkpoints={20: "out/20"}, unit="epoch")
    document = json.loads(json.dumps(keep.to_json(), allow_nan=False))
    expected = {"step": 20, "basis": "risk", "tied": [20], "earliest": 20, "last_is_worse": True}
    assert document.items() >= expected.items()
    assert words.outcome(keep) == "The run got better until epoch 20, and then worse"
    assert words.advice(keep)[0] == "Keep epoch 20 (out/20)."
    assert f"worse by {document['loss']['estimate']:.2f} (95% interval" in words.how_it_went(keep)


@pytest.mark.parametrize(
    ("strengths", "step", "headline"),
    [
        ([1, 0.5], 0, "The run ended worse than it began"),
        ([0.5, 1], 10, "The run got better"),
        ([1, 1], 10, "The run ended no better than it began"),
        ([1], 0, ""),
    ],
)
def test_two_checkpoints_suffice(strengths, step, headline):
    keep = advise(*scored(strengths, memory=1))
    assert (keep.step, words.outcome(keep)) == (step, headline)


def test_a_first_checkpoint_is_not_called_the_beginning():
    steps, *rest = scored([1, 0.5], memory=1)
    headline = words.outcome(advise(steps + 500, *rest))
    assert headline == "The run ended worse than it was at step 500"


def test_it_says_when_no_saved_weights_beat_the_model_before_training():
    keep = advise(*scored([1, 0.6, 0.3]), weight_steps=(10, 20))
    assert keep.step == 10
    assert "prefer the model that training started from" in " ".join(words.advice(keep))


def test_a_run_that_only_wavers_is_seldom_called_worse():
    runs = 0.7 + np.random.default_rng(0).normal(0, 0.04, (20, 30))
    keeps = [advise(*scored([0.2, *run], rows=100, memory=1)) for run in runs]
    assert sum(keep.last_is_worse for keep in keeps) >= 12  # The probe does see the wavering.
    assert sum(keep.trend == "worse" for keep in keeps) <= 3
    assert advise(*scored([0.2, *runs[0], 0.5, 0.5, 0.5], memory=1)).trend == "worse"


def test_a_perfect_score_is_exactly_zero_but_unseen_rows_may_be_worse():
    labels, (z,) = series([30], rows=300, classes=7)
    score = scorer_for(Probe.of(labels=labels), z, Criterion(metric="risk")).score(z)
    assessment = assess(z, labels, normalize=True)
    assert score.value == score.low == assessment.estimate == assessment.interval.low == 0
    assert score.high == pytest.approx(assessment.interval.high)
    assert 0.01 < score.high < 0.03


def test_the_step_has_weights_even_if_the_best_has_none():
    keep = advise(*OVERFITS, weight_steps=(0, 40, 50))
    assert (keep.step, keep.checkpoint, keep.course.best.step) == (40, 40, 20)
    assert "than step 20, where none were saved" in " ".join(words.advice(keep))


def test_weights_between_snapshots_are_judged_by_the_worse_neighbour():
    keep = advise(*OVERFITS, weight_steps=(13.5, 22.5, 55))
    assert (keep.step, keep.value) == (22.5, None)
    assert "Keep step 22.5" in " ".join(words.advice(keep))


def test_weights_after_damage_must_be_surely_better():
    assert advise(*HEALTHY, damaged_from=40).tied == (30,)
    assert advise(*HEALTHY, damaged_from=10).step >= 30


def test_a_run_that_diverged():
    steps, scores, basis = HEALTHY
    keep = advise(steps, [*scores[:3], *[None] * 4], basis, weight_steps=(10, 40))
    assert (keep.step, keep.last_is_worse, keep.to_json()["end"]["value"]) == (10, True, None)
    assert "By step 60 it could not be measured" in words.how_it_went(keep)
    assert advise(steps, [*scores[:3], *[None] * 4], basis, weight_steps=(40,)) is None
    assert advise(steps, [None] * 7, basis) is None


def test_without_a_measure_only_damage_counts():
    calm = advise_without_measure([1, 2, 3])
    assert (calm.step, calm.basis, calm.last_is_worse, calm.checkpoint) == (3, None, None, None)
    assert "To measure quality" in words.criterion(calm.series)
    damaged = advise_without_measure(range(9), weight_steps=(2, 4, 6), damaged_from=6)
    assert (damaged.checkpoint, damaged.last_is_worse) == (4, True)
    assert advise_without_measure(range(9), weight_steps=(8,), damaged_from=6) is None


@pytest.mark.parametrize("seed", range(3))
def test_the_tied_set_is_that_of_the_plain_bootstrap(seed):
    _, scores, _ = scored(np.linspace(0.9, 1, 12), seed=seed)
    values = np.array([score.value for score in scores])
    influences = np.array([score.influence for score in scores])
    luck = np.random.default_rng(1).normal(size=(influences.shape[1], 10_000))
    contest = PairedScores(scores, 1)
    tied = contest.tied(range(12))
    assert 1 < len(tied) < 12
    for one in range(12):
        gaps = np.delete(influences[one] - influences, one, axis=0)
        errors, behind = np.linalg.norm(gaps, axis=1), np.delete(values[one] - values, one)
        critical = np.quantile((gaps @ luck / errors[:, None]).max(axis=0), 0.95)
        assert contest.critical(one, range(12)) == pytest.approx(critical, abs=0.15)
        strict, lenient = (
            (behind <= np.maximum((critical + shift) * errors, MARGIN)).all()
            for shift in (-0.15, 0.15)
        )
        assert strict <= (one in tied) <= lenient


def test_luck_alone_seldom_leaves_a_step_out():
    held = [40 in advise(*scored([0.7] * 8, rows=100, seed=seed)).tied for seed in range(100)]
    assert np.mean(held) >= 0.9


def test_a_logged_curve_is_judged_by_its_own_noise():
    time, noise = np.arange(60), np.random.default_rng(0).normal(0, 0.02, 60)
    settled = advise_from_curve(curve(1 + np.exp(-time / 5) + noise), LOSS)
    assert (settled.trend, settled.last_is_worse) == ("better", False)
    assert "rough" in words.criterion(settled.series)
    values = 1 + np.exp(-time / 5) + time / 100 + noise
    overfits = advise_from_curve(curve(values), LOSS)
    assert (overfits.step, overfits.trend, overfits.basis) == (values.argmin(), "worse", "val_loss")
    effects = [span.change.effect for span in CurveSeries(LOSS, curve(values)).spans()]
    assert effects == ["better", "worse"]


@pytest.mark.parametrize(
    ("values", "trend"),
    [
        ([2.1, 0.9, 0.55, 0.45, 0.50, 0.58, 0.68], "worse"),
        ([0.288, 0.265, 0.279, 0.259, 0.284], "no better"),
    ],
)
def test_a_short_curves_noise_is_its_zigzag_and_not_its_bend(values, trend):
    assert advise_from_curve(curve(values), LOSS).trend == trend


@pytest.mark.parametrize("broken", [0.0, np.nan])
def test_a_loss_that_broke_proves_nothing(broken):
    keep = advise_from_curve(curve([3, 2, 1.5, broken, broken]), LOSS, damaged_from=3)
    assert (keep.step, keep.last_is_worse) == (2, True)


def test_lasting_changes_leave_out_a_spike():
    strengths = [0.2, 0.6, 1, 1, 1, 0.2, 1, 1, 1, 0.5, 0.5, 0.5]
    gain, loss = over_time(*scored(strengths, memory=0.999)).spans()
    assert (gain.start, gain.end, gain.change.effect) == (0, 20, "better")
    assert (loss.start, loss.end, loss.change.effect) == (80, 90, "worse")


def test_the_search_finds_the_best_of_a_long_run():
    steps, scores, _ = scored(1 - np.abs(np.arange(200) - 77) / 150, rows=50, memory=1)
    known = {index: scores[index].value for index in range(0, 200, 32)}
    while wanted := worth_scoring(steps, known, weight_steps=(1230,)):
        known |= {index: scores[index].value for index in wanted}
    assert {77, 123, 199} <= known.keys()
    assert len(known) < 40


def test_a_lucky_step_within_a_decline_is_not_tied():
    keep = advise_from_curve(curve([2, 1, 1, 1.5, 1.5, 1.5, 1.001, *[1.5] * 9]), LOSS)
    assert keep.tied == (1, 2)


def test_the_scores_of_dropped_snapshots_help_to_tell_a_decline():
    wander = np.random.default_rng(0).normal(0, 0.015, 90)
    steps, scores, scorer = scored(np.linspace(0.8, 0.72, 90) + wander, rows=1000, memory=1)
    values = np.array([score.value for score in scores])
    # The recorder keeps those that stick out, which make the run look noisier than it is.
    kept = sorted({0, 89, values.argmin(), *np.argsort(-np.abs(wander))[:8]})
    few = steps[kept], [scores[index] for index in kept], scorer
    assert advise(*few).trend != "worse"
    assert advise(*few, scalars={"phasescope/risk": Curve(steps, values)}).trend == "worse"
    assert advise(*few, scalars={"phasescope/risk": Curve(steps, 2 * values)}).trend != "worse"
