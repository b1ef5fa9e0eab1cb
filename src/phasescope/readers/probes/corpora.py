"""Evaluation sets in three parts that ids join: queries, a corpus, and judgements (qrels)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from phasescope.core.errors import InputError
from phasescope.readers import names
from phasescope.readers.files import itemize
from phasescope.readers.probes.columns import Columns, items_of, with_header
from phasescope.readers.tables.table import Table
from phasescope.recording.examples import Examples, judgements_of, text_of

# What each part is called: a file, a folder, a key of a JSON document or a split of a dataset.
PARTS = {
    "qrels": ("qrels", "qrel", "relevant_docs", "judgements", "judgments"),
    "queries": ("queries", "query", "questions", "topics"),
    "corpus": ("corpus", "documents", "docs", "collection", "passages"),
}
_QUERY_ID = ("query_id", "qid", "question_id", "topic_id")
_DOCUMENT_ID = ("corpus_id", "doc_id", "document_id", "passage_id", "chunk_id", "pid", "docno")
_ANSWER_IDS = (
    *(f"{kind}_{what}" for kind in ("relevant", "gold", "expected", "positive")
      for what in ("ids", "doc_ids", "docs", "chunk_ids", "id", "doc_id")),
    "relevant", "doc_ids", *_DOCUMENT_ID,
)  # fmt: skip


def examples_by_ids(
    queries: Mapping[Any, Any], corpus: Mapping[Any, Any], qrels: Mapping[Any, Any], what: object
) -> Examples:
    """The judged queries against the whole corpus. Real sets judge a few things that they lack."""
    queries, corpus = ({str(key): part[key] for key in part} for part in (queries, corpus))
    if odd := [key for part in (queries, corpus) for key in part if text_of(part[key]) is None]:
        raise InputError(f"{what} has no text under the id {odd[0]!r}; give one for each id")
    judged = [(str(q), str(d), grade) for q, d, grade in judgements_of(qrels) if grade > 0]
    relevant: dict[str, dict[str, float]] = {}
    for query, document, grade in judged:
        if query in queries and document in corpus:
            relevant.setdefault(query, {})[document] = grade
    asked = [document for query, document, _ in judged if query in queries]
    lost = [document for document in asked if document not in corpus]
    if not relevant or 2 * len(lost) > len(asked):
        raise InputError(
            f"the judgements of {what} do not fit it: they name the queries "
            f"{itemize([one[0] for one in judged], 3)} and the documents "
            f"{itemize([one[1] for one in judged], 3)}, but its ids are {itemize(queries, 3)} and "
            f"{itemize(corpus, 3)}; give the judgements that belong to this corpus"
        )
    left_out = {
        "Queries with no relevant document": len(queries) - len(relevant),
        "Judgements of queries that are not there": len(judged) - len(asked),
        "Judgements of documents that are not in the corpus": len(lost),
    }
    kept = {query: queries[query] for query in queries if query in relevant}
    pairs = sum(map(len, relevant.values()))
    examples = Examples(queries=kept, documents=corpus, relevant=relevant)
    examples.records[:, 0] = np.flatnonzero([q in kept for q in queries])[examples.records[:, 1]]
    return examples.noting(
        f"{len(kept):,} queries, {len(corpus):,} documents and {pairs:,} relevant pairs.",
        cautions=[f"{kind} are left out: {count:,}." for kind, count in left_out.items() if count],
    )


def examples_of_parts(
    queries: Columns, corpus: Columns, qrels: Table | None, what: object
) -> Examples:
    """Without `qrels`, a column of the queries lists the ids of each one's documents."""
    asked = _texts_by_id(queries, "query", _QUERY_ID, numbered=qrels is None)
    documents = _texts_by_id(corpus, "document", _DOCUMENT_ID)
    judged, unused = _judgements(qrels) if qrels else (_listed_answers(queries, list(asked)), [])
    examples = examples_by_ids(asked, documents, judged, what)
    return examples.noting(cautions=[*queries.unused(), *corpus.unused(), *unused])


def _texts_by_id(
    columns: Columns, role: str, own_ids: tuple[str, ...], *, numbered: bool = False
) -> dict[str, str]:
    """A document's title goes before its text, as in BEIR and MTEB."""
    table, usual = columns.table, role not in columns.named
    key = columns.find("id", *own_ids)
    text = (usual and columns.find("text", "contents", "body")) or columns.find(role)
    if not table.has_header and len(table.columns) == 2:
        key, text = table.columns
    if text is None or (key is None and not numbered):
        raise InputError(
            f"{table.path} has the columns {itemize(table.columns, 12)}, where an id and a text "
            f"are expected; say which is which with --columns id=NAME {role}=NAME"
        )
    title = columns.find("title", "title") if role == "document" else None
    columns.use(key, text, title)
    keys = table.texts(key) if key else map(str, range(len(table)))
    parts = zip(*map(table.written, filter(None, [title, text])), strict=True)
    texts: dict[str, str] = {}
    for row, (name, cells) in enumerate(zip(keys, parts, strict=True)):
        whole = " ".join(filter(None, cells)).strip()
        if texts.setdefault(name, whole) != whole:
            raise InputError(f"{table.place(row, key)} gives the id {name!r} a second text")
    return texts


def _judgements(table: Table) -> tuple[dict[str, dict[str, float]], list[str]]:
    """BEIR's three columns, or TREC's four, of which the second says nothing."""
    if len(table.columns) == 1:  # Among words, the table's reader takes no space for a separator.
        fields = table.frame.iloc[:, 0].str.split(expand=True)
        table = replace(table, frame=fields.rename(columns=lambda at: f"column {at + 1}"))
    columns = Columns(with_header(table, _QUERY_ID), {})
    table = columns.table
    query, document = table.find(*_QUERY_ID, "query"), table.find(*_DOCUMENT_ID, "doc", "document")
    grade = columns.find("grade", "rel")
    if not table.has_header and len(table.columns) in (2, 3, 4):
        columns.use(*table.columns)
        query, *rest = table.columns
        document, grade = [*rest[-2:], None][:2]
    if query is None or document is None:
        raise InputError(
            f"{table.path} has the columns {itemize(table.columns, 12)}; judgements need "
            "`query-id`, `corpus-id` and optionally `score`"
        )
    columns.use(query, document, grade)
    grades = table.numbers([grade])[:, 0] if grade else np.ones(len(table))
    judged: dict[str, dict[str, float]] = {}
    for asker, cell, value in zip(table.texts(query), table.texts(document), grades, strict=True):
        judged.setdefault(asker, {}).update(dict.fromkeys(_ids(cell), float(value)))
    return judged, columns.unused()


def _listed_answers(queries: Columns, keys: list[str]) -> dict[str, list[str]]:
    table = queries.table
    column = queries.find("relevant", *_ANSWER_IDS)
    if column is None or len(keys) < len(table):
        raise InputError(
            f"there are no qrels beside {table.path}; add them, or give each query one row and "
            "name the column that lists its documents' ids with --columns relevant=NAME"
        )
    queries.use(column)
    return {key: _ids(cell or "") for key, cell in zip(keys, table.written(column), strict=True)}


def _ids(cell: str) -> list[str]:
    items = items_of(cell)
    return [names.clean(str(item)) for item in ([cell] if items is None else items) if item != ""]
