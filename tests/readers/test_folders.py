import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import save_file

from phasescope.readers import read_history
from tests.readers.samples import (
    IDS,
    LABELS,
    SNAPSHOTS,
    STEPS,
    assert_is_sample,
    names_of,
    refusal,
    save,
    snapshot_table,
)

WRITERS = {
    ".npy": lambda path, i: np.save(path, SNAPSHOTS[i]),
    ".npz": lambda path, i: np.savez(path, embeddings=SNAPSHOTS[i], labels=LABELS),
    ".safetensors": lambda path, i: save_file({"z": SNAPSHOTS[i]}, path),
    ".pt": lambda path, i: torch.save(torch.tensor(SNAPSHOTS[i], requires_grad=True), path),
    ".csv": lambda path, i: snapshot_table(i).to_csv(path, sep=";", decimal=","),
    ".TSV": lambda path, i: np.savetxt(path, SNAPSHOTS[i], delimiter="\t"),
    ".txt": lambda path, i: np.savetxt(path, SNAPSHOTS[i]),
    ".parquet": lambda path, i: snapshot_table(i, id=IDS).to_parquet(path),
}


def save_series(folder, pattern):
    for index, step in enumerate(STEPS):
        path = folder / pattern.format(step=step, index=index, falling=0.9 - index / 8)
        path.parent.mkdir(exist_ok=True)
        WRITERS[path.suffix](path, index)
    return folder


def save_tables(folder, make):
    for index, step in enumerate(STEPS):
        make(index).to_csv(folder / f"{step}.csv", index=False)
    return folder


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_among_stray_files(tmp_path, suffix):
    for stray in (".DS_Store", f"._step_5{suffix}", "notes 2.md", "config.json", "~$step_5.csv"):
        save(tmp_path / stray, "junk")
    assert_is_sample(read_history(save_series(tmp_path, "step_{step}" + suffix)))


@pytest.mark.parametrize(
    "pattern",
    [
        "{step:06}.npy",
        "resnet18_v2.{step}.npy",
        "epoch{index}-step{step}.npy",
        "loss{falling}_step{step}.npy",
        "step{step}_layer12.npy",
        "checkpoint-{step}/embeddings.npy",
    ],
)
def test_the_step_is_the_last_number_that_changes(tmp_path, pattern):
    assert_is_sample(read_history(save_series(tmp_path, pattern)))


def test_fractions_and_thousands_in_names(tmp_path):
    for name in ("epoch_0.25", "epoch_0.5", "epoch_12", "epoch_2k"):
        np.save(tmp_path / f"{name}.npy", SNAPSHOTS[0])
    history = read_history(tmp_path)
    assert (history.unit, history.steps.tolist()) == ("epoch", [0.25, 0.5, 12, 2000])


def test_a_last_number_that_is_no_step_is_refused(tmp_path):
    assert "disagree" in refusal(read_history, save_series(tmp_path, "{step}_loss{falling}.npy"))


def test_odd_names_join_the_series_but_copies_do_not(tmp_path):
    save_series(tmp_path, "step_{step}.npy")
    (tmp_path / "step_0.npy").rename(tmp_path / "init_0.npy")
    np.save(tmp_path / "step_20 (1).npy", SNAPSHOTS[2])
    history = read_history(tmp_path)
    assert_is_sample(history)
    assert "Not used: 'step_20 (1).npy'." in history.notes


def test_two_series_are_never_mixed(tmp_path):
    save_series(save_series(tmp_path, "train_{step}.npy"), "val_{step}.npy")
    assert "'train_*', 'val_*'; choose one with --run" in refusal(read_history, tmp_path)
    assert_is_sample(read_history(tmp_path, run="val"))


def test_labels_latents_and_weights_beside_the_series(tmp_path):
    save_series(tmp_path, "emb_{step}.npy")
    for step in STEPS:
        save(tmp_path / f"model_{step}.pt", "weights")
        np.save(tmp_path / f"labels_{step}.npy", LABELS)
    save(tmp_path / "latents.csv", "theta\n" + "".join(f"{row}.5\n" for row in range(6)))
    history = read_history(tmp_path)
    assert_is_sample(history)
    assert names_of(history.probe.labels) == LABELS
    assert history.probe.angles == ("theta",)


def test_rows_and_columns_are_matched_by_name(tmp_path):
    def shuffled(index):
        table = snapshot_table(index, id=IDS, label=LABELS, loss=index / 2)
        table = table.rename(columns={"e0": "left", "e1": "up", "e2": "back"})
        return table.sample(frac=1, random_state=index).iloc[:, :: -1 if index else 1]

    history = read_history(save_tables(tmp_path, shuffled))
    assert_is_sample(history)
    assert names_of(history.probe.labels) == [LABELS[IDS.index(i)] for i in history.probe.ids]
    assert history.scalars["loss"].values.tolist() == [0, 0.5, 1, 1.5, 2]


def test_the_first_row_of_an_id_that_a_sampler_repeated_counts(tmp_path):
    def padded(index):
        table = snapshot_table(index, id=IDS, label=LABELS)
        return pd.concat([table, table[:2].assign(e0=9.5)])

    history = read_history(save_tables(tmp_path, padded))
    assert_is_sample(history)
    assert names_of(history.probe.labels) == LABELS


def test_an_id_that_one_snapshot_lacks_is_left_out_of_all(tmp_path):
    save_tables(tmp_path, lambda i: snapshot_table(i, id=IDS).drop([1] if i == 2 else []))
    history = read_history(tmp_path)
    assert history.probe.ids == ("p0", "p2", "p3", "p4", "p5")
    assert_is_sample(history)
    assert "Rows are matched by id; 1 that some snapshots lack are left out." in history.notes


@pytest.mark.parametrize(
    "columns",
    [lambda i: {"id": np.arange(6) + 6 * i}, lambda i: {"label": np.roll(LABELS, i)}],
)
def test_other_examples_each_step_are_not_paired(tmp_path, columns):
    history = read_history(save_tables(tmp_path, lambda i: snapshot_table(i, **columns(i))))
    assert not history.paired
    assert history.probe.labels is None


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda table: table[:5], "20.csv has the shape (5, 3), but"),
        (lambda table: table.assign(e3=0.5), "20.csv has the shape (6, 4), but"),
        (lambda table: table.assign(e1=None), "20.csv, line 2, column 'e1' has no value"),
    ],
)
def test_a_faulty_snapshot_is_named(tmp_path, spoil, expected):
    save_tables(tmp_path, lambda i: spoil(snapshot_table(i)) if i == 2 else snapshot_table(i))
    assert expected in refusal(read_history, tmp_path)


def test_row_numbers_do_not_hide_a_lost_row(tmp_path):
    for index, step in enumerate(STEPS):
        snapshot_table(index)[: 5 if index == 2 else 6].to_csv(tmp_path / f"{step}.csv")
    assert "20.csv has 5 rows where others have 6" in refusal(read_history, tmp_path)


def test_one_step_twice(tmp_path):
    np.save(save_series(tmp_path, "s{step}.npy") / "s020.npy", SNAPSHOTS[0])
    assert "are both step 20" in refusal(read_history, tmp_path)


def test_what_is_no_source(tmp_path):
    assert "no series of snapshots and no log (its files: none)" in refusal(read_history, tmp_path)
    assert "does not exist" in refusal(read_history, tmp_path / "typo.npz")


def save_projector(folder, metadata, tags=("default",)):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(folder) as writer:
        for index, step in enumerate(STEPS):
            for tag in tags:
                writer.add_embedding(SNAPSHOTS[index], global_step=step, tag=tag, **metadata(index))
    return folder


def test_a_projector_log_with_ids_and_labels(tmp_path):
    rows = [list(row) for row in zip(IDS, LABELS, strict=True)]
    metadata = {"metadata": rows, "metadata_header": ["id", "class"]}
    save_projector(tmp_path / "runs" / "first", lambda _: metadata, tags=("a/b", "c"))
    assert "holds the tags 'a/b', 'c'" in refusal(read_history, tmp_path)
    history = read_history(tmp_path, run="a/b")
    assert_is_sample(history)
    assert names_of(history.probe.labels) == LABELS


@pytest.mark.parametrize("shift", [0, 1])
def test_a_projector_log_with_printed_tensors_as_labels(tmp_path, shift):
    labels = torch.tensor([7, 8, 9] * 2)
    save_projector(tmp_path, lambda index: {"metadata": labels.roll(shift * index)})
    history = read_history(tmp_path)
    assert history.paired == (shift == 0)
    assert shift or history.probe.labels.names == ("7", "8", "9")
