"""Training on a stand-in accelerator, in a process of its own. See stand_in.py."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import get_args

import pytest
import torch

from benchmarks import gpu_check
from phasescope.training import train
from phasescope.training.config import sections
from phasescope.training.kinds import build_task
from tests.training.every_method import distance, every_config
from tests.training.small import small
from tests.training.small_images import small_images

ROOT = Path(__file__).parents[2]


def run_python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_no_method_is_left_out(tmp_path):
    kinds = {method.model_fields["kind"].default for method in get_args(sections.MethodSettings)}
    assert {config.method.kind for config in every_config(tmp_path).values()} == kinds


@pytest.mark.slow
def test_every_method_trains_and_resumes_as_on_the_cpu_with_one_wait_a_step(tmp_path):
    lines = run_python("-m", "tests.training.every_method", tmp_path).splitlines()
    results = {(result["kind"], result["name"]): result for result in map(json.loads, lines)}
    assert len(results) > len(every_config(tmp_path))
    for (kind, _), result in results.items():
        assert result["distance"] < 1e-3, result
        assert kind == "mps" or len(result["waits"]) == 1, result
    assert results["cuda", "resnet"]["layouts"] == ["channels last"]
    assert results["mps", "resnet"]["layouts"] == ["contiguous"]


@pytest.mark.slow
def test_the_stand_in_catches_what_cuda_would_and_the_probe_is_scaled_on_it():
    run_python(
        "-c",
        """if True:
        import threading, pytest, torch
        from benchmarks.gpu_check import check_losses
        from phasescope.core.accelerators import upload
        from phasescope.training.kinds import build_task
        from tests.training.small_images import small_images
        from tests.training.stand_in import DEVICE, standing_in, waits

        with standing_in("cuda"):
            there = upload(torch.ones(2), DEVICE)
            early = there.to("cpu", non_blocking=True)
            probe = next(iter(build_task(small_images()).probe_inputs_for(DEVICE)))
            assert probe.device == DEVICE and early.isnan().all() and not waits
            torch.ones(2).to(DEVICE, non_blocking=True), there.sum().item(), there[there > 0]
            assert len(waits) == 3 and early.tolist() == [1, 1]
            with pytest.raises(RuntimeError, match="two devices"):
                there + torch.ones(2)
            for name, error, limit in check_losses(DEVICE, 128):
                assert error <= limit, name
            threads = []
            there.requires_grad_().register_hook(lambda _: threads.append(threading.get_ident()))
            there.sum().backward()
            assert threads == [threading.get_ident()]
        """,
    )


def test_the_gpu_check_runs_on_the_cpu_and_can_fail(capsys, monkeypatch):
    tiny = ["epochs=3", "data.size=8", "data.per_class=12", "data.probe_share=1", "batch_size=32"]
    options = "--device cpu --data digits --rows 128 --only chunks float16 --set model.width=2"
    arguments = [*options.split(), "model.hidden=8", *tiny]
    assert gpu_check.main(arguments) == 0
    assert "images a second" in capsys.readouterr().out
    monkeypatch.setattr(gpu_check, "TOLERANCE", -1)
    assert gpu_check.main(arguments) == "7 checks failed"


def test_the_next_batch_is_read_before_the_loss_but_not_across_a_snapshot(tmp_path):
    config = small(epochs=2, record__every=1)
    task, read, ahead = build_task(config), [], []
    batches = task.batches
    task.batches = lambda start, shard: (read.append(0) or b for b in batches(start, shard))
    train(config, tmp_path, task=task, on_progress=lambda now: ahead.append(len(read) - now.step))
    checked = 1  # One batch is read beforehand, to see that it suits the method.
    assert [count - checked for count in ahead] == [1, 1, 0, 1, 1, 0]


@pytest.mark.parametrize(("has_bfloat16", "same_as"), [(True, "bfloat16"), (False, "float32")])
def test_mixed_precision_is_bfloat16_only_on_a_cpu_that_has_it(
    has_bfloat16, same_as, tmp_path, monkeypatch
):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_bfloat16})
    config = small_images().updated({"model.kind": "mlp"})
    mixed, *others = (
        train(config.updated({"precision": name}), tmp_path / name)
        for name in ("mixed", "bfloat16", "float32")
    )
    assert [run.config["precision"] for run in others if not distance(run, mixed)] == [same_as]


@pytest.mark.slow
def test_a_run_may_go_on_compiled_and_gives_the_same_result(tmp_path, monkeypatch):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    config = small_images().updated({"optimizer.schedule": "constant", "record.every": 1})
    train(config.updated({"epochs": 1}), tmp_path / "parts")
    run = train(config.updated({"compile": True}), tmp_path / "parts", resume=True)
    assert len(graphs) == 1
    assert distance(run, train(config, tmp_path / "whole")) < 1e-5
