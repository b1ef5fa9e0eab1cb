"""Whatever the bytes are, a reader gives a sound history or one line that says why not."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

from phasescope.core.errors import InputError
from phasescope.readers import read_embeddings, read_history
from tests.readers.labelling import read_labels
from tests.readers.samples import (
    SNAPSHOTS,
    STEPS,
    assert_is_sample,
    history_of_array,
    long_table,
    save,
)

ARRAYS = {"embeddings": SNAPSHOTS, "steps": np.array(STEPS)}
LOG = [{"step": step, "loss": 1 / (1 + step), "lr": 0.1} for step in STEPS]
WRITERS = {
    "plain.npy": lambda path: np.save(path, SNAPSHOTS),
    "stored.npz": lambda path: np.savez(path, **ARRAYS),
    "compressed.npz": lambda path: np.savez_compressed(path, **ARRAYS),
    "run.safetensors": lambda path: save_file(ARRAYS, path),
    "run.pt": lambda path: torch.save(torch.tensor(SNAPSHOTS), path),
    "long.csv": lambda path: long_table().to_csv(path),
    "long.parquet": lambda path: long_table().to_parquet(path),
    "log.jsonl": lambda path: save(path, "\n".join(map(json.dumps, LOG))),
    "trainer_state.json": lambda path: save(path, json.dumps({"log_history": LOG}, indent=1)),
}
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 1, 1, 8, 10**6]), st.binary(max_size=3)),
    min_size=1,
    max_size=3,
)
CELLS = st.sampled_from(
    [
        *("step", "epoch", "id", "label", "loss", "lr", "run", "tag", "value", "split", "group"),
        *("e0", "e1", "x", "y", "0", "0", "1", "1", "2", "3", "0.5", "-1,5", "1e308", "-1e308"),
        *("", "", " ", "nan", "inf", "a", "b", '"', "#", "[1, 2]", "[]", "tensor(1)", "٣", "\0"),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | CELLS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(CELLS, inner, max_size=4),
    max_leaves=12,
)


def assert_sound(history):
    assert history.snapshots or history.scalars
    for steps in (history.steps, *(curve.steps for curve in history.scalars.values())):
        assert np.isfinite(steps).all()
        assert (steps[1:] > steps[:-1]).all()
    for curve in history.scalars.values():
        assert curve.values.shape == curve.steps.shape
        assert np.isfinite(curve.values).all()
    for snapshot in history.snapshots:
        assert snapshot.shape == history.snapshots[0].shape
        assert np.isfinite(snapshot).all()
        history.probe.check_rows(len(snapshot))


def try_every_reader(path):
    """Return the history, if the file gives one."""
    attempts = (
        lambda: read_embeddings(path),
        lambda: read_labels(path, 3, ("0", "1", "a")),
        lambda: assert_sound(history_of_array(SNAPSHOTS[:, :3], labels=path)),
        lambda: assert_sound(history_of_array(SNAPSHOTS[:, :3], latents=path)),
        lambda: assert_sound(history := read_history(path)) or history,
    )
    for attempt in attempts:
        try:
            result = attempt()
        except InputError as error:
            result = error
        assert not isinstance(result, InputError) or len(str(result).splitlines()) == 1
    return None if isinstance(result, InputError) else result


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    for name, write in WRITERS.items():
        write(folder / name)
    return folder


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=20)
@given(edits=EDITS)
def test_damaged_files(folder, name, edits):
    content = (folder / name).read_bytes()
    for share, removed, added in edits:
        at = int(share * len(content))
        content = content[:at] + added + content[at + removed :]
    history = try_every_reader(save(folder / "damaged" / name, content))
    if history is not None and name.endswith(".npz") and history.unit == "step":
        assert_is_sample(history)  # An archive has checksums, so damage may not pass for data.


@settings(max_examples=120)
@given(
    rows=st.integers(1, 4).flatmap(
        lambda width: st.lists(st.lists(CELLS, min_size=width, max_size=width), max_size=6)
    ),
    separator=st.sampled_from(",;\t "),
)
def test_tables_of_telling_cells(folder, rows, separator):
    try_every_reader(save(folder / "cells.csv", "\n".join(map(separator.join, rows))))


@settings(max_examples=60)
@given(records=st.lists(VALUES, max_size=4))
def test_any_json(folder, records):
    try_every_reader(save(folder / "any.jsonl", "\n".join(map(json.dumps, records))))


@settings(max_examples=120)
@given(
    layout=st.dictionaries(
        st.sampled_from(
            ["embeddings", "steps", "labels", "latents", "latent_names", "ids", "loss", "s1", "s2"]
        ),
        st.tuples(
            st.lists(st.sampled_from([0, 1, 3, 3, 3]), max_size=3),
            st.sampled_from(["f4", "f4", "i8", "u1", "?", "U3", "S3", "c8", "M8[s]", "f4,i4"]),
        ),
        max_size=4,
    )
)
def test_archives_of_any_shapes_and_types(folder, layout):
    arrays = {
        name: np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)
        for name, (shape, dtype) in layout.items()
    }
    np.savez(folder / "any.npz", **arrays)
    try_every_reader(folder / "any.npz")
