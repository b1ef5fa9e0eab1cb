import os

import pytest

from phasescope import InputError
from phasescope.training import train
from phasescope.training.devices import placement
from tests.training.small import small

MEETING = "MASTER_ADDR=127.0.0.1 MASTER_PORT=1"
SRUN = "SLURM_PROCID=3 SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=4 SLURM_LOCALID=1"


@pytest.fixture
def export(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("SLURM_", "MASTER_")) or name.endswith(("RANK", "WORLD_SIZE")):
            monkeypatch.delenv(name)
    return lambda words: [monkeypatch.setenv(*word.split("=")) for word in words.split()]


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (f"RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 {MEETING}", (5, 8, 1)),
        (f"{SRUN} {MEETING}", (3, 4, 1)),
        (f"{SRUN} RANK=8 {MEETING}", (3, 4, 1)),
        (f"{SRUN} RANK=6 WORLD_SIZE=8 LOCAL_RANK=0 {MEETING}", (6, 8, 0)),
        (f"{SRUN} RANK=0 WORLD_SIZE=1 {MEETING}", (0, 1, 0)),
        (f"SLURM_PROCID=0 SLURM_NTASKS=4 {MEETING}", (0, 1, 0)),
        (f"RANK=8 {MEETING}", (0, 1, 0)),
    ],
)
def test_the_launchers_variables_give_the_place(export, variables, expected):
    export(variables)
    assert placement() == expected


def test_a_rank_outside_the_group_is_refused(export):
    export(f"RANK=8 WORLD_SIZE=2 {MEETING}")
    with pytest.raises(InputError, match="RANK is '8' and WORLD_SIZE is 2"):
        placement()


@pytest.mark.parametrize(
    ("variables", "warned"),
    [("RANK=8", False), ("LOCAL_RANK=high", False), ("RANK=1 WORLD_SIZE=2", True), (SRUN, True)],
)
def test_a_process_with_no_group_records_its_own_run(export, tmp_path, caplog, variables, warned):
    export(variables)
    assert train(small(epochs=1), tmp_path).steps == [0, 1]
    assert ("trains alone" in caplog.text) == warned
