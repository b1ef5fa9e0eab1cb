"""HDF5, MATLAB and Excel give what NumPy's files and CSV give for the same data."""

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from phasescope.core import limits
from phasescope.readers import read_embeddings, read_history
from phasescope.training.config.sections import TrajectoryData
from phasescope.training.data.trajectories.layouts import open_trajectories
from tests.readers.labelling import read_labels
from tests.readers.samples import (
    IDS,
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

LOSS = [4.5, 3.5, 2.5, 1.5, 0.5]
RUN = {"embeddings": SNAPSHOTS, "steps": STEPS, "labels": LABELS, "loss": LOSS}


def save_hdf5(path, arrays, **options):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            if isinstance(values, dict):
                for key, member in values.items():
                    file[f"{name}/{key}"] = member
            else:
                file.create_dataset(name, data=values, **(options if np.ndim(values) > 1 else {}))


def save_matlab_hdf5(path, variables):
    """Lay the variables out as MATLAB's `save -v7.3` does."""

    def write(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for key, member in value.items():
                write(node, key, member)
        elif isinstance(value, str):
            node, kind = (
                group.create_dataset(name, data=np.uint16([[ord(c)] for c in value])),
                "char",
            )
        elif isinstance(value[0], str) or getattr(value, "dtype", None) == "O":
            cells = group.file.require_group("#refs#")
            references = [[write(cells, str(len(cells)), cell).ref] for cell in value]
            node, kind = group.create_dataset(name, data=references, dtype=h5py.ref_dtype), "cell"
        else:
            values = np.atleast_2d(np.asarray(value, float)).T
            node, kind = group.create_dataset(name, data=values, compression="gzip"), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            write(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def cells(values):
    array = np.empty(len(values), dtype=object)
    array[:] = list(values)
    return array


WRITERS = {
    "plain.h5": save_hdf5,
    "packed.hdf5": lambda path, arrays: save_hdf5(path, arrays, compression="gzip", chunks=True),
    "misnamed.dat": save_hdf5,
    "rows.mat": savemat,
    "columns.mat": lambda path, arrays: savemat(
        path, arrays, do_compression=True, oned_as="column"
    ),
    "large.mat": save_matlab_hdf5,
}


def assert_is_run(history):
    assert_is_sample(history)
    assert names_of(history.probe.labels) == LABELS
    assert history.scalars["loss"].values.tolist() == LOSS


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("layout", ["flat", "nested", "array a step", "group a step"])
def test_a_run(tmp_path, name, layout):
    arrays = {"results": RUN} if layout == "nested" else dict(RUN)
    if layout == "array a step":
        del arrays["steps"]
        arrays |= {
            f"step_{step}": z for step, z in zip(STEPS, arrays.pop("embeddings"), strict=True)
        }
    if layout == "group a step":
        arrays = {
            f"snap{i}": {"z": SNAPSHOTS[i], "labels": LABELS, "step": [STEPS[i]], "loss": [LOSS[i]]}
            for i in range(5)
        }
    WRITERS[name](tmp_path / name, arrays)
    assert_is_run(read_history(tmp_path / name))


@pytest.mark.parametrize("write", [savemat, save_matlab_hdf5])
@pytest.mark.parametrize("embeddings", [np.moveaxis(SNAPSHOTS, 0, 2), cells(SNAPSHOTS)])
def test_pages_and_cells_in_matlab(tmp_path, write, embeddings):
    write(tmp_path / "run.mat", RUN | {"embeddings": embeddings, "labels": cells(LABELS)})
    assert_is_run(read_history(tmp_path / "run.mat"))


@pytest.mark.parametrize("write", [save_hdf5, savemat, save_matlab_hdf5])
@pytest.mark.parametrize("order", [(1, 2, 0), (2, 1, 0)])
def test_the_steps_and_labels_show_the_order_of_the_axes(tmp_path, write, order):
    write(tmp_path / "run.mat", RUN | {"embeddings": SNAPSHOTS.transpose(order)})
    assert_is_run(read_history(tmp_path / "run.mat"))


def test_hdf5_whose_rows_cannot_be_told_from_its_coordinates_is_refused(tmp_path):
    save_hdf5(tmp_path / "run.h5", {"embeddings": SNAPSHOTS.T, "steps": STEPS})
    assert "give one step a snapshot" in refusal(read_history, tmp_path / "run.h5")


@pytest.mark.parametrize("form", ["attribute", "enumeration", "with each snapshot"])
def test_the_forms_of_labels_in_hdf5(tmp_path, form):
    save_hdf5(tmp_path / "run.h5", {name: RUN[name] for name in RUN if name != "labels"})
    with h5py.File(tmp_path / "run.h5", "a") as file:
        file["embeddings"].attrs["labels"] = ["step", "row", "coordinate"]
        if form == "attribute":
            file.attrs["labels"] = LABELS
        elif form == "enumeration":
            codes = {"cat": 7, "dog": 1, "sea lion": 2}
            file["labels"] = np.array([codes[x] for x in LABELS], h5py.enum_dtype(codes))
        else:
            file["labels"] = [LABELS] * len(STEPS)
    assert_is_run(read_history(tmp_path / "run.h5"))


def test_an_array_of_structs_in_matlab(tmp_path):
    rows = [(SNAPSHOTS[i], STEPS[i], LOSS[i]) for i in range(5)]
    structs = np.array(rows, dtype=[(name, object) for name in ("z", "step", "loss")])
    savemat(tmp_path / "run.mat", {"history": structs, "labels": LABELS})
    assert_is_run(read_history(tmp_path / "run.mat"))


def test_steps_as_attributes_and_a_group_for_each_run(tmp_path):
    with h5py.File(tmp_path / "runs.h5", "w") as file:
        file["labels"] = np.array(LABELS, dtype="S")
        file["loop"] = file
        for run, sign in (("a", -1), ("b", 1)):
            file[f"{run}/embeddings"], file[f"{run}/loss"] = (sign * SNAPSHOTS).astype(">f4"), LOSS
            file[run].attrs["steps"] = STEPS
        file["a/accuracy"] = LOSS
    assert list(read_history(tmp_path / "runs.h5", run="b").scalars) == ["loss"]
    assert "choose one with --run" in refusal(read_history, tmp_path / "runs.h5")
    assert_is_run(read_history(tmp_path / "runs.h5", run="b"))


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith(".dat")])
def test_a_folder_of_files_and_a_file_of_labels(tmp_path, name):
    (folder := tmp_path / "run").mkdir()
    for step, snapshot in zip(STEPS, SNAPSHOTS, strict=True):
        WRITERS[name](folder / f"{step}_{name}", {"Z": snapshot})
    WRITERS[name](tmp_path / name, {"species": LABELS})
    assert_is_sample(read_history(folder))
    assert names_of(read_labels(tmp_path / name, 6)) == LABELS
    np.testing.assert_array_equal(read_embeddings(folder / f"5_{name}").values, SNAPSHOTS[1])


@pytest.mark.parametrize("name", WRITERS)
def test_trajectories(tmp_path, name):
    arrays = {"states": SNAPSHOTS, "t": np.arange(6) / 4, "columns": ["x", "v", "a"]}
    WRITERS[name](tmp_path / name, arrays)
    found, expected = (open_trajectories(s, TrajectoryData()) for s in (tmp_path / name, arrays))
    np.testing.assert_array_equal(
        [*found.states.T, found.times], [*expected.states.T, expected.times]
    )
    assert (found.columns, found.ids) == (expected.columns, expected.ids)


@pytest.mark.parametrize("write", [save_hdf5, savemat, save_matlab_hdf5])
@pytest.mark.parametrize("layout", ["solve_ivp", "columns", "shared times", "groups"])
def test_trajectories_keep_their_times_in_any_layout(tmp_path, write, layout):
    t, states = np.arange(6) ** 2 / 4, SNAPSHOTS[: 1 if layout in ("solve_ivp", "columns") else 5]
    arrays = {
        "solve_ivp": {"t": t, "y": states[0].T},
        "columns": {"t": t, "g": [9.8], **dict(zip("abc", states[0].T, strict=True))},
        "shared times": {"t": t, **{f"trial_{i}": one for i, one in enumerate(states)}},
        "groups": {f"trial_{i}": {"t": t, "states": one} for i, one in enumerate(states)},
    }
    write(tmp_path / "swings.mat", arrays[layout])
    found = open_trajectories(tmp_path / "swings.mat", TrajectoryData())
    np.testing.assert_array_equal(found.states, np.concatenate(states))
    assert found.times.tolist() == t.tolist() * len(found.ids) == t.tolist() * len(states)


@pytest.mark.parametrize("write", [savemat, save_matlab_hdf5])
def test_trials_of_unequal_length_in_cells(tmp_path, write):
    trials = [SNAPSHOTS[0, : 3 + index % 4] for index in range(12)]
    write(tmp_path / "trials.mat", {"trials": cells(trials)})
    found = open_trajectories(tmp_path / "trials.mat", TrajectoryData())
    np.testing.assert_array_equal(found.states, np.concatenate(trials))


@pytest.mark.parametrize("kind", ["link", "link by way of a name", "storage", "virtual"])
def test_data_in_other_files_is_never_read(tmp_path, kind):
    save_hdf5(other := tmp_path / "other.h5", RUN)
    SNAPSHOTS.tofile(tmp_path / "other.raw")

    def with_link(name, arrays):
        save_hdf5(tmp_path / "run.h5", arrays)
        with h5py.File(tmp_path / "run.h5", "a") as file:
            if kind == "storage":
                external = [(tmp_path / "other.raw", 0, SNAPSHOTS.nbytes)]
                file.create_dataset(name, SNAPSHOTS.shape, float, external=external)
            elif kind == "virtual":
                layout = h5py.VirtualLayout(SNAPSHOTS.shape, float)
                layout[:] = h5py.VirtualSource(other, "embeddings", SNAPSHOTS.shape)
                file.create_virtual_dataset(name, layout)
            elif kind == "link":
                file[name] = h5py.ExternalLink(other, "embeddings")
            else:
                file["away"], file[name] = (
                    h5py.ExternalLink(other, "/"),
                    h5py.SoftLink("/away/embeddings"),
                )
        return tmp_path / "run.h5"

    assert "never followed" in refusal(read_history, with_link("embeddings", {"old": SNAPSHOTS}))
    assert "never followed" in refusal(read_history, with_link("acts", {"steps": STEPS}))
    history = read_history(with_link("images", RUN))
    assert_is_run(history)
    assert any("'images'" in note for note in history.notes)


@pytest.mark.parametrize("name", ["zeros.h5", "zeros.mat", "zeros.xlsx"])
def test_a_small_file_may_not_unpack_to_a_huge_one(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "HARMLESS_UNPACKED_BYTES", 2**16)
    if name == "zeros.h5":
        with h5py.File(tmp_path / name, "w") as file:
            file.create_dataset("embeddings", (1000, 10**6, 1000), "f4", chunks=(1, 10, 10))
    elif name == "zeros.mat":
        savemat(tmp_path / name, {"run": {"z": np.zeros((10, 100, 100))}}, do_compression=True)
    else:
        from openpyxl import Workbook

        workbook = Workbook()
        for row in range(1, 30):
            workbook.active[f"XFD{row}"] = row
        workbook.save(tmp_path / name)
    assert "would unpack" in refusal(read_history, tmp_path / name)


@pytest.mark.parametrize("name", ["plain.h5", "columns.mat", "large.mat"])
def test_a_file_that_is_cut_off(tmp_path, name):
    WRITERS[name](path := tmp_path / name, RUN)
    save(path, path.read_bytes()[: path.stat().st_size // 2])
    assert "cut off" in refusal(read_history, path)


@pytest.mark.parametrize("place", [{}, {"startrow": 3, "startcol": 2}])
def test_a_long_table_in_excel_below_a_title_and_beside_notes(tmp_path, place):
    with pd.ExcelWriter(tmp_path / "run.xlsx") as writer:
        pd.DataFrame({"about": ["Measured in May"]}).to_excel(writer, sheet_name="notes")
        long_table().to_excel(writer, sheet_name="data", index=False, **place)
        if place:
            writer.sheets["data"]["C1"] = "Embeddings, 2024"
    history = read_history(tmp_path / "run.xlsx")
    assert_is_sample(history)
    assert names_of(history.probe.labels) == LABELS
    assert "The sheet 'data' is read, and not 'notes'." in history.notes


def test_a_merged_cell_in_excel_is_the_value_of_each_of_its_rows(tmp_path):
    long_table().set_index(["step", "id"]).to_excel(tmp_path / "run.xlsx")
    assert_is_sample(read_history(tmp_path / "run.xlsx"))


def test_a_sheet_for_each_step_run_or_trajectory(tmp_path):
    def workbook(sheets):
        with pd.ExcelWriter(tmp_path / "book.xlsx") as writer:
            for name, table in sheets.items():
                table.to_excel(writer, sheet_name=name, index=False)
        return tmp_path / "book.xlsx"

    path = workbook({f"step {step}": snapshot_table(i, id=IDS) for i, step in enumerate(STEPS)})
    assert_is_sample(read_history(path))
    path = workbook({f"Sheet{n}": pd.DataFrame({"step": STEPS, "loss": LOSS}) * n for n in (1, 2)})
    assert "holds the sheets 'Sheet1', 'Sheet2'" in refusal(read_history, path)
    assert read_history(path, run="Sheet1").scalars["loss"].values.tolist() == LOSS
    path = workbook({f"trial {i}": snapshot_table(i) for i in range(5)})
    found = open_trajectories(path, TrajectoryData())
    np.testing.assert_array_equal(found.states, np.concatenate(SNAPSHOTS))
    assert len(found.ids) == 5


def test_labels_in_excel_and_the_place_of_a_fault(tmp_path):
    pd.DataFrame({"id": IDS, "label": LABELS})[::-1].to_excel(tmp_path / "labels.xlsx", index=False)
    assert names_of(read_labels(tmp_path / "labels.xlsx", 6, IDS)) == LABELS
    table = snapshot_table(0).astype(object)
    table.loc[2, "e1"] = "#DIV/0!"
    table.to_excel(tmp_path / "z.xlsx", index=False)
    assert "sheet 'Sheet1', row 4, column 'e1'" in refusal(read_embeddings, tmp_path / "z.xlsx")


@pytest.mark.parametrize("name", ["tensors.bytes", "run.csv", "run.json"])
@pytest.mark.parametrize("values", [SNAPSHOTS.astype("f4"), np.arange(99, dtype="i8"), np.zeros(9)])
def test_a_binary_file_of_unknown_kind_is_called_that(tmp_path, name, values):
    path = save(tmp_path / name, values.tobytes())
    assert "is a binary file of unknown kind" in refusal(read_history, path)


def test_hdf5_is_read_while_it_is_open_here_or_being_written(tmp_path):
    save_hdf5(path := tmp_path / "run.h5", RUN)
    with h5py.File(path):
        assert_is_run(read_history(path))
    with h5py.File(path := tmp_path / "live.h5", "w", libver="latest") as file:
        file.update(RUN)
        file.swmr_mode = True
        assert_is_run(read_history(path))
