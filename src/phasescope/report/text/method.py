"""What the analysis left out or cut down to size, in sentences for the user."""

import numpy as np

from phasescope.analysis.curves import Origin
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.metrics import LEADING, TOPOLOGY
from phasescope.analysis.sample import Need
from phasescope.analysis.scoring import Scorer
from phasescope.core.wording import listing, plural, step


def skipped(measured: Measurements) -> dict[str, str]:
    """The metrics that were left out, each with the reason."""
    empty = dict.fromkeys(measured.empty, "it has no finite value")
    if measured.shapes is None:
        return {"Metrics of embeddings": "the source holds only curves", **empty}
    reasons = dict(measured.sample.skipped)
    if not measured.history.paired:  # The probe was set aside, whatever it held.
        for need in (Need.LABELS, Need.GROUPS, Need.LATENTS):
            reasons[need.value] = reasons[Need.PAIRED]
    if TOPOLOGY not in measured.metrics:
        reasons["Persistent homology"] = "it is slow, so it waits to be asked for (--topology)"
    return reasons | empty


def notes(measured: Measurements) -> list[str]:
    """How the source was understood, and on how much of it each metric was measured."""
    found = [*measured.history.notes, *_not_finite(measured)]
    if measured.shapes is not None:
        found += _limits_of_size(measured)
    return found + (_retrieval(measured.scorer) if measured.scorer else [])


def _not_finite(measured: Measurements) -> list[str]:
    units, found = plural(measured.history.unit), []
    if measured.broken_steps:
        steps = listing([step(one) for one in measured.broken_steps])
        found.append(
            f"Snapshots that hold NaN or infinite values are left out, at {units} {steps}."
        )
    scalars = measured.history.scalars
    if gaps := [name for name in scalars if not np.isfinite(scalars[name].values).all()]:
        found.append(f"Readings that are not finite are left out of {listing(gaps)}.")
    return found


def _limits_of_size(measured: Measurements) -> list[str]:
    sample, found = measured.sample, []
    if len(sample.rows) < sample.examples:
        rows = f"{len(sample.rows):,} of the {sample.examples:,} rows"
        found.append(f"Metrics use the same {rows} throughout.")
    if sample.shape[1] > sample.components:
        found.append(
            f"R², LiDAR and the linear probe use the {sample.components} leading components."
        )
    if sample.shape[1] > LEADING and measured.history.paired:
        found.append("CKA comes from sketches, so 1 − CKA is right to about a tenth of its value.")
    count, sparse = len(measured.history.steps), dict[str, None]()
    for name, what in measured.quantities.items():
        if what.origin == Origin.MEASURED and len(measured.curves[name].steps) < count:
            sparse[(what.family or what.title).lower()] = None
    if sparse:
        titles = listing([*sparse], 8)
        found.append(f"These have values at only some of the {count:,} snapshots: {titles}.")
    return found


def _retrieval(scorer: Scorer) -> list[str]:
    """Sentences on how a retrieval probe was understood."""
    if (task := scorer.probe.retrieval) is None:
        return []
    notes = {
        f"Identical documents count as one: the {task.documents:,} are {scorer.documents:,} "
        "distinct ones.": scorer.documents != task.documents,
        f"Only {scorer.examples:,} of the {task.queries:,} queries have a relevant document, and "
        "the others are left out.": scorer.examples + len(scorer.probe.left_out) != task.queries,
        f"Retrieval is scored on a fixed sample of {scorer.queries:,} queries.": (
            scorer.queries != scorer.examples
        ),
    }
    return [note for note, applies in notes.items() if applies]
