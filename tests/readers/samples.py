"""Small inputs with known contents, and ways to save them."""

import json

import numpy as np
import pandas as pd
import pytest

from phasescope.core.errors import InputError
from phasescope.readers import open_source

STEPS = [0, 5, 20, 100, 1500]
IDS = [f"p{row}" for row in range(6)]
LABELS = ["cat", "dog", "sea lion"] * 2
# Multiples of 1/64 are exact in every float type down to bfloat16, and short as text.
SNAPSHOTS = np.random.default_rng(0).integers(-127, 128, (len(STEPS), len(IDS), 3)) / 64


def snapshot_table(index, **columns):
    return pd.DataFrame(SNAPSHOTS[index], columns=["e0", "e1", "e2"]).assign(**columns)


def long_table():
    parts = [snapshot_table(i, step=step, id=IDS, label=LABELS) for i, step in enumerate(STEPS)]
    return pd.concat(parts, ignore_index=True)[["step", "id", "label", "e0", "e1", "e2"]]


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def save_records(path, records):
    return save(path, "".join(json.dumps(record) + "\n" for record in records))


def history_of_array(array, steps=None, labels=None, latents=None):
    (history,) = open_source(array, labels, latents, steps=steps).values()
    return history


def curves(history):
    return {
        name: dict(zip(steps.tolist(), values.tolist(), strict=True))
        for name, (steps, values) in history.scalars.items()
    }


def names_of(labels):
    return [labels.names[code] for code in labels.codes]


def assert_is_sample(history):
    """The history holds STEPS and SNAPSHOTS, with the rows in the order that its ids give."""
    ids = history.probe.ids
    rows = [IDS.index(name) for name in ids] if ids and ids[0] in IDS else slice(None)
    assert history.steps.tolist() == STEPS
    np.testing.assert_array_equal(list(history.snapshots), SNAPSHOTS[:, rows])
    assert history.paired


def refusal(read, *arguments, **options):
    """The one line with which `read` refuses its input."""
    with pytest.raises(InputError) as caught:
        read(*arguments, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)
