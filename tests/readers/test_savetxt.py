"""Logs that NumPy's `savetxt` wrote under a header with commas, as DeepXDE's are."""

import numpy as np
import pytest

from phasescope.readers import read_history
from tests.readers.samples import curves

DEEPXDE = "step, loss_train, loss_test, metrics_test"
STEPS = np.arange(0, 1200, 100)
TERMS = np.exp(-STEPS[:, None] / [200, 400, 900]) * [1, 30, 0.01]


def read(tmp_path, *columns, header=DEEPXDE, steps=STEPS):
    np.savetxt(tmp_path / "loss.dat", np.column_stack([steps, *columns]), header=header)
    return read_history(tmp_path / "loss.dat")


@pytest.mark.parametrize("header", ["step,loss,val acc", "step, loss, val acc"])
def test_names_with_commas_above_numbers_with_spaces(tmp_path, header):
    history = read(tmp_path, TERMS[:, :2], header=header)
    assert list(history.scalars) == ["loss", "val acc"]
    np.testing.assert_allclose(history.scalars["loss"], [STEPS, TERMS[:, 0]])


@pytest.mark.parametrize("metrics", [0, 1, 2])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_terms_of_each_loss_are_found_and_summed(tmp_path, count, metrics):
    train = TERMS[:, :count]
    history = read(tmp_path, train, 1.25 * train, np.full((len(STEPS), metrics), 500.5))
    assert history.loss_name == "loss_train"
    np.testing.assert_allclose(history.scalars["loss_train"], [STEPS, train.sum(axis=1)])
    np.testing.assert_allclose(history.scalars["loss_test"].values, 1.25 * train.sum(axis=1))
    assert len(history.scalars) == 2 + metrics + (2 * count if count > 1 else 0)


def test_a_test_loss_that_copies_the_training_loss_is_left_out(tmp_path):
    history = read(tmp_path, TERMS, TERMS)
    assert list(history.scalars) == ["loss_train", *(f"loss_train[{term}]" for term in range(3))]


def test_a_second_optimiser_logs_its_first_step_again(tmp_path):
    rows = [*range(6), *range(5, 12)]
    history = read(tmp_path, TERMS[rows], TERMS[rows], steps=STEPS[rows])
    np.testing.assert_allclose(history.scalars["loss_train"], [STEPS, TERMS.sum(axis=1)])


def test_a_loss_that_became_nan_is_kept(tmp_path):
    terms = np.where(STEPS[:, None] < 1000, TERMS, np.nan)
    assert np.isnan(curves(read(tmp_path, terms, terms))["loss_train"][1000])


def test_columns_that_pair_in_no_clear_way_keep_their_numbers(tmp_path):
    history = read(tmp_path, TERMS[:, :1] * [1, 8, 4, 2])
    assert list(history.scalars) == [f"column {number}" for number in (2, 3, 4, 5)]
    assert "do not show which columns" in " ".join(history.notes)
