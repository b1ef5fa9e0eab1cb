import numpy as np
import pandas as pd
import pytest
import torch

from phasescope import InputError
from phasescope.core.probe import Labels, Probe


@pytest.mark.parametrize(
    "values",
    [
        [10, 7, 10],
        ["10", "7", "10"],
        [10.0, 7.0, 10.0],
        np.array([[10], [7], [10]], dtype=np.uint8),
        torch.tensor([10, 7, 10]),
        list(torch.tensor([10, 7, 10])),
        ["tensor(10)", "tensor(7, device='cuda:0')", "tensor([10.])"],
        pd.Series([10, 7, 10], index=[2, 1, 0]),
    ],
)
def test_labels_of_every_form_agree(values):
    labels = Labels.of(values)
    assert (labels.codes.tolist(), labels.names) == ([1, 0, 1], ("7", "10"))


def test_huge_ids_and_booleans_stay_distinct():
    assert Labels.of([2**70, 2**70 + 1, -1]).codes.tolist() == [1, 2, 0]
    assert Labels.of(np.array([True, False])).names == ("False", "True")


@pytest.mark.parametrize("values", [["a", None], ["a", float("nan")], np.array([1, np.nan])])
def test_a_missing_label_is_named(values):
    with pytest.raises(InputError, match="no value in row 1"):
        Labels.of(values)


def test_latents_keep_the_names_of_their_columns():
    probe = Probe.of(latents=pd.DataFrame({"mass": [1, 2], "spin": [3, 4]}))
    assert {k: v.tolist() for k, v in probe.latents.items()} == {"mass": [1, 2], "spin": [3, 4]}
    with pytest.raises(InputError, match="'phase' is none of the latents"):
        Probe.of(latents=np.ones((2, 1)), angles=("phase",))
