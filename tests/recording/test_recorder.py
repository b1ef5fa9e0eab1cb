import copy
import random

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from phasescope import InputError, Recorder, Run

Z = np.random.default_rng(0).normal(size=(6, 4, 2)).astype(np.float32)


def record(path, steps, **options):
    with Recorder(path, **options) as recorder:
        for step in steps:
            recorder.record(step, Z[step], loss=step / 2)
    return Run(path)


def test_a_run_gives_back_what_was_recorded(tmp_path):
    steps = [-1, 0, 1e-7, 0.5, 9, 10**9]
    latents = {"mass": [1, 2, 3, 4], "turn": [0.0, 1.0, 2.0, 3.0]}
    with Recorder(tmp_path, ["b", "a", "b", "é"], latents, angles=("turn",)) as recorder:
        for step, z in zip(steps, Z, strict=True):
            recorder.record(step, torch.tensor(z, requires_grad=True), loss=torch.tensor(2.0))
    run = Run(tmp_path)
    assert run.steps == steps
    np.testing.assert_array_equal(list(run), Z)
    np.testing.assert_array_equal(run[-2:], Z[-2:])
    np.testing.assert_array_equal(run.at(0.5), Z[3])
    assert run.scalars["loss"].steps.tolist() == steps
    probe = run.probe
    assert [probe.labels.names[code] for code in probe.labels.codes] == ["b", "a", "b", "é"]
    assert {name: values.tolist() for name, values in probe.latents.items()} == latents
    assert probe.angles == ("turn",)


def test_transposed_and_half_precision_embeddings_keep_their_values(tmp_path):
    values = torch.arange(8.0).reshape(2, 4).T
    with Recorder(tmp_path) as recorder:
        recorder.record(0, values)
        recorder.record(1, values.bfloat16())
    np.testing.assert_array_equal(list(Run(tmp_path)), [values.numpy()] * 2)


def test_a_run_can_be_read_while_it_is_written(tmp_path):
    with Recorder(tmp_path) as recorder:
        run = Run(tmp_path)
        recorder.record(3, Z[0])
        assert len(run) == 0
        run.refresh()
        assert run.steps == [3]


def test_every_thins_snapshots_and_keeps_scalars(tmp_path):
    run = record(tmp_path, range(6), every=2)
    assert run.steps == [0, 2, 4]
    assert len(run.scalars["loss"].steps) == 6


@pytest.mark.parametrize(
    ("step", "embeddings", "scalars", "message"),
    [
        (0, Z[1], {}, "comes after 1"),
        (1, Z[1], {}, "snapshot already"),
        (float("nan"), Z[1], {}, "finite number"),
        (2, Z[1, :3], {}, r"step 2 have shape \(3, 2\)"),
        (2, Z[1, 0], {}, "shape"),
        (2, {"head": Z[1]}, {}, r"the layers \['head'\], and earlier ones one array"),
        (2, Z[1], {"loss": [1, 2]}, "'loss' at step 2 must be one number"),
        (2, None, {}, "needs embeddings"),
    ],
)
def test_a_bad_call_is_refused_and_changes_nothing(tmp_path, step, embeddings, scalars, message):
    with Recorder(tmp_path) as recorder:
        recorder.record(1, Z[0], loss=1)
        with pytest.raises(InputError, match=message):
            recorder.record(step, embeddings, **{"loss": 5, **scalars})
        recorder.record(2, Z[2], loss=3)
    assert Run(tmp_path).steps == [1, 2]
    assert Run(tmp_path).scalars["loss"].values.tolist() == [1, 3]


@pytest.mark.parametrize("hook", ["on_event", "on_transition"])
def test_a_hook_that_would_never_be_called_is_refused(tmp_path, hook):
    with pytest.raises(InputError, match="with watch=False no hook is ever called"):
        Recorder(tmp_path / "run", watch=False, **{hook: print})
    assert not (tmp_path / "run").exists()


def test_labels_that_do_not_match_give_both_counts(tmp_path):
    with pytest.raises(InputError, match="3 labels for 4 rows"):
        record(tmp_path, [0], labels=[1, 2, 3])


def test_other_work_is_never_overwritten(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        Recorder(tmp_path, overwrite=True)
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_run_is_replaced_only_on_request_and_other_files_stay(tmp_path):
    record(tmp_path, [0, 1, 2])
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="already holds a run"):
        Recorder(tmp_path)
    assert record(tmp_path, [4], overwrite=True).steps == [4]
    assert (tmp_path / "notes.txt").exists()


def test_a_resume_drops_only_what_it_records_again(tmp_path):
    record(tmp_path, [0, 1, 2, 3, 4], labels=[1, 1, 2, 2])
    Recorder(tmp_path, resume=True).close()
    assert len(Run(tmp_path)) == 5
    run = record(tmp_path, [2, 5], resume=True)
    assert run.steps == run.scalars["loss"].steps.tolist() == [0, 1, 2, 5]
    assert run.probe.labels.names == ("1", "2")
    with pytest.raises(InputError, match="other labels"):
        Recorder(tmp_path, labels=[1, 2, 1, 2], resume=True)


def test_jumps_of_the_rate_are_marked_and_smooth_schedules_are_not(tmp_path):
    steps = np.arange(60)
    smooth = np.minimum((steps + 1) / 5, (1 + np.cos(np.pi * steps / 59)) / 2)
    for name, rates, jumps in [("smooth", smooth, ()), ("drop", 0.1 ** (steps > 20), (20,))]:
        with Recorder(tmp_path / name) as recorder:
            for step in steps:
                recorder.log(step, lr=rates[step])
        assert Run(tmp_path / name).history().rate_changes == jumps


def test_the_hook_hears_of_a_transition_once_also_across_a_resume(tmp_path):
    rng = np.random.default_rng(0)
    shapes, heard = rng.normal(size=(2, 80, 3)), []
    for steps in (range(45), range(45, 100), range(100, 120)):
        with Recorder(tmp_path, on_transition=heard.append, resume=True) as recorder:
            for step in steps:
                recorder.record(step, shapes[int(step >= 50)] + 0.05 * rng.normal(size=(80, 3)))
    assert [transition.at for transition in heard] == [pytest.approx(49.5, abs=1)]


class Restless(nn.Sequential):
    """Draws from every global generator, even in evaluation mode."""

    def forward(self, x):
        return super().forward(x) + torch.rand(1) + random.random() + np.random.rand()  # noqa: NPY002


def test_recording_leaves_training_bit_identical(tmp_path):
    initial = Restless(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.BatchNorm1d(8))
    initial[3].eval()

    def train(probed):
        torch.manual_seed(0), random.seed(0), np.random.seed(0)  # noqa: NPY002
        model, x = copy.deepcopy(initial), torch.randn(16, 3)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        with Recorder(tmp_path / str(probed), model=model, inputs=x, batch_size=5) as recorder:
            for step in range(4):
                optimizer.zero_grad()
                model(x).square().mean().backward()
                optimizer.step()
                if probed:
                    recorder.record(step)
        return model.state_dict()

    torch.testing.assert_close(train(True), train(False), rtol=0, atol=0)
    assert Run(tmp_path / "True")[3].shape == (16, 8)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x: x.double().numpy(),
        lambda x: {"input": x},
        lambda x: DataLoader(TensorDataset(x, torch.zeros(len(x))), batch_size=3),
    ],
)
def test_inputs_of_every_form_are_embedded_in_order(tmp_path, wrap):
    model, x = nn.Linear(3, 2), torch.randn(7, 3)
    with Recorder(tmp_path, model=model, inputs=wrap(x), batch_size=4) as recorder:
        recorder.record(0)
        recorder.save_weights(0)
    np.testing.assert_allclose(Run(tmp_path)[0], model(x).detach(), atol=1e-6)
    np.testing.assert_array_equal(Run(tmp_path).weights()["bias"], model.bias.detach())


def test_a_shuffled_loader_is_refused(tmp_path):
    inputs = DataLoader(torch.randn(7, 3), shuffle=True)
    with (
        Recorder(tmp_path, model=nn.Linear(3, 2), inputs=inputs) as recorder,
        pytest.raises(InputError, match="shuffle=False"),
    ):
        recorder.record(0)


def test_fractional_spacing_and_a_nested_checkpoint(tmp_path):
    with Recorder(tmp_path, every=0.1) as recorder:
        for step in range(24):
            recorder.record(step / 10, np.eye(3))
        with pytest.raises(InputError, match="'model' is not a tensor"):
            recorder.save_weights(3, {"model": {"w": np.eye(2)}})
    assert len(Run(tmp_path)) == 24
