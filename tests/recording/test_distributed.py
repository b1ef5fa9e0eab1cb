"""Two processes on the CPU train each kind of wrapped model, with and without a recorder."""

import copy
import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor
from torch.nn.parallel import DistributedDataParallel as Ddp

from phasescope import InputError, Recorder, Run
from phasescope.recording.embedding import embed_inputs

PROBE = torch.randn(10, 4, generator=torch.Generator().manual_seed(0))


def sharded(model, **options):
    mesh = dist.device_mesh.init_device_mesh("cpu", (2,))
    fully_shard(model[0], mesh=mesh, **options)
    return fully_shard(model, mesh=mesh, **options)


def by_parts(model, batch):
    return model[2](model[1](model[0](batch)))


WRAPS = {
    "ddp": (Ddp, None),
    "compiled ddp": (lambda model: torch.compile(Ddp(model), backend="eager"), None),
    "ddp inside": (lambda model: nn.Sequential(Ddp(model)), None),
    "fsdp2": (sharded, None),
    "fsdp2 by parts": (sharded, by_parts),
    "fsdp2 resharding": (lambda model: sharded(model, reshard_after_forward=True), by_parts),
}


def train(initial, kind, folder):
    """With a folder, records at each point of a step in turn, and fails and resumes halfway."""
    wrap, embed = WRAPS[kind]
    model = wrap(copy.deepcopy(initial))
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    data = torch.Generator().manual_seed(dist.get_rank())
    options = {"model": model, "inputs": PROBE, "embed": embed, "every": 2, "batch_size": 6}
    for steps in (range(7), range(7, 13)):
        recorder = folder and Recorder(folder, resume=True, **options)

        def record(step, point, recorder=recorder):
            if recorder and step // 2 % 3 == point:
                recorder.log(step, lr=0.1)
                recorder.record(step)

        if recorder:
            with pytest.raises(RuntimeError, match="shapes"):
                embed_inputs(model, PROBE[:, :3])  # A callback goes on after such a failure.
        for step in steps:
            record(step, 0)
            loss = model(torch.randn(8, 4, generator=data)).square().mean()
            record(step, 1)
            loss.backward()
            record(step, 2)
            optimizer.step()
            optimizer.zero_grad()
        if recorder and step == 12:
            recorder.record(14)
            recorder.save_weights(14)
        if recorder:
            recorder.close()
    state = model.state_dict().values()
    return [value.full_tensor() if isinstance(value, DTensor) else value for value in state]


def work(rank, folder):
    store = f"file://{folder}/store"
    dist.init_process_group("gloo", store, timedelta(seconds=200), world_size=2, rank=rank)
    torch.manual_seed(0)
    initial = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Linear(6, 3))
    for kind in WRAPS:
        recorded = train(initial, kind, folder / kind)
        torch.testing.assert_close(recorded, train(initial, kind, None), rtol=0, atol=0)
        if rank == 0:
            run, plain = Run(folder / kind), copy.deepcopy(initial).eval()
            plain.load_state_dict(dict(zip(plain.state_dict(), recorded, strict=True)))
            np.testing.assert_allclose(run[-1], plain(PROBE).detach(), atol=1e-6)
            assert run.steps[:4] == [0, 2, 4, 6], kind
            assert run.steps[-1] == 14, kind
            assert sum(map(np.size, run.weights(14).values())) == sum(map(torch.numel, recorded))
    initial[0].weight.ds_id = 0  # DeepSpeed's mark on a parameter that ZeRO-3 has sharded.
    with pytest.raises(InputError, match="ZeRO-3"):
        Recorder(folder / "zero", model=initial, inputs=PROBE)
    dist.destroy_process_group()


@pytest.mark.slow
def test_wrapped_and_sharded_models_train_as_without_a_recorder(tmp_path):
    command = [sys.executable, "-m", "tests.recording.test_distributed", tmp_path]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    torch.multiprocessing.start_processes(work, (Path(sys.argv[1]),), 2, start_method="fork")
