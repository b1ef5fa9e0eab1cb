"""Hostile and huge inputs, read in a fresh process whose memory and CPU time are capped."""

import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from numpy.lib import format as npy_format

from phasescope.core import limits
from phasescope.readers import read_embeddings, read_history, read_table
from tests.readers.samples import SNAPSHOTS, history_of_array, refusal, save

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and sets rlimits")

MIB = 2**20
READ_UNDER_A_CAP = """
import json, re, resource, sys
from phasescope import InputError, readers

def status(key):
    with open("/proc/self/status") as file:
        return 1024 * int(re.search(key + r":\\s+(\\d+)", file.read())[1])

modules, *paths = sys.argv[1:]
for module in modules.split():
    __import__(module)
resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + 2**31,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
before, outcomes = status("VmRSS"), []
for path in paths:
    try:
        outcomes.append([float(z.sum()) for z in readers.read_history(path).snapshots])
    except InputError as error:
        outcomes.append(str(error))
heavy = sorted({"torch", "pandas", "pyarrow"} & set(sys.modules))
print(json.dumps([outcomes, status("VmHWM") - before, heavy]))
"""


def read_under_a_cap(paths, imports=""):
    """Each file's sums or its refusal, the growth of resident memory, and the heavy imports."""
    command = [sys.executable, "-c", READ_UNDER_A_CAP, imports, *map(str, paths)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def npy_header(shape):
    file = io.BytesIO()
    npy_format.write_array_header_1_0(
        file, {"descr": "<f4", "fortran_order": False, "shape": shape}
    )
    return file.getvalue()


def zip_bomb(path, member):
    """320 MiB of zeros under an honest header, in under 2 MiB."""
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(member, "w") as file,
    ):
        file.write(npy_header((320, 512, 512)))
        for _ in range(320):
            file.write(bytes(MIB))
    return path


def test_false_headers_and_bombs_are_refused_without_using_memory(tmp_path):
    terabytes = npy_header((200, 10**8, 128)) + bytes(64)
    with zipfile.ZipFile(tmp_path / "claims.npz", "w") as archive:
        archive.writestr("embeddings.npy", terabytes)
    with zipfile.ZipFile(tmp_path / "bzip.npz", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("embeddings.npy", terabytes)
    entry = {"dtype": "F32", "shape": [200, 10**8, 128], "data_offsets": [0, 10**13]}
    header = json.dumps({"embeddings": entry}).encode()
    with (tmp_path / "sparse.npy").open("wb") as file:  # Honest, and takes no room on disk.
        file.write(npy_header((2, 2**25, 128)))
        file.truncate(file.tell() + 2**35)
    bomb = zip_bomb(tmp_path / "bomb.npz", "embeddings.npy")
    expected = {
        save(tmp_path / "claims.npy", terabytes): "10,240,000,000,000 bytes, but holds 64",
        tmp_path / "claims.npz": "10,240,000,000,000 bytes, but holds 64",
        tmp_path / "bzip.npz": "is not packed as NumPy",
        tmp_path / "sparse.npy": "values, over the limit of 2,147,483,648",
        save(tmp_path / "a.safetensors", len(header).to_bytes(8, "little") + header): "damaged",
        save(tmp_path / "b.safetensors", (2**40).to_bytes(8, "little") + header): "damaged",
        bomb: "over the limit of 100 to 1",
        save(tmp_path / "bomb.pt", bomb.read_bytes()): "over the limit of 100 to 1",
    }
    outcomes, growth, heavy = read_under_a_cap(expected)
    for outcome, words in zip(outcomes, expected.values(), strict=True):
        assert words in outcome
    assert growth < 32 * MIB
    assert heavy == []


def test_tables_that_would_explode_are_refused_without_using_memory(tmp_path):
    zeros = pa.table({"step": np.zeros(2**22, np.int8), "loss": np.zeros(2**22, np.int8)})
    with pq.ParquetWriter(tmp_path / "bomb.parquet", zeros.schema) as writer:
        for _ in range(9):
            writer.write_table(zeros)
    scattered = "".join(f'{{"{key}": 1}}\n' for key in range(20_000))
    expected = {
        tmp_path / "bomb.parquet": "over the limit of 100 to 1",
        save(tmp_path / "scattered.jsonl", scattered): "over the limit of 100 to 1",
        save(tmp_path / "nested.json", "[" * 10**5): "damaged",
        save(tmp_path / "line.csv", "1," * 3 * MIB): "has a line of over",
        save(tmp_path / "wide.csv", "1," * MIB): "columns, over the limit",
    }
    outcomes, growth, _ = read_under_a_cap(expected, "pandas pyarrow.parquet")
    for outcome, words in zip(outcomes, expected.values(), strict=True):
        assert words in outcome
    assert growth < 128 * MIB


def test_a_tensor_that_repeats_one_value_is_refused(tmp_path):
    torch.save(torch.zeros(1).expand(200, 10**8, 128), tmp_path / "view.pt")
    assert "over the limit" in refusal(read_history, tmp_path / "view.pt")


def test_a_small_collapsed_run_is_no_bomb(tmp_path):
    np.savez_compressed(tmp_path / "run.npz", embeddings=np.zeros((20, 500, 64)))
    assert len(read_history(tmp_path / "run.npz").snapshots) == 20


def test_each_limit_is_named_with_the_amount(tmp_path, monkeypatch):
    np.save(tmp_path / "z.npy", SNAPSHOTS[0])
    monkeypatch.setattr(limits, "MAX_SNAPSHOTS", 4)
    monkeypatch.setattr(limits, "MAX_ARRAY_VALUES", 17)
    monkeypatch.setattr(limits, "MAX_JSON_BYTES", 4)
    assert "5 snapshots, over the limit of 4" in refusal(history_of_array, SNAPSHOTS)
    assert "18 values, over the limit of 17" in refusal(read_embeddings, tmp_path / "z.npy")
    assert "18 values" in refusal(read_table, save(tmp_path / "t.csv", "1.5,2.5\n" * 9))
    assert "5 bytes" in refusal(read_table, save(tmp_path / "t.json", "[1,2]"))


@pytest.mark.slow
def test_snapshots_are_never_all_in_memory(tmp_path):
    count, folder = 96, tmp_path / "steps"
    # Mostly zeros, so that compressing 384 MiB is quick; too few of them to be a bomb.
    snapshots = np.zeros((count, 8192, 128), np.float32)
    snapshots[:, :128] = np.random.default_rng(0).normal(size=(count, 128, 128))
    folder.mkdir()
    for step, snapshot in enumerate(snapshots):
        np.save(folder / f"{step}.npy", snapshot)
    np.save(tmp_path / "plain.npy", snapshots)
    np.savez(tmp_path / "stored.npz", embeddings=snapshots)
    np.savez_compressed(tmp_path / "compressed.npz", embeddings=snapshots)
    paths = list(tmp_path.iterdir())
    outcomes, growth, heavy = read_under_a_cap(paths)
    assert outcomes == [[float(z.sum()) for z in snapshots]] * 4
    assert growth < snapshots.nbytes / 3
    assert heavy == []
    for path in (*folder.iterdir(), *tmp_path.glob("*.np?")):
        path.unlink()
