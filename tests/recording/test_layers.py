"""Named layers, several probes, retrieval, and what a history knows of its folder."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from phasescope import InputError, Recorder, Run
from phasescope.core.criterion import Criterion
from phasescope.core.probe import Probe
from phasescope.recording import Examples
from phasescope.recording.spacing import is_snapshot_step


def z(seed, rows=4, columns=3):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def version(path):
    return json.loads((path / "run.json").read_text())["format_version"]


def test_layers_keep_their_first_order_also_across_a_resume(tmp_path):
    with Recorder(tmp_path, labels=[0, 0, 1, 1]) as recorder:
        recorder.record(0, {"trunk": z(0, 4, 5), "head": z(1)})
    with Recorder(tmp_path, resume=True) as recorder:
        assert list(recorder.record(1, {"head": z(2), "trunk": z(3, 4, 5)})) == ["trunk", "head"]
    run = Run(tmp_path)
    assert (run.layers, version(tmp_path)) == (["trunk", "head"], 3)
    assert_array_equal(run[1], z(3, 4, 5))
    assert_array_equal(list(Run(tmp_path, layer="head")), [z(1), z(2)])
    assert_array_equal(run.at(0, "head"), z(1))
    trunk, head = run.histories().values()
    assert (trunk.layer, head.layer, run.history().layer) == ("trunk", "head", "trunk")
    assert_array_equal(head.snapshots[1], z(2))
    assert head.probe is trunk.probe
    assert head.store.folder != trunk.store.folder
    with pytest.raises(InputError, match=r"no layer 'neck'; it has the layers \['trunk', 'head'\]"):
        run.history("neck")


def test_probes_have_their_own_rows_and_layers(tmp_path):
    task = Examples(queries=["q0", "q1"], documents=["a", "b", "c"], relevant=[(0, 2), (1, 0)])
    probes = {"task": task, "general": Probe.of(labels=list("xxyy"))}
    for step in range(2):
        with Recorder(tmp_path, probe=probes, resume=True) as recorder:
            pair = {"queries": z(0, 2), "documents": z(1, 3)}
            recorder.record(step, {"general": {"trunk": z(2), "head": z(3)}, "task": pair})
    found = Run(tmp_path).histories()
    assert list(found) == ["task", "general/trunk", "general/head"]
    assert found["task"].probe.ids == ("q0", "q1", "a", "b", "c")
    assert found["task"].probe.retrieval.relevant.tolist() == [[0, 2], [1, 0]]
    assert_array_equal(found["task"].snapshots[1], np.r_[z(0, 2), z(1, 3)])
    assert found["general/head"].probe.labels.names == ("x", "y")
    with pytest.raises(InputError, match="other labels"):
        Recorder(tmp_path, probe=probes | {"general": Probe.of(labels=list("xyxy"))}, resume=True)
    with Recorder(tmp_path, overwrite=True) as recorder:
        recorder.record(0, z(0))
    assert [file.name for file in tmp_path.glob("probe*")] == ["probe.safetensors"]


def test_queries_and_documents_are_counted_at_the_first_snapshot(tmp_path):
    pair = {"queries": z(0, 2), "documents": z(1, 3)}
    for step in range(2):
        with Recorder(tmp_path, relevant=[(0, 1, 2), (1, 1, 1)], resume=True) as recorder:
            recorder.record(step, pair)
    task = Run(tmp_path).probe.retrieval
    assert (task.queries, task.documents, task.grades.tolist()) == (2, 3, [2, 1])
    assert version(tmp_path) == 3
    other = Recorder(tmp_path, relevant=[(0, 0)], resume=True)
    with other, pytest.raises(InputError, match="other relevant"):
        other.record(2, pair)


def test_judgements_by_id_as_beir_and_sentence_transformers_hold_them():
    texts = {"queries": {"q7": "why", "q3": "how"}, "documents": {"d9": "so", "d1": "thus"}}
    for relevant in ({"q3": {"d9"}, "q7": ["d1"], "q8": {"d0"}}, {"q3": {"d9": 1}, "q7": "d1"}):
        probe = Examples(**texts, relevant=relevant).probe
        assert probe.retrieval.relevant.tolist() == [[0, 1], [1, 0]]
        assert probe.ids == ("why", "how", "so", "thus")
    with pytest.raises(InputError, match="'d2' answers the query 'q3', but is not among"):
        Examples(**texts, relevant={"q3": {"d2"}})


@pytest.mark.parametrize(
    ("options", "embeddings", "message"),
    [
        ({}, {"a": z(0), "b": z(0, 5)}, "'b' has 5 rows.*mapping of probes"),
        ({}, {}, "empty mapping"),
        ({}, {3: z(0)}, "3 cannot name a layer"),
        ({}, {"a/b": z(0), "a": {"b": z(0)}}, "'a/b' twice"),
        ({}, {"a": z(0) * np.nan}, "of 'a' at step 0 hold nan in row 0"),
        ({}, {"queries": z(0), "documents": z(0, 4, 2)}, "3 columns for queries and 2"),
        ({"relevant": [(0, 0)]}, z(0), "'queries': q"),
        ({"queries": ["q"], "documents": list("abc")}, {"queries": z(0, 2), "documents": z(0, 2)},
         "2 queries, and the probe has 1"),
        ({"probe": {"a": Probe(), "b": Probe()}}, {"a": z(0)}, "lack the probe 'b'"),
        ({"probe": {"a": Probe()}}, z(0), r"none of the probes \['a'\]"),
    ],
)  # fmt: skip
def test_embeddings_that_do_not_fit_are_refused(tmp_path, options, embeddings, message):
    with Recorder(tmp_path, **options) as recorder, pytest.raises(InputError, match=message):
        recorder.record(0, embeddings)
    assert Run(tmp_path).steps == []


def test_a_run_that_diverges_is_stored_as_it_is(tmp_path):
    with Recorder(tmp_path, on_transition=print) as recorder:
        recorder.record(0, z(0))
        recorder.record(1, z(1) * np.nan, loss=np.inf)
    assert np.isnan(Run(tmp_path)[1]).all()
    assert Run(tmp_path).scalars["loss"].values.tolist() == [np.inf]


def test_a_history_never_mixes_two_states_of_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Recorder("run") as recorder:
        for step in range(3):
            recorder.record(step, {"a": z(step), "b": z(9)})
        before = Run("run").histories()
        monkeypatch.chdir(tmp_path.parent)
        recorder.rewind(0)
        recorder.record(1, {"a": z(7), "b": z(9)})
    after = Run(tmp_path / "run").histories()
    for layer, same in [("a", [True, False]), ("b", [True, True])]:
        old, new = before[layer].store.fingerprint, after[layer].store.fingerprint
        assert [old(index) == new(index) for index in range(2)] == same
    assert_array_equal(before["a"].snapshots[0], z(0))
    for index in (1, 2):
        with pytest.raises(InputError, match=f"has changed.*snapshot at {index}"):
            before["a"].snapshots[index]


def test_damage_to_one_layer_is_caught_and_spares_the_other(tmp_path):
    with Recorder(tmp_path) as recorder:
        recorder.record(0, {"a": z(0), "b": z(1)})
    run = Run(tmp_path)
    file = run.folder.snapshots.at(0)
    file.write_bytes(file.read_bytes().replace(z(1).tobytes(), z(2).tobytes()))
    with pytest.raises(InputError, match="checksum"):
        run.history("b").snapshots[0]
    assert_array_equal(run[0], z(0))


def test_snapshots_can_be_put_between_others_replaced_and_removed(tmp_path):
    for steps, seed in [((10, 30, 40), 0), ((20, 30), 1)]:
        with Recorder(tmp_path, resume=True, watch=False) as recorder:
            for step in steps:
                recorder.insert(step, z(step + seed), source=f"v{seed}")
            recorder.replace_scalars({"loss": ([5, 35], [2.0, seed])})
    with Recorder(tmp_path, resume=True) as recorder:
        recorder.remove(10)
    run = Run(tmp_path)
    assert {step: run.source(step) for step in run.steps} == {20: "v1", 30: "v1", 40: "v0"}
    assert_array_equal(list(run), [z(21), z(31), z(40)])
    assert_array_equal(run.scalars["loss"], [[5, 35], [2, 1]])


def test_only_checkpoints_that_still_hold_their_weights_count(tmp_path):
    home = tmp_path / "home"
    with Recorder(home / "run") as recorder:
        recorder.save_weights(0, {"w": z(0)})
        for step, name in enumerate(["kept", "deleted", "retrained", "last", "last", "late"], 1):
            (home / name).mkdir(exist_ok=True)
            for file in ("model.safetensors", "optimizer.pt"):
                (home / name / file).write_bytes(z(step, 4000).tobytes())
            recorder.note_checkpoint(step, home / name)
            recorder.note_epoch_end(step)
        recorder.rewind(5)
    shutil.rmtree(home / "deleted")
    (home / "kept/optimizer.pt").unlink()
    (home / "retrained/model.safetensors").write_bytes(z(99, 4000).tobytes())
    moved = home.rename(tmp_path / "moved")
    history = Run(moved / "run").history()
    own = moved / "run/weights/step_00000000.safetensors"
    assert history.checkpoints == {0: str(own), 1: str(moved / "kept"), 5: str(moved / "last")}
    assert (history.weight_steps, history.epoch_ends) == ((0, 1, 5), (1, 2, 3, 4, 5))


@pytest.mark.parametrize("interval", [1, 3, 50, 64, 5000])
def test_the_default_spacing_starts_dense_and_ends_regular(interval):
    steps = np.array([step for step in range(20 * interval) if is_snapshot_step(step, interval)])
    assert steps[:9].tolist() == list(range(9))
    assert np.diff(steps).max() == interval
    assert set(range(0, 20 * interval, interval)) <= set(steps)
    assert (steps[steps >= 8 * interval] % interval == 0).all()
    assert len(steps) - 20 <= 8 * np.log2(interval) + 8


def test_each_layer_keeps_its_criterion_until_a_resume_declares_another(tmp_path):
    dot = Criterion.by("model", similarity="dot")
    with Recorder(tmp_path, criterion={"head": dot}, watch=False) as recorder:
        recorder.record(0, {"body": np.eye(3), "head": np.eye(3)})
    Recorder(tmp_path, resume=True, watch=False).close()
    assert [h.criterion for h in Run(tmp_path).histories().values()] == [Criterion(), dot]
    Recorder(tmp_path, truncate_dim=2, resume=True, watch=False).close()
    assert Run(tmp_path).history("head").criterion == Criterion.by("user", truncate_dim=2)
