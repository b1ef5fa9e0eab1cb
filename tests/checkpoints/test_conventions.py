"""For each kind of model, a scan's embeddings are those of the library's own call."""

import json
from pathlib import Path

import numpy as np
import peft
import pytest
import sentence_transformers as st
import tokenizers
import torch
import transformers
from numpy.testing import assert_allclose
from PIL import Image
from sentence_transformers.sentence_transformer import modules
from sentence_transformers.sentence_transformer.evaluation import InformationRetrievalEvaluator

import phasescope as ps
from phasescope.checkpoints.embedder import Embedder
from phasescope.checkpoints.series import Checkpoint
from tests.checkpoints.tiny import (
    DOCUMENTS,
    QUERIES,
    SIZES,
    TEXTS,
    WORDS,
    bert,
    saved,
    tokenizer,
    write_probes,
)

TEXT = {"vocab_size": len(WORDS), "hidden_size": 8, **SIZES}
VISION = {"hidden_size": 8, "image_size": 4, "patch_size": 2, **SIZES}
NO_TYPES = {"model_input_names": ["input_ids", "attention_mask"]}


@pytest.fixture(autouse=True)
def probes(home):
    write_probes()
    with torch.no_grad():
        yield


def scanned(probe, **options):
    ps.scan("run", probe, out="out", overwrite=True, **options)
    return ps.Run("out")


def declared(run):
    criterion = run.history().criterion
    return {name: (getattr(criterion, name), who) for name, who in criterion.chosen_by.items()}


def saved_twice(make, **settings):
    return [saved(make(), f"run/checkpoint-{step}", **settings) for step in (1, 2)][-1]


def one_by_one(call, texts=TEXTS, **options):
    """Each text alone, so that there is no padding to get wrong."""
    encoded = (tokenizer(**NO_TYPES)(text, return_tensors="pt", **options) for text in texts)
    return torch.cat([call(**inputs) for inputs in encoded])


def pixels_of(names, folder="images"):
    processor = transformers.ViTImageProcessorPil(size={"height": 4, "width": 4})
    pictures = [Image.open(f"{folder}/{name}") for name in names]
    return processor(pictures, return_tensors="pt")["pixel_values"]


def save_processor():
    transformers.ViTImageProcessorPil(size={"height": 4, "width": 4}).save_pretrained("run")


def sentence_transformer(folder, *more, seed=0, pooling="cls", length=64, **settings):
    saved(bert(seed), "body")
    parts = [modules.Transformer("body", max_seq_length=length), modules.Pooling(8, pooling), *more]
    model = st.SentenceTransformer(modules=parts, device="cpu", **settings)
    model.save(folder, create_model_card=False)
    return model


def as_retrieval(model):
    rows = [model.encode_query(QUERIES), model.encode_document(DOCUMENTS)]
    return np.concatenate([z.to_dense() if torch.is_tensor(z) else z for z in rows])


@pytest.mark.parametrize(("pooling", "place"), [("cls", 0), ("last", -1)])
def test_the_users_pooling(pooling, place):
    model = saved_twice(lambda: bert(0))
    run = scanned("texts.csv", pooling=pooling)
    assert_allclose(run[-1], one_by_one(lambda **x: model(**x)[0][:, place]), atol=1e-5)
    assert declared(run) == {"pooling": (pooling, "user")}
    sentence_transformer("base", pooling="max")
    assert_allclose(scanned("texts.csv", pooling=pooling, base="base")[0], run[-1], atol=1e-5)


def test_a_sentence_transformer_with_all_that_it_can_declare():
    settings = {"similarity_fn_name": "dot", "truncate_dim": 3, "prompts": {"query": "k "}}
    for step in (1, 2):
        model = sentence_transformer(f"run/checkpoint-{step}", modules.Dense(8, 5), **settings)
    run = scanned("qd.csv")
    assert_allclose(run[-1], as_retrieval(model), atol=1e-5)
    choices = {"similarity": "dot", "pooling": "cls", "truncate_dim": 3}
    assert declared(run) == {name: (value, "model") for name, value in choices.items()}
    with pytest.raises(ps.InputError, match=r"body cannot be loaded: it lacks weights .*Dense"):
        scanned("qd.csv", base="body")


def test_a_similarity_that_cannot_be_judged_needs_a_choice():
    for step in (1, 2):
        sentence_transformer(f"run/checkpoint-{step}", similarity_fn_name="manhattan")
    with pytest.raises(ps.InputError, match=r"manhattan.*--similarity"):
        scanned("qd.csv")
    assert declared(scanned("qd.csv", similarity="euclidean"))["similarity"][0] == "euclidean"


@pytest.mark.parametrize("declarer", ["base", "run", "run/checkpoint-1", "run/checkpoint-2"])
def test_equal_weights_give_equal_embeddings_whichever_model_declares_the_modules(declarer):
    settings = {"prompts": {"query": "k "}, "length": 4}
    model = sentence_transformer(declarer, modules.Normalize(), **settings)
    if declarer != "base":  # The base has other ideas, which must not count.
        sentence_transformer("base", pooling="mean", prompts={"query": "l "}, length=5)
    for folder in {"run/checkpoint-1", "run/checkpoint-2"} - {declarer}:
        bert(0).save_pretrained(folder)
    run = scanned("qd.csv", base="base")
    assert_allclose(list(run), [as_retrieval(model)] * 3, atol=1e-5)
    assert declared(run)["pooling"] == ("cls", "model")


def test_one_model_and_its_base_are_pooled_alike():
    sentence_transformer("base")
    ranking = ps.scan(["body"], "texts.csv", base="base").to_json()
    assert ranking["models"][0]["value"] == pytest.approx(ranking["models"][1]["value"])


def test_a_base_gets_the_checkpoints_limit_on_length():
    saved_twice(lambda: bert(0), model_max_length=4)
    saved(bert(0), "base", model_max_length=64)
    run = scanned("texts.csv", base="base")
    assert_allclose(run[0], run[-1], atol=1e-6)


def test_an_adapter_on_a_sentence_transformer_keeps_its_modules():
    dense = sentence_transformer("base", modules.Dense(8, 5))[2]
    for step in (1, 2):
        config = peft.LoraConfig(r=2, lora_alpha=200, init_lora_weights=False)
        model = peft.get_peft_model(transformers.AutoModel.from_pretrained("base"), config).eval()
        model.save_pretrained(f"run/checkpoint-{step}")
    own = one_by_one(lambda **x: dense.linear(model(**x)[0][:, 0]).tanh())
    run = scanned("texts.csv", base="base")
    assert_allclose(run[-1], own, atol=1e-5)
    assert_allclose(run[0], st.SentenceTransformer("base").encode(TEXTS), atol=1e-5)


def test_checkpoints_that_lack_the_projection_of_their_base():
    sentence_transformer("base", modules.Dense(8, 5))
    model = saved_twice(lambda: bert(0))
    with pytest.raises(ps.InputError, match=r"lacks weights .*Dense.*--pooling"):
        scanned("texts.csv", base="base")
    own = one_by_one(lambda **x: model(**x)[0][:, 0])
    assert_allclose(list(scanned("texts.csv", base="base", pooling="cls")), [own] * 3, atol=1e-5)


def test_the_newest_checkpoint_does_not_declare_a_pooling_that_it_has_lost(home):
    for step in (1, 2):
        sentence_transformer(f"run/checkpoint-{step}")
    (home / "run/checkpoint-2/1_Pooling/config.json").unlink()
    run = scanned("texts.csv")
    assert_allclose(run[0], run[-1], atol=1e-6)


@pytest.mark.parametrize(("pooling", "place"), [("cls", 0), ("last", -1)])
def test_tokens_that_were_padded_on_the_left(pooling, place):
    config = transformers.LlamaConfig(**TEXT)
    model = transformers.LlamaModel(config).eval()
    batch = tokenizer(padding_side="left", **NO_TYPES)(TEXTS, padding=True, return_tensors="pt")
    ours = ps.integrations.usual_embed(pooling=pooling)[""](model, batch)
    assert_allclose(ours, one_by_one(lambda **x: model(**x)[0][:, place]), atol=1e-5)


def test_a_trainers_processor_serves_texts_and_images(home):
    model, files = dual_encoder(transformers.CLIPModel).eval(), sorted(home.glob("images/red/*"))
    images = transformers.ViTImageProcessorPil(size={"height": 4, "width": 4})
    processor = transformers.VisionTextDualEncoderProcessor(images, tokenizer(**NO_TYPES))
    embed, pictures = ps.integrations.usual_embed(processor), list(map(Image.open, files))
    own = model(**processor(text=TEXTS, images=pictures, padding=True, return_tensors="pt"))
    for role, batch, theirs in [("queries", TEXTS, own[2]), ("documents", pictures, own[3])]:
        assert_allclose(torch.nn.functional.normalize(embed[role](model, batch)), theirs, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Setting `save_embedding_layers`", "ignore:Found unexpected")
@pytest.mark.parametrize("saves", [None, ["word_embeddings"]])
def test_an_adapter_with_added_tokens(saves):
    saved(bert(0), "base")
    for step in (1, 2):
        plain = transformers.AutoModel.from_pretrained("base")
        plain.resize_token_embeddings(len(WORDS) + 2, mean_resizing=False)
        plain.get_input_embeddings().weight.normal_()
        config = peft.LoraConfig(r=2, init_lora_weights=False, modules_to_save=saves)
        model = saved(peft.get_peft_model(plain, config), f"run/checkpoint-{step}")
    own = one_by_one(lambda **x: model(**x)[0].mean(dim=1))
    assert_allclose(scanned("texts.csv")[-1], own, atol=1e-5)


def test_a_sparse_encoder_and_the_language_model_that_it_began_as():
    for step, folder in enumerate(["base", "one", "two"]):
        saved(bert(step, transformers.BertForMaskedLM), folder)
    models = [st.SparseEncoder(folder, device="cpu") for folder in ("base", "one", "two")]
    for step in (1, 2):
        models[step].save(f"run/checkpoint-{step}", create_model_card=False)
    run = scanned("qd.csv", base="base")
    assert_allclose(list(run), list(map(as_retrieval, models)), atol=1e-5)
    assert declared(run)["similarity"] == ("dot", "model")
    saved(bert(0), "headless")
    with pytest.raises(ps.InputError, match=r"headless cannot be loaded: it lacks .* cls\."):
        scanned("qd.csv", base="headless")


def test_a_sentence_transformer_that_routes_queries_and_documents_apart():
    for step in (1, 2):
        towers = [list(sentence_transformer("tower", seed=seed)) for seed in (step, 9)]
        model = st.SentenceTransformer(modules=[modules.Router.for_query_document(*towers)])
        model.save(f"run/checkpoint-{step}", create_model_card=False)
    assert_allclose(scanned("qd.csv")[-1], as_retrieval(model), atol=1e-5)


def test_an_encoder_of_t5_and_the_whole_model_that_it_began_as():
    sizes = {"vocab_size": 17, "d_model": 8, "d_ff": 8, "d_kv": 4, "num_layers": 1, "num_heads": 1}
    saved(transformers.T5ForConditionalGeneration(transformers.T5Config(**sizes)), "base")
    model = saved_twice(lambda: transformers.T5EncoderModel.from_pretrained("base"))
    own = one_by_one(lambda **x: model(**x)[0].mean(dim=1))
    assert_allclose(list(scanned("texts.csv", base="base")), [own] * 3, atol=1e-5)


def test_roberta_on_texts_that_are_too_long():
    config = transformers.RobertaConfig(max_position_embeddings=6, pad_token_id=0, **TEXT)
    model = saved_twice(lambda: transformers.RobertaModel(config))
    own = one_by_one(lambda **x: model(**x)[0].mean(dim=1), truncation=True, max_length=5)
    assert_allclose(scanned("texts.csv")[-1], own, atol=1e-5)


def test_the_two_towers_of_dpr():
    kinds = {"question": transformers.DPRQuestionEncoder, "ctx": transformers.DPRContextEncoder}
    config = transformers.DPRConfig(projection_dim=5, **TEXT)
    for step in (1, 2):
        asks, answers = (saved(kinds[k](config), f"run/step_{step}/{k}_encoder") for k in kinds)
    run = scanned("qd.csv")
    queries = one_by_one(lambda **x: asks(**x).pooler_output, QUERIES)
    documents = one_by_one(lambda **x: answers(**x).pooler_output, DOCUMENTS)
    assert_allclose(run[-1], torch.cat([queries, documents]), atol=1e-5)
    assert declared(run) == {"similarity": ("dot", "model"), "pooling": ("cls", "model")}
    with pytest.raises(ps.InputError, match="does its own pooling"):
        scanned("qd.csv", pooling="mean")


def test_one_tower_of_dpr(caplog):
    model = saved_twice(lambda: transformers.DPRContextEncoder(transformers.DPRConfig(**TEXT)))
    own = one_by_one(lambda **x: model(**x).pooler_output, QUERIES + DOCUMENTS)
    assert_allclose(scanned("qd.csv")[-1], own, atol=1e-5)
    assert "question_encoder and ctx_encoder" in caplog.text


def dual_encoder(kind):
    text = {"max_position_embeddings": 12, "eos_token_id": 3, "bos_token_id": 2, "pad_token_id": 0}
    return kind(kind.config_class(text_config=TEXT | text, vision_config=VISION, projection_dim=8))


@pytest.mark.parametrize(
    ("kind", "padding"), [(transformers.CLIPModel, True), (transformers.SiglipModel, "max_length")]
)
def test_texts_and_images_are_as_near_as_the_model_itself_finds(home, kind, padding):
    model = saved_twice(lambda: dual_encoder(kind), **NO_TYPES)
    save_processor()
    files = sorted(home.glob("images/red/1*.png"))[:4]
    texts = tokenizer(**NO_TYPES, model_max_length=12)(TEXTS[:4], padding=padding)
    checkpoint = Checkpoint(home / "run/checkpoint-2")
    encoder = Embedder(device="cpu").serving([checkpoint.source]).load(checkpoint)
    ours = encoder.embed(ps.Examples(queries=TEXTS[:4], documents=files))
    processor = transformers.AutoImageProcessor.from_pretrained("run")
    images = processor([Image.open(file) for file in files], return_tensors="pt")
    own = model(**texts.convert_to_tensors("pt"), **images)
    for z, theirs in [(ours["queries"], own.text_embeds), (ours["documents"], own.image_embeds)]:
        assert_allclose(z / np.linalg.norm(z, axis=1, keepdims=True), theirs, atol=1e-5)


def test_one_tower_of_clip_keeps_its_projection_and_so_does_its_base():
    whole = saved(dual_encoder(transformers.CLIPModel), "base")
    tower = transformers.CLIPVisionModelWithProjection
    saved_twice(lambda: tower.from_pretrained("base", projection_dim=8))
    save_processor()
    run = scanned("images", base="base")
    own = whole.get_image_features(pixels_of(run.probe.ids)).pooler_output
    assert_allclose(list(run), [own] * 3, atol=1e-5)


@pytest.mark.parametrize("kind", [transformers.ViTModel, transformers.ViTMAEForPreTraining])
def test_a_vision_transformer_sees_every_patch_and_ends_with_its_norm(kind):
    def make():
        decoder = {f"decoder_{name}": size for name, size in (SIZES | {"hidden_size": 8}).items()}
        model = kind(kind.config_class(**VISION, **decoder))
        model.base_model.layernorm.weight.normal_()
        return model

    body = saved_twice(make).base_model
    save_processor()
    run = scanned("images")
    body.config.mask_ratio = 0.0
    assert_allclose(
        run[-1], body(pixels_of(run.probe.ids)).last_hidden_state.mean(dim=1), atol=1e-5
    )


def test_a_convolutional_network():
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[6], depths=[1])
    model = saved_twice(lambda: transformers.ResNetForImageClassification(config))
    save_processor()
    run = scanned("images")
    assert_allclose(
        run[-1], model.resnet(pixels_of(run.probe.ids)).pooler_output.flatten(1), atol=1e-5
    )


def test_a_loaded_checkpoint_embeds_with_the_weights_that_it_is_given(home):
    checkpoints = [Checkpoint(home / name) for name in ("one", "two")]
    for seed, checkpoint in enumerate(checkpoints):
        saved(bert(seed), checkpoint.source)
    embedder, probe = Embedder().serving([home / "two"]), ps.Examples(TEXTS)
    one, two = map(embedder.load, checkpoints)
    assert not np.allclose(one.embed(probe), two.embed(probe))
    one.model.load_state_dict(two.model.state_dict())
    assert_allclose(one.embed(probe), two.embed(probe))


def lengths_matter(folder, *, learnt, similarity="dot"):
    """Each query has a rival document. Only the dot product sees that those have become short."""
    words = [f"{kind}{number}" for kind in "qar" for number in range(40)]
    vocabulary = tokenizers.models.WordLevel({word: n for n, word in enumerate(words)}, "q0")
    queries, noise = np.eye(40), np.random.default_rng(0).normal(size=(40, 40))
    near, far = queries + 0.01 * noise, queries + 0.1 * noise
    weights = np.concatenate([queries, far, 0.2 * near] if learnt else [queries, near, 3 * far])
    table = modules.StaticEmbedding(tokenizers.Tokenizer(vocabulary), weights.astype(np.float32))
    model = st.SentenceTransformer(modules=[table], similarity_fn_name=similarity, device="cpu")
    model.save(folder, create_model_card=False)
    rows = "".join(f"q{n},a{n},r{n}\n" for n in range(40))
    Path("odd.csv").write_text(f"title,body,negative\n{rows}")


COLUMNS = {"query": "title", "document": "body"}


def test_a_run_is_judged_by_its_own_similarity_unless_the_user_says(command):
    for step in (1, 2):
        lengths_matter(f"run/checkpoint-{step}", learnt=step == 2)
    assert ps.scan("run", "odd.csv", out="out", columns=COLUMNS).keep.step == 2
    scan = "scan run --probe odd.csv --out out --json --columns query=title document=body"
    choices = "--similarity cosine --select ndcg@3 --truncate-dim 39 --precision int8"
    status, out, err = command(*scan.split(), *choices.split())
    assert (status, "the embeddings of 2 already" in err) == (0, True)
    found = json.loads(out)
    chosen = {"similarity": "cosine", "metric": "ndcg@3", "truncate_dim": 39, "precision": "int8"}
    assert (found["keep"]["step"], chosen.items() <= found["criterion"].items()) == (1, True)
    assert ps.analyze("out").keep.step == 1  # The folder keeps the choices of its latest scan.
    assert ps.analyze("out", similarity="dot", truncate_dim=40).keep.step == 2


def test_each_ranked_model_is_judged_by_its_own_similarity():
    for similarity in ("dot", "cosine"):
        lengths_matter(similarity, learnt=True, similarity=similarity)
    ranking = ps.scan(["cosine", "dot"], "odd.csv", columns=COLUMNS, select="recall@1").to_json()
    assert ranking["basis"] == "recall@1"
    assert [(one["name"], one["value"]) for one in ranking["models"]] == [("dot", 1), ("cosine", 0)]


@pytest.mark.parametrize(
    ("sources", "select", "words"),
    [
        ("run", "spearman", "which the probe does not have"),
        (["run/checkpoint-1", "b"], "loss", "is none"),
    ],
)
def test_a_metric_that_does_not_fit_is_refused_before_the_work(home, sources, select, words):
    saved_twice(lambda: bert(0))
    saved(bert(0), "b")
    with pytest.raises(ps.InputError, match=words):
        ps.scan(sources, "qd.csv", select=select, out="out")
    assert not (home / "out").exists()


def test_an_evaluator_as_the_probe_gives_its_own_score():
    for step in (1, 2):
        model = sentence_transformer(f"run/checkpoint-{step}", pooling="mean", seed=step)
    texts = dict(enumerate(dict.fromkeys(TEXTS)))
    queries = {f"q{n}": text + " a" for n, text in texts.items()}
    judge = InformationRetrievalEvaluator(
        queries, {f"d{n}": text for n, text in texts.items()}, {f"q{n}": {f"d{n}"} for n in texts},
        query_prompt="k l ", write_csv=False,
    )  # fmt: skip
    result = ps.scan("run", judge, out="out")
    theirs = judge(model)[judge.primary_metric]
    assert (result.keep.basis, 0.1 < theirs < 0.99) == ("ndcg@10", True)
    assert result.to_table()["ndcg@10"].dropna().iloc[-1] == pytest.approx(theirs, abs=1e-6)


def test_pairs_of_images_and_texts_from_a_table(home):
    model = saved_twice(lambda: dual_encoder(transformers.CLIPModel), **NO_TYPES)
    save_processor()
    rows = "".join(f"images/red/{n}.png,{text}\n" for n, text in enumerate(TEXTS[:6]))
    (home / "captions.csv").write_text(f"image,caption\n{rows}")
    texts = one_by_one(lambda **x: model.get_text_features(**x).pooler_output, TEXTS[:6])
    run = scanned("captions.csv")
    images = model.get_image_features(pixels_of(run.probe.ids[6:], ".")).pooler_output
    assert_allclose(run[-1], torch.cat([texts, images]), atol=1e-5)
