"""`open_source` takes every kind of source, and names what it returns."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import phasescope as ps
from phasescope.readers import open_source
from tests.readers.samples import (
    LABELS,
    SNAPSHOTS,
    STEPS,
    assert_is_sample,
    long_table,
    names_of,
    refusal,
    save,
    snapshot_table,
)


def only(*arguments, **options):
    (history,) = open_source(*arguments, **options).values()
    return history


@pytest.fixture
def run_folder(tmp_path):
    with ps.Recorder(tmp_path / "run") as recorder:
        for step, snapshot in zip(STEPS, SNAPSHOTS, strict=True):
            recorder.record(step, snapshot)
    return tmp_path / "run"


def test_every_kind_of_source_gives_the_same_history(run_folder, tmp_path):
    np.savez(tmp_path / "run.npz", embeddings=SNAPSHOTS, steps=STEPS)
    in_memory = only(SNAPSHOTS, steps=STEPS)
    for source in (run_folder, str(tmp_path / "run.npz"), ps.Run(run_folder), in_memory):
        history = only(source, LABELS, groups=[7, 7, 8, 8, 9, 9])
        assert_is_sample(history)
        assert names_of(history.probe.labels) == LABELS
        assert history.probe.groups.tolist() == [0, 0, 1, 1, 2, 2]
    assert "leave out --layer (layer= in Python)" in refusal(open_source, run_folder, layer="a")
    assert "leave out --run (run= in Python)" in refusal(open_source, run_folder, run="a")
    assert "has its own" in refusal(open_source, run_folder, steps=STEPS)


def test_a_mapping_holds_the_layers_of_one_run():
    layers = {"backbone": SNAPSHOTS, "head": list(SNAPSHOTS[:, :, :2])}
    found = open_source(layers, LABELS, steps=STEPS)
    assert list(found) == ["embeddings/backbone", "embeddings/head"]
    assert {history.name for history in found.values()} == {"embeddings"}
    assert_is_sample(found["embeddings/backbone"])
    assert only(layers, layer="head").snapshots[0].shape == (6, 2)
    assert "choose among 'backbone', 'head'" in refusal(open_source, layers, layer="neck")
    assert "(snapshots, rows, width)" in refusal(open_source, {"head": SNAPSHOTS[0]})


def test_a_column_of_layers_in_a_long_table(tmp_path):
    layers = [long_table().assign(layer="head", e0=0.5), long_table().assign(layer="backbone")]
    pd.concat(layers).to_csv(tmp_path / "long.csv", index=False)
    assert list(open_source(tmp_path / "long.csv")) == ["long/head", "long/backbone"]
    assert_is_sample(only(tmp_path / "long.csv", layer="backbone"))
    assert_is_sample(only(tmp_path / "long.csv", run="backbone"))


def test_labels_go_to_the_probes_that_they_fit():
    layers = {"all": SNAPSHOTS, "few": SNAPSHOTS[:, :4]}
    every, few = open_source(layers, LABELS).values()
    assert (names_of(every.probe.labels), few.probe.labels) == (LABELS, None)
    assert "6 labels for 4 rows" in few.notes[-1]
    assert "5 labels for 6 rows" in refusal(open_source, layers, LABELS[:5])


def test_several_runs_get_a_name_each(tmp_path):
    log = save(tmp_path / "log.csv", "seed,step,loss\n1,0,0.5\n1,1,0.25\n2,0,1.5\n2,1,1.25\n")
    found = open_source(log, run=["2", "1"])
    assert [history.name for history in found.values()] == list(found) == ["log 2", "log 1"]
    assert found["log 2"].scalars["loss"].values.tolist() == [1.5, 1.25]
    assert "--run (run= in Python)" in refusal(open_source, log)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
def test_a_name_that_the_locale_cannot_spell_becomes_text(tmp_path):
    np.save(tmp_path / "caf\udce9.npy", SNAPSHOTS)
    assert only(tmp_path / "caf\udce9.npy").name == "caf\ufffd"
    assert "\udce9" not in " ".join(only(tmp_path).notes)


def test_queries_and_documents(tmp_path):
    arrays = {"queries": SNAPSHOTS[:, :2], "documents": SNAPSHOTS[:, 2:], "steps": STEPS}
    np.savez(tmp_path / "pairs.npz", **arrays, relevant=[[0, 3], [1, 0]])
    history = only(tmp_path / "pairs.npz")
    assert_is_sample(history)
    assert history.probe.retrieval.relevant.tolist() == [[0, 3], [1, 0]]
    assert only(arrays).probe.retrieval.relevant.tolist() == [[0, 0], [1, 1]]
    assert "names document 4" in refusal(open_source, arrays | {"relevant": [[0, 4]]})
    assert "same width" in refusal(open_source, arrays | {"queries": SNAPSHOTS[:, :2, :2]})


@pytest.mark.parametrize("form", ["stack", "arrays", "tables", "long"])
def test_a_run_that_diverged_is_passed_on(tmp_path, form):
    diverged = SNAPSHOTS.copy()
    diverged[-1] = np.nan
    if form == "stack":
        np.save(tmp_path / "run.npy", diverged.astype(np.float16))
    for index, step in enumerate(STEPS):
        if form == "arrays":
            np.save(tmp_path / f"step_{step}.npy", diverged[index])
        elif form == "tables":
            (snapshot_table(index) + 0 * diverged[index]).to_csv(tmp_path / f"step_{step}.csv")
    if form == "long":
        table = long_table()
        table.loc[table.step == STEPS[-1], ["e0", "e1", "e2"]] = np.nan
        table.to_csv(tmp_path / "long.csv", index=False)
    np.testing.assert_array_equal(list(only(tmp_path).snapshots), diverged)


def test_arrays_and_run_folders_open_without_the_slow_imports(run_folder, tmp_path):
    np.save(tmp_path / "a.npy", SNAPSHOTS)
    np.savez(tmp_path / "a.npz", embeddings=SNAPSHOTS, labels=LABELS)
    code = (
        "import sys; from phasescope.readers import open_source; [*map(open_source, sys.argv[1:])];"
        "print({'pandas', 'pyarrow', 'torch', 'scipy', 'h5py'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, run_folder, tmp_path / "a.npy", tmp_path / "a.npz"]
    assert subprocess.check_output(command, text=True).strip() == "set()"
