import numpy as np
import pandas as pd
import pytest
import torch

from phasescope.readers import read_embeddings, read_history
from tests.readers.labelling import read_labels
from tests.readers.samples import (
    IDS,
    LABELS,
    SNAPSHOTS,
    history_of_array,
    long_table,
    names_of,
    refusal,
    save,
    snapshot_table,
)

LINES = "".join(f"{label}\n" for label in LABELS)
PAIRS = [f"{name},{label}\n" for name, label in zip(IDS, LABELS, strict=True)]


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        f"label\n{LINES}",
        f"animal\n{LINES}",
        f"Exported today\n\nClass\n{LINES}\n",
        "".join(PAIRS),
        "picture,animal\n" + "".join(PAIRS),
        "id,animal\n" + "".join(PAIRS),
        pd.Series(LABELS).to_csv(),
        pd.Series(LABELS).to_csv(header=False),
        pd.DataFrame({"weight": 0.5, "target": LABELS}).to_csv(),
    ],
)
def test_labels_with_a_header_or_none(tmp_path, text):
    assert names_of(read_labels(save(tmp_path / "labels.csv", text), 6)) == LABELS


def test_labels_in_every_form(tmp_path):
    codes = [3, 10, 3, 0, 10, 0]
    np.save(tmp_path / "a.npy", np.array(codes, dtype=np.uint8)[:, None])
    np.savez(tmp_path / "b.npz", embeddings=SNAPSHOTS[0], labels=np.array(codes, dtype=float))
    torch.save(torch.tensor(codes), tmp_path / "c.pt")
    torch.save([str(code) for code in codes], tmp_path / "d.pt")
    np.savetxt(tmp_path / "e.txt", codes)
    pd.DataFrame({"digit": pd.Categorical(codes)}).to_parquet(tmp_path / "f.parquet")
    save(tmp_path / "g.json", str(codes))
    save(tmp_path / "h.tsv", "".join(f"tensor({code})\n" for code in codes))
    save(tmp_path / "i.tsv", "".join(f"tensor({code}, device='cuda:0')\n" for code in codes))
    for path in tmp_path.iterdir():
        labels = read_labels(path, 6)
        assert (labels.names, labels.codes.tolist()) == (("0", "3", "10"), [1, 2, 1, 0, 2, 0]), path


@pytest.mark.parametrize("header", ["", "id,label\n", "picture,label\n"])
def test_labels_are_matched_by_id(tmp_path, header):
    path = save(tmp_path / "labels.csv", header + "".join([*PAIRS[::-1], "p9,cow\n"]))
    assert names_of(read_labels(path, 6, IDS)) == LABELS


@pytest.mark.parametrize(
    ("text", "ids", "expected"),
    [
        (LINES + "cat\n", None, "has 7 labels for 6 rows"),
        ("0\n" + "1\n2\n" * 3, None, "has 7 labels for 6 rows"),
        ("id,label\n" + "".join(PAIRS[1:]), IDS, "lacks 1 of the 6 ids of the embeddings ('p0')"),
        ("id,label\n" + "".join(PAIRS + PAIRS[:1]), IDS, "has the id 'p0' 2 times"),
        ("id,label\np0,\n" + "".join(PAIRS[1:]), IDS, "line 2, column 'label' has no value"),
        ("id,label\n" + "".join(PAIRS[::-1]).replace("p", ""), None, "row numbers out of order"),
        ("colour,size\n" + "1,2\n" * 6, None, "name the one to use 'label'"),
    ],
)
def test_labels_that_do_not_fit(tmp_path, text, ids, expected):
    assert expected in refusal(read_labels, save(tmp_path / "labels.csv", text), 6, ids)


def test_latents_keep_their_names_and_angles_are_known(tmp_path):
    turn = np.linspace(-3, 3, 6)
    columns = {"H": turn, "φ₀": turn, "tilt (deg)": np.degrees(turn), "angle unwound": 9 * turn}
    pd.DataFrame({"id": IDS, **columns})[::-1].to_csv(tmp_path / "latents.csv")
    long_table().to_csv(tmp_path / "long.csv")
    probe = read_history(tmp_path / "long.csv", latents=tmp_path / "latents.csv").probe
    assert list(probe.latents) == ["H", "φ₀", "tilt (rad)", "angle unwound"]
    assert probe.angles == ("φ₀", "tilt (rad)")
    np.testing.assert_allclose(probe.latents["tilt (rad)"], turn)


def test_latents_in_every_form(tmp_path):
    values = SNAPSHOTS[0, :, :2]
    np.save(tmp_path / "a.npy", values)
    np.savez(tmp_path / "b.npz", H=values[:, 0], L=values[:, 1])
    np.savez(tmp_path / "c.npz", latents=values, latent_names=["H", "L"])
    np.savetxt(tmp_path / "d.txt", values)
    pd.DataFrame(values).to_csv(tmp_path / "e.csv")
    pd.DataFrame(values).to_csv(tmp_path / "f.csv", header=False)
    for path in tmp_path.iterdir():
        latents = history_of_array(SNAPSHOTS, latents=path).probe.latents
        np.testing.assert_array_equal(list(latents.values()), values.T)
        assert " 6 rows of latents for 4 rows" in refusal(
            history_of_array, SNAPSHOTS[:, :4], latents=path
        )


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (snapshot_table(0, label=LABELS), {}),
        (snapshot_table(0, species=LABELS, id=range(6)), {"index": False}),
        (snapshot_table(0, y=LABELS).iloc[:, ::-1], {}),
        (snapshot_table(0, label=LABELS), {"header": False}),
        (snapshot_table(0, label=LABELS).iloc[:, [3, 0, 1, 2]], {"header": False, "index": False}),
        (snapshot_table(0, kind=LABELS).set_axis(["age", "x1", "mean error", "kind"], axis=1), {}),
    ],
)
def test_one_matrix_with_its_labels(tmp_path, table, options):
    table.to_csv(tmp_path / "z.csv", **options)
    found = read_embeddings(tmp_path / "z.csv")
    np.testing.assert_array_equal(found.values, SNAPSHOTS[0])
    assert names_of(found.probe.labels) == LABELS


def test_a_last_column_of_whole_numbers_holds_labels(tmp_path):
    np.savetxt(tmp_path / "z.txt", np.column_stack([SNAPSHOTS[0], [0, 1] * 3]))
    found = read_embeddings(tmp_path / "z.txt")
    np.testing.assert_array_equal(found.values, SNAPSHOTS[0])
    assert found.probe.labels.codes.tolist() == [0, 1] * 3


def test_given_labels_replace_the_files_own_and_near_twins_are_pointed_out(tmp_path):
    np.savez(tmp_path / "z.npz", X=SNAPSHOTS[0], y=range(6))
    found = read_embeddings(tmp_path / "z.npz", ["Cat", *LABELS[1:]])
    assert "These look alike but count as separate classes: 'Cat', 'cat'." in found.notes


def test_many_snapshots_are_not_one_matrix(tmp_path):
    long_table().to_csv(tmp_path / "long.csv")
    assert "holds 5 steps" in refusal(read_embeddings, tmp_path / "long.csv")
