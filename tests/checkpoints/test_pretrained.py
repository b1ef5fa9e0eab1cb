"""Scans of Hugging Face's folders, with tiny random models."""

import json
import shutil

import numpy as np
import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from sentence_transformers import CrossEncoder, SentenceTransformer

import phasescope as ps
from tests.checkpoints.tiny import SIZES, TEXTS, bert, saved, tokenizer, write_probes


@pytest.fixture(autouse=True)
def probes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_probes()


@torch.no_grad()
def mean_states(model):
    """Each text alone, so that there is no padding to get wrong."""
    inputs = (tokenizer()(text, return_tensors="pt") for text in TEXTS)
    states = (model.eval()(**one, output_hidden_states=True).hidden_states[-1] for one in inputs)
    return torch.cat([state.mean(dim=1) for state in states])


def sentence_transformers(folder="run"):
    for step in (1, 2):
        saved(bert(step), "base")
        model = SentenceTransformer("base", prompts={"query": "k ", "document": "l "})
        model.save(f"{folder}/checkpoint-{step}", create_model_card=False)
    return model


def test_a_classifiers_checkpoints_with_the_trainers_log():
    for step in (5, 10):
        model = bert(step, transformers.BertForSequenceClassification)
        model.save_pretrained(f"run/checkpoint-{step}")
    log = [{"step": 5, "loss": 0.7}, {"step": 10, "loss": 0.5}, {"step": 10, "eval_runtime": 3}]
    transformers.TrainerState(log_history=log).save_to_json("run/checkpoint-10/trainer_state.json")
    with pytest.raises(ps.InputError, match="no tokenizer"):
        ps.scan("run", "texts.csv", out="out")
    saved(bert(0), "base")
    ps.scan("run", "texts.csv", out="out", base="base")
    run = ps.Run("out")
    assert (run.steps, run.probe.ids, list(run.scalars)) == ([0, 5, 10], tuple(TEXTS), ["loss"])
    np.testing.assert_allclose(run[-1], mean_states(model), atol=1e-5)


def test_the_verdict_says_where_the_trainer_kept_other_weights():
    for step in (5, 10):
        saved(bert(step), f"run/checkpoint-{step}")
    other = 15 - int(ps.scan("run", "texts.csv", out="out").keep.step)
    log = [{"step": step, "eval_loss": 0.5 if step == other else 0.7} for step in (5, 10)]
    state = transformers.TrainerState(log_history=log, best_metric=0.5, best_global_step=other)
    state.save_to_json("run/checkpoint-10/trainer_state.json")
    assert f"The trainer kept step {other} as its best" in str(
        ps.scan("run", "texts.csv", out="out")
    )


def test_sentence_transformers_use_their_prompts_on_each_probe():
    model = sentence_transformers()
    assert ps.scan("run", ["qd.csv", "texts.csv"], out="out").keep.basis == "mrr"
    run = ps.Run("out")
    assert run.layers == ["qd", "texts"]
    prompted = ["k a", "k b", "k c", "k d", "l a e", "l b f f", "l c g"]
    np.testing.assert_allclose(run.at(2, "qd"), model.encode(prompted), atol=1e-5)
    np.testing.assert_allclose(run.at(2, "texts"), model.encode(TEXTS), atol=1e-5)
    ps.scan("run", "qd.csv", out="other", prompts={"queries": "j "})
    np.testing.assert_allclose(ps.Run("other")[-1][0], model.encode("j a"), atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "task"),
    [
        (transformers.BertModel, "FEATURE_EXTRACTION"),
        (transformers.BertForSequenceClassification, "SEQ_CLS"),
        (transformers.BertForMaskedLM, None),
    ],
)
def test_peft_adapters(kind, task):
    saved(bert(0), "base")
    labels = {"num_labels": 5} if task == "SEQ_CLS" else {}
    for step in (1, 2):
        config = peft.LoraConfig(task_type=task, r=2, lora_alpha=200, init_lora_weights=False)
        model = peft.get_peft_model(kind.from_pretrained("base", **labels), config)
        model.save_pretrained(f"run/checkpoint-{step}")
    ps.scan("run", "texts.csv", out="out")
    np.testing.assert_allclose(ps.Run("out")[-1], mean_states(model), atol=1e-5)
    assert not np.allclose(ps.Run("out")[-1], mean_states(bert(0)), atol=1e-3)


def test_a_sentence_transformer_with_an_adapter():
    saved(bert(0), "base")
    for step in (1, 2):
        model = SentenceTransformer("base")
        model.add_adapter(peft.LoraConfig(r=2, lora_alpha=200, init_lora_weights=False))
        model.save(f"run/checkpoint-{step}", create_model_card=False)
    ps.scan("run", "texts.csv", out="out")
    np.testing.assert_allclose(ps.Run("out")[-1], model.encode(TEXTS), atol=1e-5)


def rename_tensors(folder):
    tensors = load_file(folder / "model.safetensors")
    renamed = {f"wrapper.{name}": value.clone() for name, value in tensors.items()}
    save_file(renamed, folder / "model.safetensors", {"format": "pt"})


def name_own_code(folder):
    (folder / "own.py").write_text("open('ran', 'w').close()")
    for name, change in {
        "modules.json": lambda modules: [{**modules[0], "type": "own.Module"}],
        "config.json": lambda config: {**config, "auto_map": {"AutoModel": "own.Model"}},
    }.items():
        if (file := folder / name).exists():
            file.write_text(json.dumps(change(json.loads(file.read_text()))))


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut off"), "header"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "tokenizer"),
        (lambda folder: (shutil.rmtree(folder), folder.mkdir()), "config.json"),
        (rename_tensors, "lacks 21 of the model's tensors"),
        (name_own_code, "code of its own"),
    ],
)
def test_a_damaged_checkpoint_is_never_filled_in(tmp_path, plain, damage, words):
    sentence_transformers()
    if plain:
        shutil.rmtree("run/checkpoint-1")
        saved(bert(1), "run/checkpoint-1")
        shutil.rmtree("run/checkpoint-2")
        saved(bert(2), "run/checkpoint-2")
    damage(tmp_path / "run/checkpoint-1")
    with pytest.raises(ps.InputError, match=f"checkpoint-1 cannot be loaded: .*{words}"):
        ps.scan("run", "texts.csv", out="out")
    assert ps.Run("out").steps == [2]
    assert not (tmp_path / "ran").exists()


def test_unrelated_models_of_different_widths_are_ranked(command):
    saved(bert(0, width=4), "poor")
    good = bert(0, width=16)
    good.embeddings.word_embeddings.weight.data[5:11, 0] = 5
    good.embeddings.word_embeddings.weight.data[11:, 1] = 5
    saved(good, "good")
    assert ps.scan(["poor", "good"], "texts.csv").tied == ["good"]
    status, out, err = command("scan", "poor", "good", "--probe", "texts.csv", "--json")
    assert (status, json.loads(out)["best"]) == (0, "good")
    assert "holds the embeddings of 2 already" in err
    status, out, _ = command("scan", "poor", "good", "--probe", "texts.csv", "--probe", "qd.csv")
    assert "On texts, good is better" in out
    assert "2. poor" in out


def test_image_models_and_probes_of_the_wrong_kind(home):
    processor = transformers.ViTImageProcessorPil(size={"height": 4, "width": 4})
    for step in (1, 2):
        config = transformers.ViTConfig(hidden_size=8, image_size=4, patch_size=2, **SIZES)
        transformers.ViTModel(config).save_pretrained(f"vit/checkpoint-{step}")
    processor.save_pretrained("vit")
    ps.scan("vit", "images", out="out")
    assert ps.Run("out")[-1].shape == (60, 8)
    with pytest.raises(ps.InputError, match=r"does not fit .* \(the model takes images\)"):
        ps.scan("vit", "texts.csv")
    sentence_transformers()
    with pytest.raises(ps.InputError, match=r"does not fit .* \(the model takes texts\)"):
        ps.scan("run", "images")


def without(file, words):
    tensors = {name: value.clone() for name, value in load_file(file).items() if words not in name}
    save_file(tensors, file, {"format": "pt"})


def test_a_decoder_that_is_the_whole_model_is_not_spared():
    sizes = {"hidden_size": 8, "word_embed_proj_dim": 8, "ffn_dim": 8, "vocab_size": 17}
    for step in (1, 2):
        config = transformers.OPTConfig(num_hidden_layers=1, num_attention_heads=1, **sizes)
        saved(transformers.OPTForCausalLM(config), f"run/checkpoint-{step}")
    without("run/checkpoint-2/model.safetensors", "fc1.bias")
    with pytest.raises(ps.InputError, match=r"lacks 1 of the model's tensors, such as .*fc1.bias"):
        ps.scan("run", "texts.csv")


@pytest.mark.parametrize("in_sentence_transformer", [False, True])
@pytest.mark.parametrize(
    ("file", "words"),
    [("run/checkpoint-2/adapter_model.safetensors", "lora_B"), ("base/model.safetensors", "key")],
)
def test_an_adapter_or_its_base_that_lacks_tensors(in_sentence_transformer, file, words):
    saved(bert(0), "base")
    for step in (1, 2):
        if in_sentence_transformer:
            model = SentenceTransformer("base")
            model.add_adapter(peft.LoraConfig(r=2))
            model.save(f"run/checkpoint-{step}", create_model_card=False)
        else:
            plain = transformers.AutoModel.from_pretrained("base")
            peft.get_peft_model(plain, peft.LoraConfig(r=2)).save_pretrained(
                f"run/checkpoint-{step}"
            )
    without(file, words)
    with pytest.raises(ps.InputError, match=f"lacks 2 of the model's tensors, such as .*{words}"):
        ps.scan("run", "texts.csv")


def test_a_model_of_the_users_own_class_does_not_lose_its_projection():
    class Projected(transformers.BertModel):
        def __init__(self, config):
            super().__init__(config)
            self.projection = torch.nn.Linear(8, 4)

    for step in (1, 2):
        model = saved(bert(step, Projected), f"run/checkpoint-{step}")
    with pytest.raises(ps.InputError, match=r"Projected, whose projection\.bias would be left out"):
        ps.scan("run", "texts.csv")
    ps.scan("run", "texts.csv", out="out", pooling="mean")
    np.testing.assert_allclose(ps.Run("out")[-1], mean_states(model), atol=1e-5)


def test_checkpoints_that_have_all_lost_their_modules(tmp_path):
    sentence_transformers()
    for file in tmp_path.glob("run/*/modules.json"):
        file.unlink()
    with pytest.raises(ps.InputError, match=r"lost its modules\.json"):
        ps.scan("run", "texts.csv")


def test_a_cross_encoder_is_refused():
    saved(bert(0, transformers.BertForSequenceClassification), "base")
    for step in (1, 2):
        CrossEncoder("base").save(f"run/checkpoint-{step}", create_model_card=False)
    with pytest.raises(ps.InputError, match="cross-encoder"):
        ps.scan("run", "qd.csv")


def test_two_runs_are_scanned_apart_and_compared():
    for run in "ab":
        sentence_transformers(run)
    compared = ps.scan(["a", "b"], "qd.csv")
    assert list(compared.runs) == ["a", "b"]
