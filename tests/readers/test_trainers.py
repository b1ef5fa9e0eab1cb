"""Output folders that the real trainers wrote."""

import pytest
import torch

from phasescope.readers import read_history
from tests.readers.samples import curves

pytestmark = pytest.mark.filterwarnings("ignore")  # The trainers have much advice for tiny runs.

ROWS = torch.linspace(-1, 1, 16).reshape(8, 2)


@pytest.mark.parametrize(("logger", "optimizers"), [("CSVLogger", 1), ("TensorBoardLogger", 2)])
def test_lightning(tmp_path, logger, optimizers):
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer, self.automatic_optimization = torch.nn.Linear(2, 1), False

        def training_step(self, batch):
            for optimizer in self.optimizers() if optimizers > 1 else [self.optimizers()]:
                self.manual_backward(loss := self.layer(batch).square().mean())
                optimizer.step()
            self.log("train_loss", loss, on_epoch=True)

        def validation_step(self, batch):
            self.log("val_loss", self.layer.bias.item(), on_step=True)

        def configure_optimizers(self):
            return [torch.optim.SGD(self.parameters(), 0.1) for _ in range(optimizers)]

    saver = lightning.pytorch.callbacks.ModelCheckpoint(save_top_k=-1, save_last=True)
    lightning.Trainer(
        max_epochs=3,
        logger=getattr(lightning.pytorch.loggers, logger)(tmp_path),
        callbacks=[saver],
        log_every_n_steps=1,
        enable_progress_bar=False,
        enable_model_summary=False,
    ).fit(Model(), torch.utils.data.DataLoader(ROWS), torch.utils.data.DataLoader(ROWS, 4))

    history = read_history(tmp_path)
    assert list(curves(history)[history.loss_name]) == list(range(24))
    assert (history.epoch_ends, history.weight_steps) == ((7, 15), (7, 15, 23))
    assert list(curves(history)["val_loss_step"]) == [7, 15, 23]
    for step, logged in curves(history)["val_loss_epoch"].items():
        weights = torch.load(history.checkpoints[step], weights_only=True)["state_dict"]
        assert logged == pytest.approx(weights["layer.bias"].item())


def test_hugging_face(tmp_path):
    from transformers import Trainer, TrainingArguments

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(2, 1)

        def forward(self, rows, labels):
            return {"loss": (self.layer(rows)[:, 0] - labels).square().mean()}

    arguments = TrainingArguments(
        tmp_path, num_train_epochs=3, per_device_train_batch_size=2, logging_steps=1,
        eval_strategy="epoch", save_strategy="epoch", learning_rate=0.01, use_cpu=True,
        load_best_model_at_end=True, greater_is_better=True, metric_for_best_model="loss",
        report_to="tensorboard", disable_tqdm=True,
    )  # fmt: skip
    data = [{"rows": row, "labels": 5.0} for row in ROWS]
    trainer = Trainer(Model(), arguments, train_dataset=data, eval_dataset=data)
    trainer.train()
    during = {r["step"]: r["eval_loss"] for r in trainer.state.log_history if "eval_loss" in r}
    assert trainer.evaluate()["eval_loss"] == during[4] != during[12]
    trainer.save_state()

    history = read_history(tmp_path)
    assert curves(history)["eval_loss"] == during
    assert history.epoch_ends == history.weight_steps == (4, 8, 12)
    assert history.checkpoints[8] == str(tmp_path / "checkpoint-8")
    events = read_history(next(tmp_path.rglob("*tfevents*")).parent)
    assert curves(events)["eval/loss"] == pytest.approx(during)
    assert (events.loss_name, events.epoch_ends) == ("train/loss", (4, 8, 12))


def test_an_evaluator_of_sentence_transformers(tmp_path):
    from sentence_transformers import SentenceTransformer, evaluation, models

    model = SentenceTransformer(modules=[models.BoW(["a", "b", "c"])], device="cpu")
    evaluator = evaluation.EmbeddingSimilarityEvaluator(["a", "a b", "c"], ["a"] * 3, [1, 0.5, 0])
    for epoch in (0, 1):
        for steps in (10, -1):
            scores = evaluator(model, str(tmp_path), epoch, steps)
    expected = dict.fromkeys([0.5, 1, 1.5, 2], scores["pearson_cosine"])
    assert curves(read_history(tmp_path))["cosine_pearson"] == pytest.approx(expected)
