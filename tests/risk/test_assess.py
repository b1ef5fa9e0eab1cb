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


def test_the_interval_allows_for_rare_bad_rows_that_a_sample_lacks():
    """One row in a hundred lies in the wrong class, so a third of these samples hold none."""
    rng = np.random.default_rng(0)

    def assessed(rows):
        labels = rng.integers(4, size=rows)
        places = (labels + (rng.random(rows) < 0.01)) % 4
        return risk.assess(np.eye(4)[places] + rng.normal(0, 0.05, (rows, 4)), labels)

    samples = [assessed(100) for _ in range(200)]
    truth = np.mean([one.estimate for one in samples])
    assert sum(one.estimate == 0 for one in samples) > 40
    assert np.mean([one.interval.low <= truth <= one.interval.high for one in samples]) >= 0.95


def test_with_many_rows_the_interval_is_the_normal_one():
    found = risk.assess(*blobs(2000))
    errors = (np.array(found.interval) - found.estimate) / found.standard_error
    assert errors == pytest.approx([-1.96, 1.96], abs=0.2)
