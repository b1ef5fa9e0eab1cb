"""Which rows of two sources are the same examples, and which of them are independent."""

from dataclasses import replace

import numpy as np

from phasescope.core.errors import InputError
from phasescope.core.probe import Labels, Probe
from phasescope.evaluation.rows import Rows
from phasescope.readers.probes.matching import check_distinct, check_in_row_order, positions_of


def in_order_of(first: Rows, other: Rows) -> Rows:
    """The other rows, matched to the first's: by id if both have ids."""
    if len(first.values) != len(other.values):
        raise InputError(
            f"{first.name} has {len(first.values)} rows and {other.name} has {len(other.values)}; "
            "both must embed the same examples"
        )
    if not (first.same_at_every_step and other.same_at_every_step):
        raise InputError(f"the rows of {other.name} are other examples at each step; fix the probe")
    ids, own = first.probe.ids, other.probe.ids
    if ids == own:
        return other
    if ids is None or own is None:
        check_in_row_order(ids or own or (), (first if ids else other).name)
        return other
    check_distinct(ids, first.name)
    return other.take(positions_of(ids, own, other.name), "Its rows are matched by id.")


def with_documents(queries: Rows, documents: Rows) -> Rows:
    """Queries, each with the document that has its id or else its row."""
    ids, named = documents.probe.ids, None
    if ids and set(queries.probe.ids or ids).isdisjoint(ids):  # They name documents, not pairs.
        named, documents = Labels.of(ids).codes, replace(documents, probe=Probe())
    documents = in_order_of(queries, documents)
    repeated = named is not None and named.max() + 1 < len(named)
    return replace(
        queries,
        documents=documents.values,
        document_ids=named if repeated else None,
        notes=(*queries.notes, f"Its documents are {documents.name}.", *documents.notes),
    )


def independent(sources: list[Rows]) -> list[Rows]:
    """Of sources with matched rows, one row of each group or id, since those are not i.i.d."""
    count = len(sources[0].values)
    rows = np.arange(count)
    for source in sources:
        rows = rows[np.sort(np.unique(source.probe.owners(count)[rows], return_index=True)[1])]
    if len(rows) == count:
        return sources
    note = f"Rows of one group or id are dependent, so the first of each is used: {len(rows):,}."
    return [source.take(rows, note) for source in sources]
