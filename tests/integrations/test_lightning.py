import subprocess
import sys
from functools import partial
from pathlib import Path

import lightning
import numpy as np
import pandas as pd
import pytest
import pytorch_lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, Subset, TensorDataset

import phasescope as ps
from phasescope.analysis.monitor import Monitor
from phasescope.analysis.scoring.classes import ClassScorer
from phasescope.integrations.failures import Guard
from phasescope.recording import Examples, Recorder

# Lightning's advice on data loaders and logging, and its own use of deprecated parts of torch.
pytestmark = pytest.mark.filterwarnings(
    r"ignore:::(pytorch_)?lightning", "ignore:.*LeafSpec:FutureWarning"
)

LABELS = torch.arange(48) % 3
INPUTS = torch.randn(48, 5, generator=torch.Generator().manual_seed(0)) + LABELS[:, None]


def fit(folder, callbacks, *, library=lightning, checkpoint=None, changes=None, **settings):
    """Six batches an epoch, through a network whose dropout and batch norm would show a trace."""

    class Module(library.LightningModule):
        def __init__(self):
            super().__init__()
            self.network = nn.Sequential(
                nn.Linear(5, 8), nn.BatchNorm1d(8), nn.Dropout(0.3), nn.Linear(8, 3)
            )
            self.losses = []

        def forward(self, inputs):
            return self.network(inputs)

        def training_step(self, batch):
            loss = nn.functional.cross_entropy(self(batch[0]), batch[1])
            self.losses.append(loss.item())
            return loss

        def validation_step(self, batch):
            self.log("val_loss", nn.functional.cross_entropy(self(batch[0]), batch[1]))

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    for name, member in (changes or {}).items():
        setattr(Module, name, member)
    torch.manual_seed(0)
    module, data = Module(), TensorDataset(INPUTS, LABELS)
    quiet = {"enable_progress_bar": False, "enable_model_summary": False}
    usual = {"max_epochs": 2, "logger": False, "enable_checkpointing": False, "accelerator": "cpu"}
    trainer = library.Trainer(
        default_root_dir=folder, callbacks=callbacks, **quiet, **usual | settings
    )
    trainer.fit(
        module, DataLoader(data, 8, shuffle=True), DataLoader(data, 48), ckpt_path=checkpoint
    )
    return trainer, module


def callback(folder, **options):
    return ps.integrations.LightningCallback(folder / "run", INPUTS, LABELS, **options)


@pytest.mark.parametrize("library", [lightning, pytorch_lightning])
def test_records_the_run_and_leaves_training_identical(tmp_path, library):
    _, plain = fit(tmp_path, [], library=library)
    _, watched = fit(tmp_path, [callback(tmp_path, every=5, weights_every=2)], library=library)
    torch.testing.assert_close(watched.state_dict(), plain.state_dict(), rtol=0, atol=0)

    run = ps.Run(tmp_path / "run")
    assert (run.steps, run.weight_steps) == ([0, 5, 10, 12], [0, 10, 12])
    assert np.array_equal(run[-1], watched.eval()(INPUTS).detach())
    assert run.probe.labels.names == ("0", "1", "2")
    np.testing.assert_allclose(run.scalars["loss"], [range(1, 13), watched.losses], rtol=1e-6)
    assert run.epoch_ends == [6, 12]
    assert run.scalars["val_loss"].steps.tolist() == [6, 12]


def test_metrics_reach_the_logger_and_other_callbacks(tmp_path):
    logger = lightning.pytorch.loggers.CSVLogger(tmp_path)
    trainer, _ = fit(tmp_path, [callback(tmp_path, every=4)], logger=logger)
    logged = pd.read_csv(Path(logger.log_dir, "metrics.csv"), index_col="step")
    ranks = logged["phasescope/effective_rank"].dropna()
    assert ranks.index.tolist() == [0, 4, 8, 12]
    assert trainer.callback_metrics["phasescope/effective_rank"] == pytest.approx(ranks[12])


def test_the_alarms_and_the_logged_metrics_share_one_score_of_each_snapshot(tmp_path, monkeypatch):
    scores, score = [], ClassScorer.measure

    def counted(basis, z):
        scores.append(score(basis, z))
        return scores[-1]

    monkeypatch.setattr(ClassScorer, "measure", counted)
    trainer, _ = fit(tmp_path, [callback(tmp_path, every=4)])
    assert len(scores) == len(ps.Run(tmp_path / "run")) == 4
    last = ps.analyze(tmp_path / "run").curves["neighbour_accuracy"].values[-1]
    assert trainer.callback_metrics["phasescope/neighbour_accuracy"] == pytest.approx(last)


def test_steps_are_optimiser_steps_under_accumulation(tmp_path):
    _, module = fit(tmp_path, [callback(tmp_path)], accumulate_grad_batches=3)
    run = ps.Run(tmp_path / "run")
    assert run.steps == [0, 1, 2, 3, 4]
    means = np.reshape(module.losses, (4, 3)).mean(axis=1)
    np.testing.assert_allclose(run.scalars["loss"].values, means, rtol=1e-6)


def test_resuming_drops_what_is_newer_than_the_checkpoint(tmp_path):
    saver = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1)
    fit(tmp_path, [callback(tmp_path, every=2), saver], enable_checkpointing=True, max_epochs=3)
    before = ps.Run(tmp_path / "run")[:4]
    _, module = fit(tmp_path, [callback(tmp_path, every=3)], checkpoint=tmp_path / "epoch=0.ckpt")
    run = ps.Run(tmp_path / "run")
    assert run.steps == [0, 2, 4, 6, 9, 12]
    assert np.array_equal(run[:4], before)
    assert np.array_equal(run[-1], module.eval()(INPUTS).detach())


def test_a_fresh_start_replaces_a_run_only_when_asked(tmp_path):
    fit(tmp_path, [callback(tmp_path, every=6)])
    with pytest.raises(ps.InputError, match="already holds a run"):
        fit(tmp_path, [callback(tmp_path)])
    fit(tmp_path, [callback(tmp_path, every=12, overwrite=True)])
    assert ps.Run(tmp_path / "run").steps == [0, 12]


def test_bad_arguments_fail_before_the_folder_is_made(tmp_path):
    with pytest.raises(ps.InputError, match="every must be a whole number"):
        callback(tmp_path, every=0.5)
    with pytest.raises(ps.InputError, match="48 labels for 10 rows"):
        fit(tmp_path, [ps.integrations.LightningCallback(tmp_path / "run", INPUTS[:10], LABELS)])
    with pytest.raises(ps.InputError, match="embed="):
        fit(tmp_path, [callback(tmp_path, embed=lambda module, batch: [module(batch)])])
    assert not (tmp_path / "run").exists()


def test_embeddings_that_are_not_finite_are_recorded_and_training_goes_on(tmp_path):
    def embed(module, batch):
        return module(batch) / (module.global_step != 6)

    fit(tmp_path, [callback(tmp_path, every=6, embed=embed)])
    assert [np.isfinite(z).all() for z in ps.Run(tmp_path / "run")] == [True, False, True]


def test_a_failure_of_ours_costs_a_snapshot_and_one_warning(tmp_path, caplog, monkeypatch):
    def embed(module, batch):
        if module.global_step in (0, 4):
            raise torch.OutOfMemoryError("no room")
        return module(batch)

    def full_disk(*arguments):
        raise OSError(28, "No space left on device")

    _, plain = fit(tmp_path, [])
    monkeypatch.setattr(Recorder, "save_weights", full_disk)
    _, watched = fit(tmp_path, [callback(tmp_path, every=4, embed=embed, weights_every=1)])
    torch.testing.assert_close(watched.state_dict(), plain.state_dict(), rtol=0, atol=0)
    assert ps.Run(tmp_path / "run").steps == [8, 12]
    assert caplog.text.count("no room") == caplog.text.count("No space") == 1
    assert "failed 2 times to record a snapshot" in caplog.text


def test_a_users_hook_can_still_end_training_by_raising():
    guard = Guard()
    with pytest.raises(ZeroDivisionError), guard.losing("a snapshot", 0):
        guard.passing(lambda event: 1 / event)(0)


def test_the_probe_is_embedded_under_the_trainers_autocast(tmp_path):
    def freeze(module, stage):
        module.network[0].bfloat16().requires_grad_(False)
        module.network[1], module.network[2] = nn.Identity(), nn.Identity()

    fit(tmp_path, [callback(tmp_path, every=6)], changes={"setup": freeze}, precision="bf16-mixed")
    assert ps.Run(tmp_path / "run").steps == [0, 6, 12]


def test_two_optimisers_keep_the_loggers_clock_and_the_logged_loss(tmp_path):
    def training_step(module, batch):
        loss = nn.functional.cross_entropy(module(batch[0]), batch[1])
        module.manual_backward(loss)
        module.log("loss", loss)
        module.losses.append(loss.item())
        for optimizer in module.optimizers():
            optimizer.step()
            optimizer.zero_grad()

    def optimizers(module):
        return [torch.optim.SGD(module.network[i].parameters(), lr=0.1) for i in (0, 3)]

    changes = {"training_step": training_step, "configure_optimizers": optimizers}
    logger = lightning.pytorch.loggers.CSVLogger(tmp_path)
    changes["automatic_optimization"] = False
    _, module = fit(tmp_path, [callback(tmp_path, every=8)], changes=changes, logger=logger)
    logged = pd.read_csv(Path(logger.log_dir, "metrics.csv"), index_col="step")
    assert logged["phasescope/effective_rank"].dropna().index.tolist() == [0, 4, 8, 12]
    losses = ps.Run(tmp_path / "run").scalars["loss"]
    np.testing.assert_allclose(losses, [range(2, 25, 2), module.losses], rtol=1e-6)


def test_a_fast_dev_run_leaves_the_folder_free(tmp_path):
    fit(tmp_path, [callback(tmp_path)], fast_dev_run=True)
    assert not (tmp_path / "run").exists()


def test_a_restarted_job_moves_its_first_attempt_aside(tmp_path, monkeypatch):
    fit(tmp_path, [callback(tmp_path, every=6)], max_epochs=1)
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    fit(tmp_path, [callback(tmp_path, every=12)])
    assert ps.Run(tmp_path / "run-attempt-1").steps == [0, 6]
    assert ps.Run(tmp_path / "run").steps == [0, 12]


def test_two_callbacks_with_layers_and_probes_log_keys_of_their_own(tmp_path):
    def layers(module, batch):
        return {"backbone": module.network[0](batch), "head": module(batch)}

    probes = {"task": Examples(queries=INPUTS[:9], documents=INPUTS[9:]), "all": Examples(INPUTS)}
    second = ps.integrations.LightningCallback(tmp_path / "second", probes, every=12)
    trainer, _ = fit(tmp_path, [callback(tmp_path, every=12, embed=layers), second])
    keys = {
        key.removesuffix("/effective_rank")
        for key in trainer.callback_metrics
        if "effective_rank" in key
    }
    assert keys == {f"phasescope/{k}" for k in ("backbone", "head", "second/task", "second/all")}
    assert ps.Run(tmp_path / "run").layers == ["backbone", "head"]
    assert ps.Run(tmp_path / "second").probe.retrieval.queries == 9


@pytest.mark.parametrize("weights_only", [False, True])
def test_each_checkpoint_is_noted_and_has_its_snapshot(tmp_path, weights_only):
    saver = partial(lightning.pytorch.callbacks.ModelCheckpoint, save_weights_only=weights_only)
    savers = [
        saver(tmp_path / "steps", every_n_train_steps=5, save_top_k=-1),
        saver(tmp_path / "latest"),
    ]
    trainer, module = fit(
        tmp_path, [callback(tmp_path, every=100), *savers], enable_checkpointing=True
    )
    run = ps.Run(tmp_path / "run")
    assert (run.steps, list(run.checkpoints)) == ([0, 5, 6, 10, 12], [5, 10, 12])
    for step, path in run.checkpoints.items():
        module.load_state_dict(torch.load(path)["state_dict"])
        assert np.array_equal(run.at(step), module.eval()(INPUTS).detach())
    assert "save_checkpoint" not in vars(trainer.strategy)


@pytest.mark.parametrize("every", [None, 4])
def test_the_start_is_dense_by_default_and_a_resumed_run_keeps_its_spacing(tmp_path, every):
    class Stop(lightning.Callback):
        def on_train_epoch_end(self, trainer, module):
            trainer.should_stop = True

    long = {"max_epochs": 133}  # 798 steps, for a snapshot in every 4.
    trainer, _ = fit(tmp_path, [callback(tmp_path, every=every, log_metrics=False), Stop()], **long)
    trainer.save_checkpoint(saved := tmp_path / "saved.ckpt")
    fit(tmp_path, [callback(tmp_path, log_metrics=False), Stop()], checkpoint=saved, **long)
    run = ps.Run(tmp_path / "run")
    assert run.steps == ([0, 4, 6, 8, 12] if every else list(range(13)))
    assert run.checkpoints == {6: str(saved)}


def test_a_loss_that_breaks_between_snapshots_is_announced_within_ten_steps(tmp_path):
    def training_step(module, batch):
        loss = nn.functional.cross_entropy(module(batch[0]), batch[1])
        steps.append(module.global_step + 1)
        return loss * (np.nan if steps[-1] >= 25 else 1)

    steps, heard = [], []
    watcher = callback(tmp_path, every=100, on_event=lambda e: heard.append((e.kind, steps[-1])))
    fit(tmp_path, [watcher], changes={"training_step": training_step}, max_epochs=8)
    assert [step for kind, step in heard if kind == "diverged"] == [pytest.approx(30, abs=5)]


@pytest.mark.parametrize(("asked", "spoilt"), [(True, True), (True, False), (False, True)])
def test_training_stops_once_the_run_is_surely_worse(tmp_path, asked, spoilt):
    def training_step(module, batch):
        """From step 30 on, a spoilt run learns a direction that says nothing of a class."""
        inputs, labels = batch
        if spoilt and module.global_step >= 30:
            labels = torch.bucketize(inputs[:, 0] - inputs[:, 1], torch.tensor([-0.6, 0.6]))
        return nn.functional.cross_entropy(module(inputs), labels)

    labels = torch.arange(300) % 3
    inputs = torch.randn(300, 5, generator=torch.Generator().manual_seed(1)) + labels[:, None]
    options = {"every": 3, "stop_when_worse": asked, "log_metrics": False}
    watcher = ps.integrations.LightningCallback(tmp_path / "run", inputs, labels, **options)
    trainer, _ = fit(tmp_path, [watcher], changes={"training_step": training_step}, max_epochs=12)
    assert trainer.global_step == ps.Run(tmp_path / "run").steps[-1] > 30
    assert (trainer.global_step < 72) == (asked and spoilt)


def test_the_watcher_hears_of_epochs_and_a_hook_that_raises_costs_a_warning(
    tmp_path, monkeypatch, caplog
):
    def embed(module, batch):
        return module(batch) * (np.nan if module.global_step >= 8 else 1)

    ends = []
    monkeypatch.setattr(Monitor, "end_epoch", lambda self, step: ends.append(step))
    watcher = callback(tmp_path, every=2, embed=embed, on_event=lambda event: 1 / 0)
    assert (fit(tmp_path, [watcher])[0].global_step, ends) == (12, [6, 12])
    assert "on_event failed" in caplog.text


@pytest.mark.slow
def test_two_processes_write_one_run_and_stop_together(tmp_path):
    script = (
        "import sys, pathlib, phasescope as ps\n"
        "from tests.integrations.test_lightning import INPUTS, LABELS, callback, fit\n"
        "folder = pathlib.Path(sys.argv[1])\n"
        "ps.Recorder.surely_worse = property(lambda self: len(ps.Run(self.path)) > 2)\n"
        "train = ps.Examples(INPUTS[40:], LABELS[40:])\n"
        "watcher = callback(folder, every=2, stop_when_worse=True, train=train)\n"
        "fit(folder, [watcher], devices=2, strategy='ddp_fork')\n"
    )
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", script, tmp_path], cwd=root, check=True, timeout=600)
    run = ps.Run(tmp_path / "run")
    assert run.steps == ps.Run(run.folder.training_sample).steps == [0, 2, 4]
    assert run.training_set.leaks[""].rows == list(range(40, 48))


@pytest.mark.parametrize("by_epoch", [False, True])
@pytest.mark.parametrize("ours_first", [False, True])
def test_a_snapshot_is_of_the_averaged_weights_that_its_checkpoint_loads(
    tmp_path, ours_first, by_epoch
):
    def train(folder, ours):
        kinds = lightning.pytorch.callbacks
        when = {"update_every_n_steps": 0, "update_starting_at_epoch": 0} if by_epoch else {}
        both = [*ours, kinds.EMAWeightAveraging(decay=0.9, **when)][:: 1 if ours_first else -1]
        saver = kinds.ModelCheckpoint(folder, save_top_k=-1, save_on_train_epoch_end=True)
        return fit(folder, [*both, saver], enable_checkpointing=True, max_epochs=3)[1]

    plain, module = train(tmp_path / "plain", []), train(tmp_path, [callback(tmp_path, every=3)])
    torch.testing.assert_close(module.state_dict(), plain.state_dict(), rtol=0, atol=0)
    run = ps.Run(tmp_path / "run")
    assert list(run.checkpoints) == [6, 12, 18]
    for step, path in run.checkpoints.items():
        module.load_state_dict(torch.load(path, weights_only=False)["state_dict"])
        np.testing.assert_array_equal(run.at(step), module.eval()(INPUTS).detach())


@pytest.mark.parametrize("when", [{}, {"every_n_train_steps": 4}])
def test_a_monitored_metric_of_ours_is_fresh_and_is_the_criterion(tmp_path, when):
    saver = lightning.pytorch.callbacks.ModelCheckpoint(
        tmp_path / "saved", monitor="phasescope/risk", save_top_k=-1, **when
    )
    ours = callback(tmp_path, every=100, log_metrics=False)
    fit(tmp_path, [saver, ours], enable_checkpointing=True, val_check_interval=3)
    result = ps.analyze(tmp_path / "run")
    assert result.measurements.criterion.chosen_by["metric"] == "trainer"
    risks = {
        path: result.measurements.score_at(step).value
        for step, path in result.history.checkpoints.items()
    }
    assert len(risks) == (3 if when else 4)
    assert {path: float(risk) for path, risk in saver.best_k_models.items()} == pytest.approx(risks)


def test_a_large_corpus_gets_as_many_snapshots_as_there_is_room_for(tmp_path):
    ours = ps.integrations.LightningCallback(
        tmp_path / "run", queries=INPUTS, documents=INPUTS + 1, max_gb=13.5 * 96 * 3 * 4 / 1e9
    )
    fit(tmp_path, [ours], max_epochs=6)
    assert ps.Run(tmp_path / "run").steps == list(range(0, 37, 3))


@pytest.mark.filterwarnings("ignore:.*is multi-threaded, use of fork")
@pytest.mark.parametrize("wrap", [lambda data: data, lambda data: Subset(data, range(len(data)))])
def test_a_torch_data_set_is_checked_and_training_stays_the_same(tmp_path, wrap):
    _, plain = fit(tmp_path, [])
    state, train = torch.get_rng_state(), wrap(TensorDataset(INPUTS[40:], LABELS[40:]))
    _, watched = fit(tmp_path, [callback(tmp_path, every=6, train=train)])
    torch.testing.assert_close(watched.state_dict(), plain.state_dict(), rtol=0, atol=0)
    assert torch.equal(state, torch.get_rng_state())
    run = ps.Run(tmp_path / "run")
    assert run.training_set.leaks[""].rows == list(range(40, 48))
    sample = ps.Run(run.folder.training_sample)
    assert sample.probe.labels.codes.tolist() == LABELS[40:].tolist()
    np.testing.assert_allclose(sample[-1], run[-1][40:], atol=1e-6)


def test_the_sample_has_a_twelfth_of_the_rows_that_training_sees(tmp_path, monkeypatch):
    monkeypatch.setattr("phasescope.integrations.training_rows._FEWEST_ROWS", 3)
    fit(tmp_path, [callback(tmp_path, every=6, train=Examples(-INPUTS, LABELS))])
    assert ps.Run(tmp_path / "run/training-sample")[0].shape == (2 * 48 // 12, 3)


def test_training_data_that_cannot_be_checked_is_refused_with_the_cause(tmp_path):
    with pytest.raises(ps.InputError, match="give the data set as train="):
        fit(tmp_path, [callback(tmp_path, train=True)])
    loader, train = DataLoader(INPUTS, 16), Examples(INPUTS, LABELS)
    with pytest.raises(ps.InputError, match="not as a DataLoader"):
        fit(tmp_path, [ps.integrations.LightningCallback(tmp_path / "run", loader, train=train)])
