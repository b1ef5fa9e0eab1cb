import numpy as np
import pytest
import torch

from phasescope import risk
from phasescope.core.errors import InputError
from tests.risk.reference import blobs

Z, LABELS = blobs(120)


@pytest.mark.parametrize(
    "labels",
    [list("abcd") * 30, torch.tensor(LABELS), [10**20 + c for c in range(4)] * 30, LABELS[:, None]],
)
def test_any_kind_of_array_and_label(labels):
    expected = risk.u_statistic(Z, LABELS)
    assert risk.u_statistic(torch.tensor(Z, requires_grad=True), labels) == pytest.approx(expected)
    assert risk.u_statistic(Z.tolist(), labels) == pytest.approx(expected)


@pytest.mark.parametrize(
    "call", [risk.u_statistic, risk.assess, lambda *a, **k: risk.certify(*a, **k, design="iid")]
)
@pytest.mark.parametrize(
    ("z", "labels", "settings", "words"),
    [
        (Z, ["cat"] * 120, {}, "only one class, 'cat'"),
        (Z, np.arange(120), {}, "no row has a positive"),
        (Z, LABELS, {"k": 91}, "use k ≤ 90"),
        (Z, LABELS, {"k": 0}, "k is 0"),
        (Z, LABELS, {"k": 2.5}, "whole number"),
        (Z, LABELS[:-1], {}, "119 labels for 120 rows"),
        (Z, None, {}, "no labels"),
        (np.where(np.arange(120)[:, None] == 7, np.nan, Z), LABELS, {}, "nan in row 7"),
        (Z * 1e200, LABELS, {}, "too large"),
        (Z, LABELS, {"loss": "square"}, "choose one of"),
        (Z, LABELS, {"temperature": 0}, "temperature"),
    ],
)
def test_bad_input(call, z, labels, settings, words):
    with pytest.raises(InputError, match=words):
        call(z, labels, **settings)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"design": None}, "needs the sampling design"),
        ({"design": "random"}, "choose one of"),
        ({"design": "iid", "delta": 95}, "between 0 and 1"),
        ({"design": "iid", "soft_clip": 1}, "needs no clip"),
        ({"design": "iid", "documents": Z}, "both labels and documents"),
    ],
)
def test_bad_terms(settings, words):
    with pytest.raises(InputError, match=words):
        risk.certify(Z, LABELS, **settings)


def test_normalizing_survives_any_scale_and_a_zero_row():
    scales = 10.0 ** np.linspace(-200, 200, 120)[:, None]
    plain = np.vstack([0 * Z[:1], Z[1:]])
    found = risk.assess(plain * scales, LABELS, loss="logistic", normalize=True)
    assert found.estimate == pytest.approx(risk.u_statistic(plain, LABELS))


def test_fixed_counts_remove_the_variance_between_classes():
    z = np.where(LABELS[:, None] < 2, np.eye(4, 6)[LABELS], np.eye(4, 6)[3])  # 2 and 3 coincide.
    found = risk.assess(z, LABELS)
    assert [one.name for one in found.by_class] == ["2", "3", "0", "1"]
    assert found.standard_error > 0.03
    assert risk.assess(z, LABELS, design="stratified").standard_error < 1e-12


def test_pairing_sees_what_separate_intervals_cannot():
    z, labels = blobs(600)
    sharper = z + 0.01 * np.eye(4, 6)[labels]
    first, second = risk.assess(z, labels), risk.assess(sharper, [f"c{9 - c}" for c in labels])
    assert first.interval.low < second.estimate < first.estimate
    assert (risk.compare(first, second).better, risk.compare(second, first).better) == (
        "second",
        "first",
    )
    assert risk.compare(first, first).better is None


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ((Z[1:], LABELS[1:]), "119"),
        ((Z, np.sort(LABELS)), "labels differ"),
        ((Z, LABELS, 2), "same way"),
    ],
)
def test_a_comparison_needs_the_same_rows_and_settings(other, words):
    with pytest.raises(InputError, match=words):
        risk.compare(risk.assess(Z, LABELS), risk.assess(*other))


@pytest.mark.parametrize("scale", [0.1, 1, 30])
@pytest.mark.parametrize("name", ["hinge", "logistic"])
@pytest.mark.parametrize("clip", [{}, {"soft_clip": 0.5}, {"soft_clip": 3.0}])
def test_noise_never_beats_chance(scale, name, clip):
    similarities = scale * np.random.default_rng(0).normal(size=(20_000, 6))
    loss = risk.TupleLoss(name, **clip)
    assert loss(similarities[:, :1] - similarities[:, 1:]).mean() > 0.99 * loss.chance(5)


def test_a_risk_that_a_few_rows_cause_gets_a_caution():
    rng, labels = np.random.default_rng(0), np.arange(1200) % 4
    z = np.eye(4)[labels] + rng.normal(0, 0.1, (1200, 4))
    assert not risk.assess(z + rng.normal(0, 0.4, z.shape), labels).cautions
    z[:3] = z[1:4]
    assert "few rows" in risk.assess(z, labels).cautions[0]
