import random
import sys

import numpy as np
import pytest
import torch
import transformers
from datasets import ClassLabel, Dataset
from sklearn.metrics import ndcg_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import phasescope as ps
from phasescope.analysis.monitor import Monitor
from phasescope.integrations import huggingface, trainer_data
from phasescope.integrations.conventions import trainer_prompts
from phasescope.integrations.trainer_data import TrainersData
from phasescope.recording import Examples
from phasescope.recording.embedding import embed_examples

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


def make_trainer(folder, tokenizer, callbacks, model=None, kind=transformers.Trainer, **changes):
    rows = [{**tokenizer(text), "label": label} for text, label in zip(TEXTS, LABELS, strict=True)]
    arguments = transformers.TrainingArguments(**settings(folder, **changes))
    return kind(
        model or tiny_bert(),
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
    assert run.scalars["loss"].values.reshape(3, 3).mean(axis=1) == pytest.approx(losses)
    assert run.epoch_ends == [3, 6, 9]
    assert "training_step" not in vars(watched)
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


def test_early_stopping_keeps_the_last_snapshot_and_weights(tmp_path, tokenizer):
    class Stop(transformers.TrainerCallback):
        def on_evaluate(self, args, state, control, **parts):
            control.should_training_stop = True

    watcher = callback(tmp_path, every=2, weights_every=5)
    make_trainer(tmp_path, tokenizer, [watcher, Stop()], eval_strategy="epoch").train()
    run = ps.Run(tmp_path / "run")
    assert (run.steps, run.weight_steps) == ([0, 2, 3], [0, 3])


def test_each_checkpoint_is_noted_and_has_its_snapshot(tmp_path, tokenizer):
    saving = {"save_strategy": "steps", "save_steps": 4, "save_total_limit": 2}
    make_trainer(tmp_path, tokenizer, [callback(tmp_path, every=100)], **saving).train()
    run = ps.Run(tmp_path / "run")
    assert run.steps == [0, 4, 8, 9]
    assert run.checkpoints == {
        step: str(tmp_path / f"trainer/checkpoint-{step}") for step in (8, 9)
    }
    saved = transformers.BertForSequenceClassification.from_pretrained(run.checkpoints[8])
    np.testing.assert_allclose(run.at(8), unpadded_means(saved, tokenizer), atol=1e-5)


def test_a_search_for_the_batch_size_starts_the_run_again(tmp_path, tokenizer):
    class Small(transformers.Trainer):
        def training_step(self, model, inputs, *rest):
            if len(inputs["input_ids"]) > 6:
                raise RuntimeError("CUDA out of memory.")
            return super().training_step(model, inputs, *rest)

    options = {"kind": Small, "auto_find_batch_size": True, "max_steps": 2}
    make_trainer(tmp_path, tokenizer, [callback(tmp_path)], **options).train()
    assert [path.name for path in tmp_path.glob("run*")] == ["run"]
    assert ps.Run(tmp_path / "run").steps == [0, 1, 2]


def test_a_loss_that_the_trainer_hides_is_on_disk_within_ten_steps(tmp_path, tokenizer):
    lags = []

    class Faulty(transformers.Trainer):
        def training_step(self, *arguments):
            logged = ps.Run(tmp_path / "run").scalars.get("loss")
            lags.append(self.state.global_step - (logged.steps[-1] if logged else 0))
            return super().training_step(*arguments) / (self.state.global_step != 12)

    sparse = {"logging_steps": 500, "per_device_train_batch_size": 1, "num_train_epochs": 2}
    trainer = make_trainer(
        tmp_path,
        tokenizer,
        [callback(tmp_path, every=100)],
        kind=Faulty,
        gradient_accumulation_steps=2,
        **sparse,
    )
    trainer.train()
    loss = ps.Run(tmp_path / "run").scalars["loss"]
    assert (max(lags), len(loss.steps)) == (9, 24)
    assert loss.steps[np.isinf(loss.values)].tolist() == [13]


def test_the_watcher_hears_of_epochs_and_a_broken_run_is_announced_and_stopped(
    tmp_path, tokenizer, monkeypatch
):
    class Faulty(transformers.Trainer):
        def compute_loss(self, *arguments, **options):
            return super().compute_loss(*arguments, **options) / (self.state.global_step != 6)

    def hear(event):
        kinds.append(event.kind)
        raise RuntimeError("the hook's own fault")

    ends, kinds = [], []
    monkeypatch.setattr(Monitor, "end_epoch", lambda self, step: ends.append(step))
    watcher = callback(tmp_path, every=1, on_event=hear, stop_when_worse=True)
    trainer = make_trainer(tmp_path, tokenizer, [watcher], kind=Faulty, num_train_epochs=9)
    trainer.train()
    assert (ends[:2], "diverged" in kinds) == ([3, 6], True)
    assert 7 <= trainer.state.global_step <= 10


def test_two_callbacks_log_keys_of_their_own_and_stop_training(tmp_path, tokenizer, monkeypatch):
    monkeypatch.setattr(ps.Recorder, "surely_worse", property(lambda r: len(ps.Run(r.path)) > 2))
    second = ps.integrations.TrainerCallback(tmp_path / "b", TEXTS, every=2, stop_when_worse=True)
    trainer = make_trainer(tmp_path, tokenizer, [callback(tmp_path, every=1), second])
    trainer.train()
    for key, steps in [("effective_rank", [0, 1, 2, 3, 4]), ("b/effective_rank", [0, 2, 4])]:
        assert [e["step"] for e in trainer.state.log_history if f"phasescope/{key}" in e] == steps
    assert len(ps.Run(tmp_path / "b").scalars["loss"].steps) == 4
    assert "training_step" not in vars(trainer)


@pytest.mark.parametrize("attached", [False, True])
def test_a_trainer_that_cannot_be_found(tmp_path, tokenizer, monkeypatch, caplog, attached):
    monkeypatch.setattr(huggingface, "_calling_trainer", lambda state: None)
    trainer = make_trainer(tmp_path, tokenizer, [watcher := callback(tmp_path, every=9)])
    if attached:
        watcher.attach(trainer)
    trainer.train()
    assert ("callback.attach(trainer)" in caplog.text) != attached
    assert len(ps.Run(tmp_path / "run").scalars["loss"].steps) == (9 if attached else 3)
    assert "phasescope/effective_rank" in trainer.state.log_history[0]


@pytest.mark.parametrize("method", ["lora", "prompt"])
def test_peft_models_train_as_without_us_and_only_adapters_are_kept(tmp_path, tokenizer, method):
    import peft

    def train(callbacks):
        config = {
            "lora": peft.LoraConfig(task_type="SEQ_CLS", r=1),
            "prompt": peft.PromptTuningConfig(task_type="SEQ_CLS", num_virtual_tokens=3),
        }
        model = peft.get_peft_model(tiny_bert(), config[method])
        make_trainer(tmp_path, tokenizer, callbacks, model, max_steps=3).train()
        return model

    plain, watched = train([]), train([callback(tmp_path, weights_every=1)])
    torch.testing.assert_close(watched.state_dict(), plain.state_dict(), rtol=0, atol=0)
    run = ps.Run(tmp_path / "run")
    assert set(run.weights()) == {n for n, p in watched.named_parameters() if p.requires_grad}
    alone = tokenizer(TEXTS[0], return_tensors="pt")
    states = watched.eval()(**alone, output_hidden_states=True).hidden_states[-1]
    np.testing.assert_allclose(run[-1][0], states[0, -3:].mean(dim=0).detach(), atol=1e-5)
    assert not np.allclose(run[0], run[-1])


def test_a_language_model_is_embedded_without_its_head(tokenizer):
    sizes = {"n_embd": 8, "n_layer": 1, "n_head": 1, "n_positions": 6, "vocab_size": 11}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes)).eval()
    model.lm_head.register_forward_hook(lambda *_: pytest.fail("the head was run"))
    tokenizer.pad_token, tokenizer.padding_side = None, "left"
    z = embed_examples(model, Examples(TEXTS), ps.integrations.usual_embed(tokenizer))
    assert (tokenizer.pad_token, tokenizer.backend_tokenizer.padding) == (None, None)
    alone = (tokenizer(text, truncation=True, max_length=6, return_tensors="pt") for text in TEXTS)
    means = [model.transformer(**each)[0].mean(dim=1).detach() for each in alone]
    np.testing.assert_allclose(z, torch.cat(means), atol=1e-5)


@pytest.fixture
def saved_bert(tmp_path, tokenizer):
    transformers.BertForMaskedLM(tiny_bert().config).save_pretrained(tmp_path / "bert")
    tokenizer.save_pretrained(tmp_path / "bert")
    return str(tmp_path / "bert")


@pytest.mark.parametrize(
    ("trainers", "query", "document", "other"),
    [(None, "red ", "dog ", ""), ("fox ", "fox ", "fox ", "fox "), ({"b": "cat "}, "", "cat ", "")],
)
def test_sentence_transformers(tmp_path, saved_bert, trainers, query, document, other):
    import sentence_transformers as st
    from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

    def train(callbacks):
        own = {"query": "red ", "document": "dog "}
        model = st.SentenceTransformer(saved_bert, device="cpu", local_files_only=True, prompts=own)
        model[0].auto_model.pooler = None  # It is drawn at random, and never used.
        st.SentenceTransformerTrainer(
            model,
            st.SentenceTransformerTrainingArguments(**settings(tmp_path, prompts=trainers)),
            Dataset.from_dict({"a": TEXTS, "b": TEXTS[::-1]}),
            loss=MultipleNegativesRankingLoss(model),
            callbacks=callbacks,
        ).train()
        return model

    probes = {"task": Examples(queries=TEXTS[:5], documents=TEXTS), "all": Examples(TEXTS, LABELS)}
    plain, watched = (
        train([]),
        train([ps.integrations.TrainerCallback(tmp_path / "run", probes, every=3)]),
    )
    torch.testing.assert_close(watched.state_dict(), plain.state_dict(), rtol=0, atol=0)
    run = ps.Run(tmp_path / "run")
    assert run.steps == [0, 3, 6, 9]
    task = np.r_[watched.encode(TEXTS[:5], prompt=query), watched.encode(TEXTS, prompt=document)]
    np.testing.assert_allclose(run[-1], task, atol=1e-6)
    np.testing.assert_allclose(run.at(9, "all"), watched.encode(TEXTS, prompt=other), atol=1e-6)
    assert not np.allclose(run[0], run[-1])


def test_prompts_by_dataset_count_only_if_they_agree(caplog):
    data = dict.fromkeys("xy", Dataset.from_dict({"score": [1], "a": ["t"], "b": ["t"]}))
    agreed = trainer_prompts({"x": {"a": "q: "}, "y": {"a": "q: "}}, data)
    assert (agreed, caplog.text) == ({"": "q: ", "queries": "q: ", "documents": ""}, "")
    assert trainer_prompts({"x": "one: ", "y": "two: "}, data) is None
    assert "cannot tell which" in caplog.text


def test_a_sparse_encoder_gives_dense_rows(saved_bert):
    import sentence_transformers as st

    model = st.SparseEncoder(saved_bert, device="cpu", local_files_only=True)
    z = embed_examples(model, Examples(TEXTS), ps.integrations.usual_embed())
    np.testing.assert_allclose(z, model.encode(TEXTS).to_dense(), atol=1e-6)


def retriever(saved_bert, **options):
    import sentence_transformers as st

    return st.SentenceTransformer(saved_bert, device="cpu", local_files_only=True, **options)


def retrieval_trainer(folder, model, callbacks, evaluator=None, **changes):
    import sentence_transformers as st
    from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

    pairs = Dataset.from_dict({"a": TEXTS, "b": TEXTS[::-1]})
    arguments = st.SentenceTransformerTrainingArguments(**settings(folder, **changes))
    loss = MultipleNegativesRankingLoss(model)
    return st.SentenceTransformerTrainer(
        model, arguments, pairs, pairs, loss=loss, evaluator=evaluator, callbacks=callbacks
    )


BEST = {"eval_strategy": "steps", "eval_steps": 2, "save_strategy": "steps", "save_steps": 2}
SEARCH = {"queries": TEXTS[:12], "documents": TEXTS[12:]}


@pytest.mark.parametrize("select", [None, "map"])
def test_the_best_model_can_be_chosen_by_one_of_our_metrics(tmp_path, saved_bert, select):
    ours = ps.integrations.TrainerCallback(tmp_path / "run", every=100, select=select, **SEARCH)
    model = retriever(saved_bert, similarity_fn_name="dot")
    goal = {"metric_for_best_model": "phasescope/ndcg@7", "load_best_model_at_end": True}
    stopper = transformers.EarlyStoppingCallback(early_stopping_patience=100)
    heard = []
    stopper.check_metric_value = lambda args, state, control, value: heard.append(value)
    trainer = retrieval_trainer(tmp_path, model, [stopper, ours], **BEST, **goal)
    trainer.train()

    run = ps.Run(tmp_path / "run")
    criterion = run.history().criterion
    assert (criterion.metric, criterion.similarity) == (select or "ndcg@7", "dot")
    assert criterion.chosen_by["metric"] == ("user" if select else "trainer")
    scores = [ndcg_score(np.eye(12), z[:12] @ z[12:].T, k=7) for z in run[1 : len(heard) + 1]]
    assert heard == pytest.approx(scores)
    assert len(set(heard)) > 1
    best = run.steps[1 + np.argmax(scores)]
    assert trainer.state.best_model_checkpoint == run.checkpoints[best]
    np.testing.assert_allclose(model.encode(TEXTS), run.at(best), atol=1e-5)
    assert not any("phasescope" in name for name in run.scalars)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("phasescope/risk", "greater_is_better=False"),
        ("eval_phasescope/ndcg@10", "which this probe does not give"),
        ("phasescope/nonsense", "choose from .*phasescope/effective_rank"),
    ],
)
def test_a_goal_that_cannot_work_is_refused_before_training(tmp_path, tokenizer, name, message):
    ours = callback(tmp_path)
    trainer = make_trainer(tmp_path, tokenizer, [ours], metric_for_best_model=name, **BEST)
    with pytest.raises(ps.InputError, match=message):
        trainer.train()
    assert not (tmp_path / "run").exists()


def test_an_evaluators_metric_is_measured_on_the_probe(tmp_path, saved_bert):
    from sentence_transformers.sentence_transformer.evaluation import InformationRetrievalEvaluator

    texts = dict(enumerate(TEXTS))
    evaluator = InformationRetrievalEvaluator(texts, texts, {0: {1}}, ndcg_at_k=[4], name="dev")
    for place, (goal, expected) in enumerate(
        [(None, "ndcg@4"), ("dev_cosine_recall@3", "recall@3")]
    ):
        ours = ps.integrations.TrainerCallback(tmp_path / str(place), every=9, **SEARCH)
        options = {"max_steps": 1, "metric_for_best_model": goal}
        retrieval_trainer(tmp_path, retriever(saved_bert), [ours], evaluator, **options).train()
        criterion = ps.Run(ours.path).history().criterion
        assert (criterion.metric, criterion.chosen_by["metric"]) == (expected, "trainer")


def test_the_pooling_can_be_chosen(tmp_path, tokenizer):
    trainer = make_trainer(tmp_path, tokenizer, [callback(tmp_path, pooling="cls")], max_steps=1)
    trainer.train()
    run, tokens = ps.Run(tmp_path / "run"), tokenizer(TEXTS, padding=True, return_tensors="pt")
    np.testing.assert_allclose(
        run[-1], trainer.model.eval().bert(**tokens)[0][:, 0].detach(), atol=1e-5
    )
    assert run.history().criterion.pooling == "cls"


def test_an_evaluator_is_a_probe_and_is_scored_as_it_scores_itself(tmp_path, saved_bert):
    from sentence_transformers.sentence_transformer.evaluation import InformationRetrievalEvaluator

    queries, corpus = dict(enumerate(TEXTS[12:18])), dict(enumerate(TEXTS[18:] + TEXTS[:12], 100))
    relevant = {query: {100 + query} for query in queries}
    evaluator = InformationRetrievalEvaluator(
        queries, corpus, relevant, ndcg_at_k=[12], query_prompt="fox ", truncate_dim=6
    )
    model = retriever(saved_bert, similarity_fn_name="dot")
    ours = ps.integrations.TrainerCallback(tmp_path / "run", evaluator, every=9)
    trainer = retrieval_trainer(tmp_path, model, [ours], prompts="cat ", max_steps=2)
    trainer.train()
    logged = [
        entry["phasescope/ndcg@12"]
        for entry in trainer.state.log_history
        if "phasescope/ndcg@12" in entry
    ]
    assert logged[-1] == pytest.approx(evaluator(model)[evaluator.primary_metric])


FORKS = pytest.mark.filterwarnings("ignore:.*is multi-threaded, use of fork")


def training_data_after(folder, tokenizer, data, inputs=TEXTS[:12], **options):
    """The training data of a run's result, and the trained weights."""
    callback = ps.integrations.TrainerCallback(folder / "run", inputs, LABELS[:12], **options)
    trainer = make_trainer(folder, tokenizer, [callback], max_steps=4)
    trainer.train_dataset = data
    trainer.train()
    weights = torch.nn.utils.parameters_to_vector(trainer.model.parameters())
    return ps.analyze(folder / "run").training_data, weights


def rows_from(tokenizer, first):
    return [{**tokenizer(TEXTS[row].upper()), "label": LABELS[row]} for row in range(first, 24)]


@pytest.mark.parametrize("as_tensors", [False, True])
def test_the_trainers_tokens_are_checked_and_training_stays_the_same(
    tmp_path, tokenizer, as_tensors
):
    inputs = dict(tokenizer(TEXTS[:12], padding=True, return_tensors="pt"))
    inputs, rows = inputs if as_tensors else TEXTS[:12], rows_from(tokenizer, 10)
    data = Dataset.from_list(rows) if as_tensors else rows
    found, weights = training_data_after(tmp_path / "a", tokenizer, data, inputs)
    assert found.leaked == [10, 11]
    assert (found.rows, found.gap.steps) == (14, [0, 1, 2, 3, 4])
    unchecked, same = training_data_after(tmp_path / "b", tokenizer, data, inputs, train=False)
    assert unchecked is None
    assert torch.equal(weights, same)


@FORKS
def test_data_that_runs_code_is_read_only_on_request_and_a_stream_never(tmp_path, tokenizer):
    rows, reads = rows_from(tokenizer, 8), []

    class Counted(torch.utils.data.Dataset):
        def __len__(self):
            return len(rows)

        def __getitem__(self, row):
            reads.append(row)
            return rows[row]

    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            reads.append("stream")
            return iter(rows * 3)

    for kind in (Counted, Stream):
        training_data_after(tmp_path / f"{kind.__name__}-off", tokenizer, kind(), train=False)
        usual, reads[:] = reads[:], []
        assert training_data_after(tmp_path / kind.__name__, tokenizer, kind())[0] is None
        assert reads == usual
        reads.clear()
    found, _ = training_data_after(tmp_path / "asked", tokenizer, Counted(), train=True)
    assert found.leaked == [8, 9, 10, 11]
    with pytest.raises(ps.InputError, match="is a stream"):
        training_data_after(tmp_path / "refused", tokenizer, Stream(), train=True)


def test_a_sentence_transformers_columns_count_by_position_in_every_data_set():
    data = {
        "pairs": Dataset.from_dict({"answer": list("abc"), "question": list("xyz")}),
        "triplets": Dataset.from_dict({"a": list("de"), "b": list("xw"), "c": list("fg")}),
    }
    probe = Examples(queries=list("Bxfe"), documents=list("1234"))
    facts = TrainersData(data, by_position=True).survey({"": probe}, None, insist=False).facts
    assert facts.leaks[""].rows == [0, 3]
    assert facts.duplicates == ()  # The document x is in both, but a batch is drawn from one.


@pytest.mark.parametrize("named", [False, True])
def test_several_data_sets_with_their_own_losses_are_read_for_each_trainer(
    tmp_path, saved_bert, named
):
    """The classes of NLI are no scores, and a second trainer wraps the first one's transform."""
    import sentence_transformers as st
    from sentence_transformers.sentence_transformer import losses

    nli = Dataset.from_dict({"a": TEXTS[3:6], "b": TEXTS[15:18], "label": [0, 1, 2]})
    data = {
        "nli": nli.cast_column("label", ClassLabel(names=list("enc"))) if named else nli,
        "pairs": Dataset.from_dict({"a": TEXTS[10:], "b": TEXTS[10:][::-1]}),
    }

    def train(callbacks):
        torch.manual_seed(0)
        model = retriever(saved_bert)
        loss = {
            "nli": losses.SoftmaxLoss(model, 8, 3),
            "pairs": losses.MultipleNegativesRankingLoss(model),
        }
        arguments = st.SentenceTransformerTrainingArguments(**settings(tmp_path, max_steps=3))
        st.SentenceTransformerTrainer(
            model, arguments, data, loss=loss, callbacks=callbacks
        ).train()
        return model.state_dict()

    plain = train([])
    watched = train([ps.integrations.TrainerCallback(tmp_path / "run", **SEARCH)])
    torch.testing.assert_close(watched, plain, rtol=0, atol=0)
    run, asked = ps.Run(tmp_path / "run"), {*TEXTS[3:6], *TEXTS[10:]}
    assert run.training_set.leaks[""].rows == [n for n in range(12) if TEXTS[n] in asked]
    sample = ps.Run(run.folder.training_sample).probe
    assert sample.extras["training_rows"] == list(range(3, 17))


@FORKS
@pytest.mark.skipif(sys.platform != "linux", reason="only there the code runs in another process")
def test_a_transform_with_a_generator_of_its_own_trains_as_without_us(tmp_path, tokenizer):
    def after(name, first, train):
        draw = random.Random(0)

        def noisy(batch):
            texts = [text + draw.choice(["", "!", "!!"]) for text in batch["body"]]
            return {**tokenizer(texts), "label": batch["label"]}

        data = Dataset.from_dict({"body": TEXTS[first:], "label": LABELS[first:]})
        data.set_transform(noisy)
        ours = ps.integrations.TrainerCallback(
            tmp_path / name, TEXTS[:12], LABELS[:12], train=train
        )
        trainer = make_trainer(
            tmp_path, tokenizer, [ours], max_steps=2, remove_unused_columns=False
        )
        trainer.train_dataset = data
        trainer.train()
        return ps.Run(ours.path), (trainer.model.state_dict(), draw.random())

    _, plain = after("off", 10, False)
    for train in (None, True):
        run, same = after(str(train), 10, train)
        torch.testing.assert_close(same, plain, rtol=0, atol=0)
        assert run.training_set.leaks[""].rows == [10, 11]
        assert run.folder.training_sample.exists() == bool(train)
    assert after("clean", 12, None)[0].training_set is None  # The transform may yet make a leak.


def resumed(folder, tokenizer, first, **options):
    """A run on the rows from 10 on is stopped at step 6, and goes on from step 4 with others."""

    class Interrupt(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **parts):
            if state.global_step == 6:
                raise KeyboardInterrupt

    def trainer(first, *others, **options):
        ours = ps.integrations.TrainerCallback(folder / "run", TEXTS[:12], LABELS[:12], **options)
        saving = {"save_strategy": "steps", "save_steps": 4, "max_steps": 8}
        made = make_trainer(folder, tokenizer, [ours, *others], **saving)
        made.train_dataset = rows_from(tokenizer, first)
        return made

    with pytest.raises(KeyboardInterrupt):
        trainer(10, Interrupt()).train()
    (second := trainer(first, **options)).train(resume_from_checkpoint=True)
    return ps.analyze(folder / "run").training_data, second.model.state_dict()


def test_a_resumed_run_goes_on_with_its_sample_or_drops_the_abandoned_steps(tmp_path, tokenizer):
    found, weights = resumed(tmp_path / "a", tokenizer, 10)
    assert (found.leaked, found.gap.steps) == ([10, 11], [0, 1, 2, 3, 4, 6, 8])
    found, same = resumed(tmp_path / "b", tokenizer, 10, train=False)
    assert (found.leaked, found.gap.steps) == ([10, 11], [0, 1, 2, 3, 4])
    torch.testing.assert_close(weights, same, rtol=0, atol=0)


def test_a_run_that_resumes_with_other_data_keeps_the_leaks_that_it_has_learnt(
    tmp_path, tokenizer, caplog
):
    found, _ = resumed(tmp_path, tokenizer, 12)
    assert (found.leaked, found.rows, found.suspects.checked) == ([10, 11], 12, 12)
    assert found.gap.steps == [4, 6, 8]
    assert "starts afresh" in caplog.text


@pytest.mark.parametrize("anonymous", [False, True])
def test_an_anonymous_probe_keeps_the_training_texts_out_too(tmp_path, tokenizer, anonymous):
    probe = Examples(TEXTS, LABELS)
    train = Examples(["secret cat", "secret cat", "secret dog", "secret fox"], [0, 1, 0, 1])
    probe = probe.without_examples() if anonymous else probe
    ours = ps.integrations.TrainerCallback(tmp_path / "run", probe, train=train)
    make_trainer(tmp_path, tokenizer, [ours], max_steps=1).train()
    assert [one.rows for one in ps.Run(ours.path).training_set.duplicates] == [[0, 1]]
    files = (file for file in ours.path.rglob("*") if file.is_file())
    assert any(b"secret" in file.read_bytes() for file in files) != anonymous


@pytest.mark.parametrize("kind", [list, Dataset.from_list])
def test_large_rows_are_read_only_on_request_and_a_few_at_a_time(monkeypatch, kind):
    monkeypatch.setattr(trainer_data, "MOST_BYTES_UNASKED", 20_000)
    monkeypatch.setattr(trainer_data, "_BYTES_AT_ONCE", 8_000)
    inputs, sizes, read = np.arange(3000.0).reshape(30, 100), [], trainer_data._as_rows_of

    def counted(column, like):
        sizes.append(len(column))
        return read(column, like)

    monkeypatch.setattr(trainer_data, "_as_rows_of", counted)
    data, probes = TrainersData(kind([{"x": row} for row in inputs])), {"": Examples(inputs[28:])}
    with pytest.raises(ps.InputError, match="very large"):
        data.survey(probes, None, insist=False)
    assert data.survey(probes, None, insist=True).facts.leaks[""].rows == [0, 1]
    assert (sum(sizes), max(sizes) <= 10) == (30, True)
