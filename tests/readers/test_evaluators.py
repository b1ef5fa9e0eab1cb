"""An evaluator of sentence-transformers, given as a probe, scores as it does itself."""

import itertools

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer, util
from sentence_transformers.sentence_transformer import evaluation as st

import phasescope as ps
from phasescope.analysis.scoring import scorer_for
from phasescope.integrations import usual_embed
from phasescope.readers.probes import examples_to_embed
from phasescope.readers.probes.evaluators import criterion_of

WORDS = [f"w{number}" for number in range(40)]
RNG = np.random.default_rng(0)
A, B, C = ([" ".join(RNG.choice(WORDS, 4)) for _ in range(30)] for _ in range(3))
B = [f"{a} {b}" for a, b in zip(A, B, strict=True)]
SET = dict(enumerate(A)), dict(enumerate(B + C)), {n: {n, 30 + n // 2} for n in range(25)}
SAMPLES = [
    {"query": A[n], "positive": [B[n], C[n]], "negative": B[n + 1 : n + 2 + n % 7]}
    for n in range(20)
]

EVALUATORS = {
    "retrieval": lambda: st.InformationRetrievalEvaluator(*SET),
    "retrieval as told": lambda: st.InformationRetrievalEvaluator(
        *SET,
        ndcg_at_k=[3, 5],
        score_functions={"dot": util.dot_score},
        truncate_dim=8,
        query_prompt="w7 w8 ",
        corpus_prompt_name="other",
    ),
    "similarity": lambda: st.EmbeddingSimilarityEvaluator(A + A, B + C, np.arange(60.0) % 7),
    "distance": lambda: st.EmbeddingSimilarityEvaluator(
        A, C, np.arange(30.0), main_similarity="euclidean"
    ),
    "triplet": lambda: st.TripletEvaluator(A + A, C + B, C[::-1] + B[::-1]),
    "reranking": lambda: st.RerankingEvaluator(SAMPLES, at_k=3),
    "translation": lambda: st.TranslationEvaluator(A, B),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, tokens = tmp_path_factory.mktemp("model"), ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS]
    transformers.BertTokenizer(vocab=dict(zip(tokens, itertools.count()))).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 8, "num_hidden_layers": 1}
    config = transformers.BertConfig(vocab_size=len(tokens) + 1, num_attention_heads=1, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    prompts = {"query": "w1 ", "document": "w2 w3 ", "other": "w4 w5 w6 "}
    return SentenceTransformer(str(folder), device="cpu", local_files_only=True, prompts=prompts)


@pytest.mark.parametrize("kind", EVALUATORS)
def test_the_score_is_the_evaluators_own(tmp_path, model, kind):
    evaluator = EVALUATORS[kind]()
    examples = ps.read_probe(evaluator)
    embed = usual_embed(None, examples.prompts_for(model))
    with ps.Recorder(tmp_path, probe=examples, model=model, embed=embed, watch=False) as recorder:
        recorder.record(0)
    run, own = ps.Run(tmp_path), evaluator(model)
    found = scorer_for(run.probe, run.at(0), examples.criterion).score(run.at(0)).value
    expected = own["src2trg_accuracy" if kind == "translation" else evaluator.primary_metric]
    assert abs(expected) < 1
    assert found == pytest.approx(expected, abs=1e-4)


def test_chance_counts_each_querys_own_candidates():
    examples = ps.read_probe(EVALUATORS["reranking"]())
    clouds = np.random.default_rng(0).normal(size=(300, len(examples.probe.ids), 8))
    scorer = scorer_for(examples.probe, clouds[0], examples.criterion)
    assert np.mean([scorer.score(z).value for z in clouds]) == pytest.approx(
        scorer.chance, abs=0.01
    )


def test_several_evaluators_are_several_probes_with_the_main_one_first():
    parts = [
        st.TripletEvaluator(A, B, C, name="nli"),
        st.LabelAccuracyEvaluator(None),
        st.InformationRetrievalEvaluator(*SET, name="search"),
    ]
    probes = examples_to_embed(st.SequentialEvaluator(parts), {})
    assert [(name, one.criterion.metric) for name, one in probes.items()] == [
        ("search", "ndcg@10"),
        ("nli", "accuracy@1"),
    ]
    assert "LabelAccuracyEvaluator is no probe" in probes["search"].note
    assert list(examples_to_embed({"mine": parts[0], "more": ps.Examples(A)}, {})) == [
        "mine",
        "more",
    ]


@pytest.mark.parametrize(
    ("evaluator", "words"),
    [
        (st.LabelAccuracyEvaluator(None), "cannot be a probe"),
        (st.TripletEvaluator(A, B, C, main_similarity_function="manhattan"), "'manhattan'"),
    ],
)
def test_what_a_probe_cannot_follow_is_refused(evaluator, words):
    with pytest.raises(ps.InputError, match=words):
        examples_to_embed(evaluator, {})
    assert criterion_of(evaluator).metric is None
