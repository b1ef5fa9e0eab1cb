import numpy as np
import pytest
import torch
import transformers
from datasets import Dataset
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import phasescope as ps

WORDS = ["red", "green", "blue", "cat", "dog", "fox"]
LABELS = [row % 2 for row in range(24)]
TEXTS = [
    " ".join(WORDS[3 * label + (row + place) % 3] for place in range(1 + row // 4))
    for row, label in enumerate(LABELS)
]


@pytest.fixture
def tokenizer():
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    return transformers.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})


def tiny_bert():
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    config = transformers.BertConfig(vocab_size=11, num_attention_heads=1, **sizes)
    return transformers.BertForSequenceClassification(config)


def settings(folder, **changes):
    """Three steps an epoch."""
    return {
        "output_dir": folder / "trainer",
        "num_train_epochs": 3,
        "per_device_train_batch_size": 8,
        "learning_rate": 0.01,
        "logging_steps": 3,
        "save_strategy": "no",
        "report_to": "none",
        "use_cpu": True,
        "disable_tqdm": True,
        **changes,
    }


def make_trainer(folder, tokenizer, callbacks, **changes):
    rows = [{**tokenizer(text), "label": label} for text, label in zip(TEXTS, LABELS, strict=True)]
    arguments = transformers.TrainingArguments(**settings(folder, **changes))
    return transformers.Trainer(
        tiny_bert(),
        arguments,
        train_dataset=rows,
        eval_dataset=rows,
        processing_class=tokenizer,
        callbacks=callbacks,
    )


def callback(folder, probe=TEXTS, **options):
    return ps.integrations.TrainerCallback(folder / "run", probe, LABELS, **options)


def unpadded_means(model, tokenizer):
    states = (model.eval().bert(**tokenizer(text, return_tensors="pt"))[0] for text in TEXTS)
    return torch.cat([each.mean(dim=1) for each in states]).detach().numpy()


@pytest.mark.parametrize("tokenized", [False, True])
def test_records_the_run_and_leaves_training_identical(tmp_path, tokenizer, tokenized):
    plain = make_trainer(tmp_path, tokenizer, [])
    plain.train()
    probe = tokenizer(TEXTS, padding=True) if tokenized else TEXTS
    watched = make_trainer(tmp_path, tokenizer, [callback(tmp_path, probe, every=4)])
    watched.train()
    torch.testing.assert_close(watched.model.state_dict(), plain.model.state_dict(), rtol=0, atol=0)

    run = ps.Run(tmp_path / "run")
    assert run.steps == [0, 4, 8, 9]
    np.testing.assert_allclose(run[-1], unpadded_means(watched.model, tokenizer), atol=1e-5)
    losses = [entry["loss"] for entry in plain.state.log_history if "loss" in entry]
    assert run.scalars["loss"].values.tolist() == losses
    assert set(run.scalars) == {"loss", "grad_norm", "learning_rate"}


def test_metrics_reach_the_trainers_loggers_and_not_the_terminal(tmp_path, tokenizer, capsys):
    trainer = make_trainer(
        tmp_path, tokenizer, [callback(tmp_path, every=3)], report_to="tensorboard"
    )
    trainer.train()
    name = "phasescope/effective_rank"
    history = {entry["step"]: entry[name] for entry in trainer.state.log_history if name in entry}
    assert list(history) == [0, 3, 6, 9]
    (events,) = tmp_path.rglob("events.out.*")
    logged = EventAccumulator(str(events)).Reload().Scalars(f"train/{name}")
    assert {event.step: event.value for event in logged} == pytest.approx(history)
    assert name not in capsys.readouterr().out


def test_an_interrupted_run_resumes_to_the_same_snapshots(tmp_path, tokenizer):
    class Interrupt(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **parts):
            if state.global_step == 6:
                raise KeyboardInterrupt

    whole, parts = tmp_path / "whole", tmp_path / "parts"
    saving = {"save_strategy": "steps", "save_steps": 4}
    make_trainer(whole, tokenizer, [callback(whole)]).train()
    interrupted = make_trainer(parts, tokenizer, [callback(parts), Interrupt()], **saving)
    with pytest.raises(KeyboardInterrupt):
        interrupted.train()
    make_trainer(parts, tokenizer, [callback(parts)], **saving).train(resume_from_checkpoint=True)
    assert ps.Run(parts / "run").steps == list(range(10))
    assert np.array_equal(ps.Run(parts / "run")[:], ps.Run(whole / "run")[:])


def test_the_last_snapshot_is_not_of_the_reloaded_best_model(tmp_path, tokenizer):
    earliest_is_best = {
        "eval_strategy": "epoch",
        "save_strategy": "epoch",
        "load_best_model_at_end": True,
        "greater_is_better": True,
    }
    trainer = make_trainer(tmp_path, tokenizer, [callback(tmp_path, every=100)], **earliest_is_best)
    trainer.train()
    run = ps.Run(tmp_path / "run")
    assert trainer.state.best_global_step < run.steps[-1] == 9
    assert not np.allclose(run[-1], unpadded_means(trainer.model, tokenizer), atol=1e-3)
    assert run.scalars["eval_loss"].steps.tolist() == [3, 6, 9]


def test_other_ranks_write_nothing(tmp_path, tokenizer):
    watcher, parts = callback(tmp_path), {"model": tiny_bert(), "processing_class": tokenizer}
    state = transformers.TrainerState(max_steps=1, is_world_process_zero=False)
    watcher.on_train_begin(None, state, None, **parts)
    state.global_step = 1
    watcher.on_step_end(None, state, None, **parts)
    watcher.on_log(None, state, None, logs={"loss": 1.0}, **parts)
    watcher.on_train_end(None, state, None, **parts)
    assert not (tmp_path / "run").exists()


def test_texts_without_a_tokenizer_say_what_to_pass(tmp_path):
    with pytest.raises(ps.InputError, match="processing_class"):
        callback(tmp_path).on_train_begin(
            None, transformers.TrainerState(), None, model=tiny_bert()
        )


def test_sentence_transformers(tmp_path, tokenizer):
    import sentence_transformers as st
    from sentence_transformers.sentence_transformer.losses import BatchAllTripletLoss

    tiny_bert().bert.save_pretrained(tmp_path / "bert")
    tokenizer.save_pretrained(tmp_path / "bert")

    def train(callbacks):
        model = st.SentenceTransformer(str(tmp_path / "bert"), device="cpu", local_files_only=True)
        st.SentenceTransformerTrainer(
            model,
            st.SentenceTransformerTrainingArguments(**settings(tmp_path)),
            Dataset.from_dict({"sentence": TEXTS, "label": LABELS}),
            loss=BatchAllTripletLoss(model),
            callbacks=callbacks,
        ).train()
        return model

    plain, watched = train([]), train([callback(tmp_path, every=3)])
    torch.testing.assert_close(watched.state_dict(), plain.state_dict(), rtol=0, atol=0)
    run = ps.Run(tmp_path / "run")
    assert run.steps == [0, 3, 6, 9]
    np.testing.assert_allclose(run[-1], watched.encode(TEXTS), atol=1e-6)
    assert not np.allclose(run[0], run[-1])
