import numpy as np
import pandas as pd
import pytest

from phasescope.readers import read_history
from phasescope.readers.tables import delimited, formats
from tests.readers.samples import (
    IDS,
    LABELS,
    assert_is_sample,
    long_table,
    names_of,
    refusal,
)

NUMBERED = {name: number for number, name in enumerate(IDS)}
ARRANGEMENTS = {
    "by step": lambda table: table,
    "by id": lambda table: table.sort_values(["id", "step"]),
    "shuffled": lambda table: table.sample(frac=1, random_state=0),
    "columns reversed": lambda table: table.iloc[:, ::-1],
    "other names": lambda t: t.set_axis(["Global Step", "Sample ID", "Class", *"XYZ"], axis=1),
    "free names": lambda t: t.set_axis(["step", "id", "label", "left", "up", "back"], axis=1),
    "pandas' names": lambda t: t.set_axis(["step", "id", "label", "0", "1", "2"], axis=1),
    "no ids": lambda table: table.drop(columns="id"),
    "more columns": lambda table: table.assign(note="fine", epoch=table.step / 100),
    "vectors": lambda t: t.iloc[:, :3].assign(embedding=t.iloc[:, 3:].to_numpy().tolist()),
}


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_any_arrangement_read_in_parts(tmp_path, monkeypatch, arrangement, suffix):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 600)
    monkeypatch.setattr(formats, "BLOCK_VALUES", 100)
    table, path = ARRANGEMENTS[arrangement](long_table()), tmp_path / f"long{suffix}"
    table.to_csv(path, index=False) if suffix == ".csv" else table.to_parquet(path)
    history = read_history(path)
    assert_is_sample(history)
    ids = history.probe.ids or IDS
    assert names_of(history.probe.labels) == [LABELS[IDS.index(name)] for name in ids]


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("numbered", [True, False])
def test_with_or_without_an_index(tmp_path, index, numbered):
    table = long_table()
    table = table.assign(id=table.id.map(NUMBERED)) if numbered else table
    table.to_csv(tmp_path / "long.csv", index=index)
    history = read_history(tmp_path / "long.csv")
    assert_is_sample(history)
    assert names_of(history.probe.labels) == LABELS


def test_numpy_writes_steps_and_ids_as_floats(tmp_path):
    table = long_table().drop(columns="label")
    table = table.assign(id=table.id.map(NUMBERED))
    np.savetxt(tmp_path / "long.txt", table, header=" ".join(table.columns))
    assert_is_sample(read_history(tmp_path / "long.txt"))
    np.savetxt(tmp_path / "long.txt", table)
    assert "has no header" in refusal(read_history, tmp_path / "long.txt")


def test_other_numbers_are_curves_or_latents_but_never_coordinates(tmp_path):
    table = long_table()
    table = table.assign(loss=1 / (1 + table.step), angle=table.id.map(NUMBERED), norm=table.e0)
    table.to_csv(tmp_path / "long.csv")
    history = read_history(tmp_path / "long.csv")
    assert_is_sample(history)
    assert history.scalars["loss"].values[:2].tolist() == [1, 1 / 6]
    assert list(history.probe.latents) == list(history.probe.angles) == ["angle"]
    assert any("'norm' are not used" in note for note in history.notes)


def test_several_runs_must_be_chosen_from(tmp_path):
    first = long_table().assign(seed=1)
    pd.concat([first.assign(seed=0, e0=0.5), first]).to_csv(tmp_path / "long.csv", index=False)
    assert "holds the runs '0', '1'" in refusal(read_history, tmp_path / "long.csv")
    assert_is_sample(read_history(tmp_path / "long.csv", run="1"))


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda table: pd.concat([table, table[6:12]]), "step 5, has the id 'p0' 2 times"),
        (lambda table: table[:-4], "step 1500, has 2 rows where others have 6"),
        (lambda table: table.assign(e2=table.e2[:-1]), "line 31, column 'e2' has no value"),
        (lambda table: table.drop(columns="step"), "no column of steps"),
    ],
)
def test_faults(tmp_path, spoil, expected):
    spoil(long_table()).to_csv(tmp_path / "long.csv", index=False)
    assert expected in refusal(read_history, tmp_path / "long.csv")
