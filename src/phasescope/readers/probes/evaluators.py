"""An evaluator of sentence-transformers as a probe: its examples, its metric and its prompts.

It is known by the names of its classes and read by its attributes, so the library is not imported.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from phasescope.core.criterion import Criterion
from phasescope.core.errors import InputError
from phasescope.readers.probes.corpora import examples_by_ids
from phasescope.recording.examples import DOCUMENTS, QUERIES, Examples

_RANK_METRIC = re.compile(r"(?:ndcg|mrr|map|recall|precision|accuracy)@\d+$")
_SIMILARITIES = {"cos": "cosine", "dot": "dot", "euclidean": "euclidean"}
_PRECISIONS = {"int8": "int8", "uint8": "int8", "binary": "binary", "ubinary": "binary"}


def is_evaluator(given: Any) -> bool:
    return bool(_kinds(given) & {"SentenceEvaluator", "BaseEvaluator"})


def evaluators_in(evaluator: Any) -> list[Any]:
    """Those that a SequentialEvaluator or NanoBEIR holds, with the one that it goes by first."""
    parts = list(getattr(evaluator, "evaluators", ()))
    with suppress(AttributeError, TypeError, IndexError):
        parts.insert(0, parts.pop(evaluator.main_score_function(range(len(parts)))))
    return [one for part in parts for one in evaluators_in(part)] or [evaluator]


def is_readable(evaluator: Any) -> bool:
    one_vector = not re.search("cross_encoder|multi_vector", type(evaluator).__module__)
    return one_vector and bool(_kinds(evaluator) & _READERS.keys())


def examples_of_evaluator(evaluator: Any) -> Examples:
    if not is_readable(evaluator):
        raise InputError(
            f"a {type(evaluator).__name__} cannot be a probe; give one of {', '.join(_READERS)}"
        )
    if (name := _similarity(evaluator)) not in (None, *_SIMILARITIES.values()):
        raise InputError(
            f"the evaluator compares by {name!r}; give one that uses cosine, dot or euclidean"
        )
    examples = _reader_of(evaluator)[0](evaluator)
    examples.criterion = criterion_of(evaluator)
    if getattr(evaluator, "max_active_dims", None):
        examples.noting(cautions=["The evaluator's max_active_dims is not applied to the probe."])
    return examples


def criterion_of(evaluator: Any) -> Criterion:
    """What any evaluator goes by, as far as a probe can follow it."""
    evaluator = evaluators_in(evaluator)[0]
    if not is_readable(evaluator) or _similarity(evaluator) not in (None, *_SIMILARITIES.values()):
        return Criterion()
    own = _RANK_METRIC.search(evaluator.primary_metric or "")  # It is None until the first call.
    is_translation = "TranslationEvaluator" in _kinds(evaluator)
    return Criterion.by(
        "trainer",
        metric=own[0] if own else _reader_of(evaluator)[1](evaluator),
        similarity="cosine" if is_translation else _similarity(evaluator),
        truncate_dim=getattr(evaluator, "truncate_dim", None),
        precision=_PRECISIONS.get(getattr(evaluator, "precision", None) or ""),
    )


def _reader_of(evaluator: Any) -> tuple[Callable[[Any], Examples], Callable[[Any], str]]:
    return next(_READERS[kind] for kind in _READERS if kind in _kinds(evaluator))


def _retrieval(evaluator: Any) -> Examples:
    queries = dict(zip(evaluator.queries_ids, evaluator.queries, strict=True))
    corpus = dict(zip(evaluator.corpus_ids, evaluator.corpus, strict=True))
    # The evaluator takes every listed document as equally relevant, whatever its grade.
    relevant = {query: list(evaluator.relevant_docs[query]) for query in queries}
    examples = examples_by_ids(queries, corpus, relevant, "the evaluator")
    for role, prefix in (QUERIES, "query"), (DOCUMENTS, "corpus"):
        if (prompt := getattr(evaluator, f"{prefix}_prompt", None)) is not None:
            examples.prompts[role] = prompt
        elif name := getattr(evaluator, f"{prefix}_prompt_name", None):
            examples.prompt_names[role] = name
    return examples


def _scored(firsts: Any, seconds: Any, scores: Any) -> Examples:
    rows = {text: row for row, text in enumerate(dict.fromkeys([*firsts, *seconds]))}
    pairs = [(rows[a], rows[b], score) for a, b, score in zip(firsts, seconds, scores, strict=True)]
    return Examples(list(rows), pairs=pairs).noting(f"{len(pairs):,} scored pairs.")


def _shortlisted(samples: Iterable[tuple[str, Sequence[str], Sequence[str]]]) -> Examples:
    """From each query with its relevant documents and its wrong ones. It ranks those alone."""
    queries, rights, wrongs = zip(*samples, strict=True)
    rows = {text: row for row, text in enumerate(dict.fromkeys(chain(*rights, *wrongs)))}
    relevant, shortlist = (
        np.array([(query, rows[text]) for query, texts in enumerate(side) for text in texts])
        for side in (rights, wrongs)
    )
    examples = Examples(queries=queries, documents=list(rows), relevant=relevant)
    if (task := examples.probe.retrieval) is None:
        raise InputError("the evaluator holds other things than texts; give them as Examples")
    examples.probe = replace(examples.probe, retrieval=replace(task, shortlist=shortlist))
    return examples.noting(f"{len(queries):,} queries, each ranked against its own candidates.")


def _triplets(evaluator: Any) -> Examples:
    triplets = zip(evaluator.anchors, evaluator.positives, evaluator.negatives, strict=True)
    examples = _shortlisted((anchor, [right], [wrong]) for anchor, right, wrong in triplets)
    has_margin = any(getattr(evaluator, "margin", {}).values())
    return examples.noting(cautions=["The evaluator's margin is not applied."] * has_margin)


def _reranking(evaluator: Any) -> Examples:
    return _shortlisted((s["query"], s["positive"], s["negative"]) for s in evaluator.samples)


def _translation(evaluator: Any) -> Examples:
    examples = Examples(queries=evaluator.source_sentences, documents=evaluator.target_sentences)
    examples.prompt_names = {QUERIES: None, DOCUMENTS: None}  # Both sides are embedded alike.
    return examples.noting(f"{len(evaluator.source_sentences):,} sentences with translations.")


def _similarity(evaluator: Any) -> str | None:
    """The one that the evaluator was told to go by. None leaves the model's own."""
    mains = ("main_score_function", "main_similarity", "main_similarity_function", "similarity_fct")
    stated = [one for name in mains if (one := getattr(evaluator, name, None))]
    if not getattr(evaluator, "_score_functions_from_model", False):
        stated += (getattr(evaluator, "score_functions", None) or {}).values()
    if not (stated := stated or getattr(evaluator, "similarity_fn_names", None) or []):
        return None
    # Of several it reports the best. The first stands for them.
    name = str(getattr(stated[0], "__name__", None) or getattr(stated[0], "value", stated[0]))
    if name == "similarity":  # A model's own method.
        return None
    return next((ours for word, ours in _SIMILARITIES.items() if word in name), name)


def _kinds(given: Any) -> set[str]:
    return {kind.__name__ for kind in type(given).__mro__}


# How each kind is read, and the metric of ours that is its primary one or comes nearest to it.
_READERS: dict[str, tuple[Callable[[Any], Examples], Callable[[Any], str]]] = {
    "InformationRetrievalEvaluator": (_retrieval, lambda one: f"ndcg@{max(one.ndcg_at_k)}"),
    "EmbeddingSimilarityEvaluator": (
        lambda one: _scored(one.sentences1, one.sentences2, one.scores),
        lambda _: "spearman",
    ),
    "TripletEvaluator": (_triplets, lambda _: "accuracy@1"),
    "RerankingEvaluator": (_reranking, lambda one: f"ndcg@{one.at_k}"),
    "TranslationEvaluator": (_translation, lambda _: "accuracy@1"),
}
