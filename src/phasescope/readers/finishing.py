"""What is done to every history, whichever reader it came from."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from phasescope.core.curve_names import is_rate, training_loss
from phasescope.core.history import Curve, History, rate_jumps
from phasescope.core.probe import Labels
from phasescope.readers.files import listing
from phasescope.readers.logs.curves import find_curve
from phasescope.readers.logs.epochs import EPOCH_OF_ROWS, epoch_ends
from phasescope.readers.probes.from_arrays import describe_probe
from phasescope.readers.probes.from_files import annotate


def with_facts(
    history: History, labels: Any = None, latents: Any = None, groups: Any = None
) -> History:
    """Give any history labels and latents, each as values, a file or None, and groups."""
    if labels is None and latents is None and groups is None:
        return history
    if not len(history.snapshots):
        unused = "There are no embeddings here, so the labels and latents are not used."
        return replace(history, notes=(*history.notes, unused))
    probe = history.probe
    if groups is not None:
        probe = replace(probe, groups=Labels.of(groups, "groups").codes)
    probe, notes = annotate(probe, len(history.snapshots[0]), labels, latents)
    return replace(history, probe=probe, notes=(*history.notes, *notes))


def with_column(history: History, column: str | None) -> History:
    """Keep only this curve of a history that has no snapshots."""
    if column is None:
        return history
    if len(history.snapshots):
        unused = f"Transitions are sought in the embeddings, not in the column {column!r}."
        return replace(history, notes=(*history.notes, unused))
    name = find_curve(list(history.scalars), column, history.name)
    return replace(history, scalars={name: history.scalars[name]})


def with_schedule(history: History) -> History:
    """Find the training loss among the curves, the jumps of the rate, and the ends of epochs."""
    scalars = {name: curve for name, curve in history.scalars.items() if name != EPOCH_OF_ROWS}
    loss = history.loss_name if history.loss_name in scalars else training_loss(scalars)
    return replace(
        history,
        scalars=scalars,
        loss_name=loss or history.loss_name,
        rate_changes=tuple(sorted({*history.rate_changes, *_rate_changes(history)})),
        epoch_ends=history.epoch_ends or epoch_ends(history),
    )


def described(history: History) -> History:
    """Put what the history holds before its notes, and what is known of its rows after them."""
    notes = []
    if count := len(history.snapshots):
        rows, width = history.snapshots[0].shape
        span = f"{history.unit}s {history.steps[0]:.12g} to {history.steps[-1]:.12g}"
        notes.append(f"{count:,} snapshots of {rows:,} rows × {width:,} coordinates, {span}.")
    if history.scalars:
        longest = max((curve.steps for curve in history.scalars.values()), key=len)
        span = f"{history.unit}s {longest[0]:.12g} to {longest[-1]:.12g}"
        notes.append(f"Curves {listing(history.scalars)}: up to {len(longest):,} readings, {span}.")
    notes += [*history.notes, *describe_probe(history.probe)]
    return replace(history, name=_as_text(history.name), notes=tuple(map(_as_text, notes)))


def _as_text(words: str) -> str:
    """Python escapes the bytes of a file's name that the locale lacks, which cannot be saved."""
    return words.encode(errors="surrogateescape").decode(errors="replace")


def _rate_changes(history: History) -> Iterator[float]:
    """Each group of parameters may have its own rate, and a jump in any of them counts."""
    for name, (steps, values) in history.scalars.items():
        if is_rate(name):
            finite = np.isfinite(values)
            yield from rate_jumps({name: Curve(steps[finite], values[finite])})
