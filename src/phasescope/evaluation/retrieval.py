"""A retrieval probe as the query–document pairs whose risk can be measured."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from phasescope.analysis.scoring.retrieval import document_copies
from phasescope.core.arrays import Ints
from phasescope.core.probe import Probe, Retrieval
from phasescope.evaluation.rows import Rows


def as_pairs(rows: Rows, task: Retrieval) -> Rows:
    """Each judged query with its most relevant document. Other queries' are its negatives."""
    asking = task.relevant[:, 0]
    answers = document_copies(rows.probe, task, rows.values)[task.relevant[:, 1]]
    order = np.lexsort((-task.grades, asking))
    chosen = order[np.unique(asking[order], return_index=True)[1]]
    linked = _linked_queries(asking, answers, task)[asking[chosen]]
    notes = []
    if len(chosen) < len(asking):
        notes.append("The risk takes each query's most relevant document as its positive.")
    if np.bincount(linked).max() > len(linked) / 2 and len(chosen) < len(asking):
        linked = answers[chosen]
        notes.append("Its other relevant documents may be negatives, which overstates the risk.")
    if len(np.unique(answers[chosen])) < task.documents:
        notes.append("Only the positives of other queries are negatives in the risk.")
    queries, documents = task.split(rows.values)
    ids = rows.probe.ids and tuple(rows.probe.ids[query] for query in asking[chosen])
    return replace(
        rows,
        values=queries[asking[chosen]],
        probe=Probe(ids=ids, trained_on=rows.probe.trained_on),
        notes=(*rows.notes, *notes),
        documents=documents[task.relevant[chosen, 1]],
        document_ids=linked,
    )


def _linked_queries(asking: Ints, answers: Ints, task: Retrieval) -> Ints:
    """A number for each query, shared by those that a chain of relevant documents links."""
    nodes = task.queries + task.documents
    edges = coo_array((np.ones(len(asking)), (asking, task.queries + answers)), (nodes, nodes))
    return np.asarray(connected_components(edges, directed=False)[1][: task.queries])
