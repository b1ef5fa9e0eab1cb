import subprocess
import sys
from pathlib import Path

import lightning
import numpy as np
import pandas as pd
import pytest
import pytorch_lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import phasescope as ps

# Lightning's advice on data loaders and logging, and its own use of deprecated parts of torch.
pytestmark = pytest.mark.filterwarnings(
    r"ignore:::(pytorch_)?lightning", "ignore:.*LeafSpec:FutureWarning"
)

LABELS = torch.arange(48) % 3
INPUTS = torch.randn(48, 5, generator=torch.Generator().manual_seed(0)) + LABELS[:, None]


def fit(folder, callbacks, *, library=lightning, checkpoint=None, **settings):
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
    means = [np.mean(part) for part in np.split(watched.losses, [5, 10])]
    np.testing.assert_allclose(run.scalars["loss"].values, means, rtol=1e-6)
    assert run.scalars["val_loss"].steps.tolist() == [6, 12]


def test_metrics_reach_the_logger_and_other_callbacks(tmp_path):
    logger = lightning.pytorch.loggers.CSVLogger(tmp_path)
    trainer, _ = fit(tmp_path, [callback(tmp_path, every=4)], logger=logger)
    logged = pd.read_csv(Path(logger.log_dir, "metrics.csv"), index_col="step")
    ranks = logged["phasescope/effective_rank"].dropna()
    assert ranks.index.tolist() == [0, 4, 8, 12]
    assert trainer.callback_metrics["phasescope/effective_rank"] == pytest.approx(ranks[12])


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
        fit(tmp_path, [callback(tmp_path, embed=lambda module, batch: {"z": module(batch)})])
    assert not (tmp_path / "run").exists()


def test_embeddings_that_are_not_finite_do_not_stop_training(tmp_path):
    def embed(module, batch):
        return module(batch) / (module.global_step != 6)

    with pytest.warns(UserWarning, match="no snapshot at step 6"):
        fit(tmp_path, [callback(tmp_path, every=6, embed=embed)])
    assert ps.Run(tmp_path / "run").steps == [0, 12]


@pytest.mark.slow
def test_two_processes_write_one_run(tmp_path):
    script = (
        "import sys, pathlib\n"
        "from tests.integrations.test_lightning import callback, fit\n"
        "folder = pathlib.Path(sys.argv[1])\n"
        "fit(folder, [callback(folder, every=2)], devices=2, strategy='ddp_fork')\n"
    )
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", script, tmp_path], cwd=root, check=True, timeout=600)
    assert ps.Run(tmp_path / "run").steps == [0, 2, 4, 6]
