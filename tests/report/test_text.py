"""Each sentence of a verdict says no more than the numbers allow."""

import re
from dataclasses import replace

import numpy as np
import pytest

import phasescope as ps
from phasescope.analysis.measurements import measure
from phasescope.core.criterion import Criterion
from phasescope.core.history import History
from phasescope.core.probe import Probe, Retrieval
from phasescope.report.text import verdict
from phasescope.report.text.quality import advice
from tests.analysis.planted import CLASSES, classes, falling_loss, log_of, overfitting, run_of


def towers(noises, lengths=1):
    """Each query is its document under noise, which each snapshot has less or more of."""
    random = np.random.default_rng(0)
    documents, blur = random.normal(size=(2, 200, 12))
    snapshots = [np.vstack([documents + noise * blur, documents * lengths]) for noise in noises]
    return replace(run_of(snapshots), probe=Probe(retrieval=Retrieval.of(200, 200)))


def views(noises):
    random = np.random.default_rng(0)
    things, blur = np.repeat(random.normal(size=(150, 8)), 2, axis=0), random.normal(size=(300, 8))
    history = run_of([things + noise * blur for noise in noises])
    return replace(history, probe=Probe.of(groups=np.arange(300) // 2))


def test_the_criterion_says_who_chose_each_part_in_words_json_and_page(tmp_path):
    declared = Criterion.by("model", similarity="dot", pooling="cls")
    result = ps.analyze(replace(towers([2, 1]), criterion=declared), select="ndcg@10")
    line = (
        "Judged by the nDCG@10 on 200 queries and 200 documents (as you chose), by dot product, "
        "with CLS pooling (as the model declares). The probe is taken to be held out from training."
    )
    assert result.to_json()["verdict"]["findings"]["Criterion"] == line
    assert line in str(result)
    assert line in result.save_report(tmp_path / "report.html").read_text()


def test_both_directions_and_both_towers_are_reported():
    result = ps.analyze(towers([2, 1]))
    findings, final = verdict(result).findings, result.to_json()["final"]
    assert f"to {final['reverse_mrr']:.3f} at step 10: better by" in findings["Other direction"]
    assert f"queries use about {final['query_rank']:.0f} directions" in findings["The towers"]


@pytest.mark.parametrize("noises", [[2, 1, 0.7], [2, 0.7, 2], [0.7, 1, 2]])
def test_with_views_alone_the_run_is_never_called_better(noises):
    words = verdict(ps.analyze(views(noises)))
    assert words.headline.startswith("The matching of views")
    assert words.headline.endswith("quality was not measured")
    assert "labelled examples would measure" in words.findings["Criterion"]


@pytest.mark.parametrize(("noise", "why"), [(0.01, "too easy"), (1000, "too near chance")])
def test_a_probe_at_its_ceiling_or_floor_cannot_tell(noise, why):
    headline = verdict(ps.analyze(towers([noise, 0.9 * noise]))).headline
    assert headline.startswith("The probe cannot tell")
    assert why in headline


def test_a_doubtful_default_cosine_gives_no_trend_and_names_the_flag():
    z = overfitting()[:6] + np.geomspace(1, 100, 6)[:, None, None] * np.eye(12)[0]
    z[..., 0] += np.linspace(0, 1, 6)[:, None] * 30 * (CLASSES - 2.5)
    z[..., 1:] *= np.geomspace(1, 0.2, 6)[:, None, None]
    z[..., 1:] += np.linspace(0, 3, 6)[:, None, None] * np.random.default_rng(0).normal(
        size=(300, 11)
    )
    result = ps.analyze(run_of(z, CLASSES))
    assert (result.keep.trend, result.keep.better_by) == (None, "euclidean")
    assert "wrong similarity" in verdict(result).headline
    assert "add --similarity euclidean" in verdict(result).summary
    assert "worse" not in verdict(result).headline


@pytest.mark.parametrize(
    ("best", "said"), [(0, "the worst of the run"), (100, "against"), (190, "")]
)
def test_it_says_where_the_trainer_kept_other_weights(best, said):
    log = replace(log_of(val_loss=np.linspace(2, 1, 20)), trainers_best=best)
    finding = verdict(ps.analyze(log)).findings.get("The trainer's best", "")
    assert said in finding
    assert bool(finding) == bool(said)


@pytest.mark.parametrize(
    ("curves", "headline"),
    [
        ({"val_acc": [0.905, 0.93, 0.9, 0.925]}, "rose by 0.020, but there are too few readings"),
        ({"val_acc": [0.7] * 4}, "The logged val_acc never changed"),
        ({"loss": [0] * 20}, "The training loss is 0 throughout"),
    ],
)
def test_a_log_that_tells_little_is_not_called_no_better(curves, headline):
    assert headline in verdict(ps.analyze(log_of(**curves))).headline


def test_no_better_is_said_where_a_gain_is_ruled_out():
    z = classes(3, noise=0.001)
    assert verdict(ps.analyze(z, CLASSES)).headline == "The run ended no better than it began"


@pytest.mark.parametrize("seed", range(12))
def test_the_summary_has_the_effect_that_the_json_has(seed):
    values = 0.8 - 0.01 * seed * np.arange(6) / 6 + np.random.default_rng(seed).normal(0, 0.01, 6)
    result = ps.analyze(log_of(loss=falling_loss(6), val_acc=values))
    keep, summary = result.to_json()["keep"], verdict(result).summary
    effect = keep["loss" if "its best" in summary else "overall"]["effect"]
    said = re.search(r": (better|worse) by", summary)
    assert (said[1] if said else "unknown") == effect


def test_stopping_is_advised_only_at_a_step_that_is_surely_as_good():
    plateau = ps.analyze(towers([3, 1.5, *[1] * 4]))
    assert plateau.keep.enough == 20
    assert "could have stopped at step 20" in str(plateau)
    climbing = 0.7 + 0.002 * np.arange(30) + np.random.default_rng(0).normal(0, 0.01, 30)
    unsure = ps.analyze(log_of(val_acc=climbing))
    assert unsure.keep.earliest < unsure.keep.step
    assert "could have stopped" not in str(unsure)
    assert "could have stopped" not in str(ps.analyze(views([3, 1.5, *[1] * 4])))


@pytest.mark.parametrize(
    ("strengths", "saved", "said", "unsaid"),
    [
        ((3, 1), (14, 15), "as do all the saved weights. It is the best of the saved", "beats"),
        ((1, 3), (2, 15), "but beats all earlier weights", "none were saved"),
    ],
)
def test_weights_from_after_damage_beat_earlier_ones_only_if_there_are_some(
    strengths, saved, said, unsaid
):
    labels, noise = np.arange(60) % 3, np.random.default_rng(0).normal(size=(60, 4))
    before, after = (noise + strength * np.eye(4)[labels] for strength in strengths)
    history = History(
        "run",
        steps=np.arange(16.0),
        snapshots=[before] * 10 + [after] * 6,
        probe=Probe.of(labels=labels),
        weight_steps=saved,
    )
    words = " ".join(advice(measure(history).judge.select(damaged_from=10)))
    assert said in words
    assert unsaid not in words


def test_a_probe_that_dipped_is_not_called_perfect_throughout():
    summary = verdict(ps.analyze(towers([0.01, 0.01, 3, 3, 0.01, 0.01]))).summary
    assert "all but perfect from the start" in summary
