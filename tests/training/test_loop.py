import math
import resource

import numpy as np
import pytest
import torch

from phasescope import InputError, Run, TrainingError
from phasescope.training import load_encoder, train
from phasescope.training.kinds import build_task
from phasescope.training.schedule import Schedule
from phasescope.training.trainer_files import TrainerState
from tests.training.small import assert_identical, contents, small

VARIANTS = {
    "fused": {},
    "cosine and batch norm": {"optimizer__schedule": "cosine", "model__batch_norm": True},
    "amsgrad in mid-epoch": {"optimizer__kind": "amsgrad", "record__every": 2 / 3},
    "lars in chunks": {"optimizer__kind": "lars", "chunk_size": 12},
    "dense start": {"record__every": None},
    "float16": {"precision": "float16"},
    "alpha schedule": {"data__alpha_schedule": [[1, 0.5], [4, 0.01]]},
}


def interrupt_at(step):
    def on_progress(progress):
        if progress.step == step:
            raise KeyboardInterrupt

    return on_progress


@pytest.mark.parametrize("changes", VARIANTS.values(), ids=VARIANTS)
def test_a_resumed_run_is_bit_identical(tmp_path, changes):
    config = small(**changes)
    train(config, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(config, tmp_path / "parts", on_progress=interrupt_at(11))
    seen = []
    train(config, tmp_path / "parts", resume=True, on_progress=seen.append)
    assert seen[0].step > 6
    assert_identical(tmp_path / "whole", tmp_path / "parts")


def test_a_resume_may_add_epochs_at_a_constant_rate(tmp_path):
    train(small(), tmp_path / "whole")
    train(small(epochs=3), tmp_path / "parts")
    assert train(small(), tmp_path / "parts", resume=True).config["epochs"] == 6
    assert_identical(tmp_path / "whole", tmp_path / "parts")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"alpha": 0.5}, r"data\.alpha = 0.07, not 0.5"),
        ({"epochs": 5}, "epochs = 6, not 5"),
        ({"epochs": 7}, "decaying rate"),
        ({"model.kind": "resnet"}, "model"),
    ],
)
def test_a_resume_with_other_settings_changes_nothing(tmp_path, change, message):
    config = small(optimizer__schedule="cosine")
    before = contents(train(config, tmp_path).path)
    with pytest.raises(InputError, match=message):
        train(config.updated(change), tmp_path, resume=True)
    assert contents(tmp_path) == before


def test_snapshots_are_denser_at_the_start_unless_a_spacing_is_given(tmp_path):
    dense = train(small(epochs=12, record__every=None), tmp_path / "dense")
    regular = train(small(epochs=12), tmp_path / "regular")
    assert regular.steps == list(range(13))
    assert dense.steps[:4] == pytest.approx([0, 1 / 3, 2 / 3, 1], abs=1e-6)
    assert dense.steps[-4:] == [9, 10, 11, 12]
    assert dense.weight_steps == regular.weight_steps
    assert all(np.array_equal(dense.at(step), regular.at(step)) for step in regular.steps)


def test_a_resume_keeps_the_spacing_that_the_run_began_with(tmp_path):
    train(small(epochs=1), tmp_path)
    assert "dense_start" not in (tmp_path / "config.toml").read_text()
    assert train(small(epochs=3, record__every=None), tmp_path, resume=True).steps == [0, 1, 2, 3]


def test_data_and_weights_have_separate_seeds(tmp_path):
    base = train(small(epochs=1), tmp_path / "base")
    weights = train(small(epochs=1, seed=1, data__seed=0), tmp_path / "weights")
    data = train(small(epochs=1, data__seed=1), tmp_path / "data")
    assert np.array_equal(base.probe.latents["L"], weights.probe.latents["L"])
    assert not np.array_equal(base.probe.latents["L"], data.probe.latents["L"])
    assert np.array_equal(base.weights(0)["0.weight"], data.weights(0)["0.weight"])
    assert not np.array_equal(base.weights(0)["0.weight"], weights.weights(0)["0.weight"])


def test_kept_weights_give_back_an_earlier_snapshot(tmp_path):
    config = small(model__batch_norm=True)
    run = train(config, tmp_path / "first")
    assert run.weight_steps == [0, 3, 6]
    with torch.no_grad():
        embeddings = load_encoder(run, 3)(build_task(config).probe_inputs)
    np.testing.assert_allclose(embeddings, run.at(3), atol=1e-5)

    again = config.updated({"initial_weights": str(run.folder.weights.at(3))})
    np.testing.assert_array_equal(train(again, tmp_path / "second")[0], run.at(3))
    with pytest.raises(InputError, match="no weights at epoch 4; the nearest is 3"):
        load_encoder(run, 4)


def test_until_stops_a_run_with_its_weights(tmp_path):
    run = train(small(), tmp_path, until=lambda epoch, _: epoch == 5)
    assert run.steps[-1] == run.weight_steps[-1] == 5


@pytest.mark.parametrize("changes", [{}, {"chunk_size": 64}], ids=["fused", "autograd"])
def test_divergence_names_the_step_and_keeps_the_last_good_checkpoint(tmp_path, changes):
    with pytest.raises(TrainingError, match=r"diverged at step \d+ \(epoch .* is kept"):
        train(small(optimizer__lr=1e6, **changes), tmp_path)
    weights = TrainerState.read(Run(tmp_path).folder.checkpoint).weights
    assert all(np.isfinite(array).all() for array in weights.values())
    run = Run(tmp_path)
    assert np.isfinite(run[0]).all()
    assert not (np.isfinite(run[-1]).all() and np.isfinite(run.scalars["loss"].values).all())


def test_a_full_disk_fails_the_run_which_then_resumes(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk(progress):
        if progress.epoch > 3:
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))

    try:
        with pytest.raises(TrainingError, match=r"cannot write .* resume the run"):
            train(small(), tmp_path / "full", on_progress=fill_the_disk)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    train(small(), tmp_path / "full", resume=True)
    train(small(), tmp_path / "whole")
    assert_identical(tmp_path / "full", tmp_path / "whole")


def test_collapse_is_reported_once_by_step(tmp_path, caplog):
    run = train(small(optimizer__weight_decay=20, optimizer__momentum=0), tmp_path)
    (warning,) = caplog.messages
    assert "collapsed by step" in warning
    assert "chance" in warning
    assert run.scalars["loss"].values[-1] == pytest.approx(math.log(16))


def test_training_leaves_the_callers_state_alone(tmp_path):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    train(small(epochs=1, threads=threads + 1, model__batch_norm=True), tmp_path)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads


def test_the_rate_warms_up_then_drops_or_decays():
    stepped = Schedule(small(optimizer__lr=1, optimizer__drops=[2]), steps_per_epoch=2)
    assert [stepped.rate(step) for step in range(6)] == pytest.approx([0.5, 1, 1, 1, 0.1, 0.1])
    cosine = Schedule(small(optimizer__lr=1, optimizer__schedule="cosine"), steps_per_epoch=2)
    assert [cosine.rate(step) for step in (2, 7, 12)] == pytest.approx([1, 0.5, 0])


def test_a_resume_without_its_probe_or_first_weights_loses_nothing(tmp_path):
    first = train(small(epochs=1), tmp_path / "first").folder.weights.at(1)
    config = small(initial_weights=str(first))
    train(config, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(config, tmp_path / "parts", on_progress=interrupt_at(11))
    first.unlink()
    (tmp_path / "parts" / "probe.safetensors").unlink()
    train(config, tmp_path / "parts", resume=True)
    assert_identical(tmp_path / "whole", tmp_path / "parts")


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"resume": True}, "no checkpoint"),
        ({"method__kind": "supcon"}, {"overwrite": True}, "needs a class"),
        ({"method__kind": "conserved"}, {"overwrite": True}, "needs trajectories"),
        ({"model__hidden": [10**6] * 2}, {"overwrite": True}, "over the limit"),
    ],
)
def test_a_run_that_cannot_start_leaves_the_folder_as_it_was(tmp_path, changes, options, message):
    train(small(), tmp_path).folder.checkpoint.unlink()
    before = contents(tmp_path)
    with pytest.raises(InputError, match=message):
        train(small(**changes), tmp_path, **options)
    assert contents(tmp_path) == before


def test_batch_norm_is_never_left_a_chunk_of_one_row(tmp_path):
    assert len(train(small(epochs=1, chunk_size=31, model__batch_norm=True), tmp_path)) == 2


def test_rounding_does_not_depend_on_where_memory_lies(tmp_path):
    clutter, ends = [], set()
    for repeat in range(20):
        clutter += [np.empty(size) for size in range(repeat, 7 * repeat)]
        ends.add(train(small(epochs=2), tmp_path / str(repeat))[-1].tobytes())
    assert len(ends) == 1
