"""What the analysis left out or cut down to size, in sentences for the user."""

import numpy as np

from phasescope.analysis.measurements import Measurements
from phasescope.analysis.metrics import LEADING
from phasescope.analysis.sample import Need
from phasescope.analysis.words import scorer_notes
from phasescope.core.wording import listing, plural, step


def skipped(seen: Measurements) -> dict[str, str]:
    """The metrics that were left out, each with the reason."""
    empty = dict.fromkeys(seen.empty, "it has no finite value")
    if seen.shapes is None:
        return {"Metrics of embeddings": "the source holds only curves", **empty}
    reasons = dict(seen.sample.skipped)
    if not seen.history.paired:  # The probe was set aside, whatever it held.
        for need in (Need.LABELS, Need.GROUPS, Need.LATENTS):
            reasons[need.value] = reasons[Need.PAIRED]
    return reasons | empty


def notes(seen: Measurements) -> list[str]:
    """How the source was understood, and on how much of it each metric was measured."""
    found = [*seen.history.notes, *_not_finite(seen)]
    if seen.shapes is not None:
        found += [*_limits_of_size(seen), *_grids(seen)]
    return found + (scorer_notes(seen.scorer) if seen.scorer else [])


def _not_finite(seen: Measurements) -> list[str]:
    units, found = plural(seen.history.unit), []
    if seen.broken_steps:
        steps = listing([step(one) for one in seen.broken_steps])
        found.append(
            f"Snapshots that hold NaN or infinite values are left out, at {units} {steps}."
        )
    scalars = seen.history.scalars
    if gaps := [name for name in scalars if not np.isfinite(scalars[name].values).all()]:
        found.append(f"Readings that are not finite are left out of {listing(gaps)}.")
    return found


def _limits_of_size(seen: Measurements) -> list[str]:
    sample, found = seen.sample, []
    if len(sample.rows) < sample.examples:
        rows = f"{len(sample.rows):,} of the {sample.examples:,} rows"
        found.append(f"Metrics use the same {rows} throughout.")
    if sample.shape[1] > sample.components:
        found.append(
            f"R², LiDAR and the linear probe use the {sample.components} leading components."
        )
    if sample.shape[1] > LEADING and seen.history.paired:
        found.append("CKA comes from sketches, so 1 − CKA is right to about a tenth of its value.")
    return found


def _grids(seen: Measurements) -> list[str]:
    table, count = seen, len(seen.history.steps)
    names = [
        next(iter(curves))
        for metric in seen.metrics
        if (curves := metric.curves(seen.sample)) and len(seen.grid(metric)) < count
    ]
    names += [seen.scorer.name] if seen.scorer and len(seen.scores) < count else []
    titles = dict.fromkeys(
        table.quantities[name].family or table.quantities[name].title
        for name in names
        if name in table.quantities
    )
    if not titles:
        return []
    return [
        f"Costly metrics are measured at some of the {count:,} snapshots only: "
        f"{listing([title.lower() for title in titles], 8)}."
    ]
