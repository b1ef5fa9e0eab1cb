"""`open_source`: the one way from anything that holds a training run to its histories."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from phasescope.core.curve_names import is_rate, training_loss
from phasescope.core.errors import InputError
from phasescope.core.history import Curve, History
from phasescope.core.probe import Labels
from phasescope.core.schedule import rate_jumps
from phasescope.readers.files import itemize
from phasescope.readers.logs.readings import EPOCH_OF_ROWS, epoch_ends, find_curve
from phasescope.readers.probes.from_arrays import describe_probe
from phasescope.readers.probes.from_files import annotate
from phasescope.readers.request import LAYER_OPTION, RUN_OPTION, Request, check_no_run
from phasescope.readers.snapshots.stacks import read_in_memory
from phasescope.readers.sources import read_path
from phasescope.recording import Run


def open_source(
    source: Any,
    labels: Any = None,
    latents: Any = None,
    *,
    steps: Any = None,
    groups: Any = None,
    column: str | None = None,
    run: str | Sequence[str] | None = None,
    layer: str | None = None,
) -> dict[str, History]:
    """Open snapshots or logged curves, in any of the forms in docs/reference/inputs.md.

    Args:
        source: A file, a folder, a `Run`, a `History`, T×N×d embeddings in memory, or a mapping
            from the names of layers to such embeddings.
        labels: The class of each row, as values or a file. They replace the source's own.
        latents: True quantities for each row, as values or a file.
        steps: The time of each snapshot, for embeddings in memory.
        groups: For each row, the thing that it is a view of.
        column: The one curve to keep from a log.
        run: Which one or ones to read, where the source holds several runs, tags or series.
        layer: The one layer to read, where a run has several.

    Returns:
        The histories in order, each under its name, or "name/layer" if its layer has a name.
        The layers of one run share their `name`, and different runs never do.
    """
    if isinstance(source, str | os.PathLike):
        source = Path(source).expanduser()
    if steps is not None and isinstance(source, Path | Run | History):
        raise InputError("steps go only with embeddings in memory; this source has its own")
    histories = {}
    runs = [str(run)] if isinstance(run, str | int) else map(str, run or ())
    for name in dict.fromkeys(runs) or (None,):
        if isinstance(source, Path):
            found = read_path(Request(source, column, name, layer))
        else:
            check_no_run(name, "a source in memory")
            found = _in_memory(source, steps)
        found = [
            _with_column(_with_schedule(one), column) for one in _of_layer(found, layer, source)
        ]
        for history in _with_facts_where_they_fit(found, labels, latents, groups):
            if name is not None:
                history = replace(history, name=f"{history.name} {name}")
            if not isinstance(source, History):
                history = _described(history)
            histories["/".join(filter(None, [history.name, history.layer]))] = history
    return histories


def read_history(
    path: str | Path,
    labels: Any = None,
    latents: Any = None,
    column: str | None = None,
    run: str | None = None,
) -> History:
    """Open a source that holds one layer of one run."""
    first, *others = open_source(path, labels, latents, column=column, run=run).values()
    if others:
        by_layer = others[0].name == first.name
        held = itemize(one.layer if by_layer else one.name for one in (first, *others))
        option = LAYER_OPTION if by_layer else RUN_OPTION
        raise InputError(f"{path} holds {held}; choose one with {option}")
    return first


def _in_memory(source: Any, steps: Any) -> list[History]:
    if isinstance(source, Run):
        return list(source.histories().values())
    return [source] if isinstance(source, History) else read_in_memory(source, steps)


def _of_layer(histories: list[History], layer: str | None, source: Any) -> list[History]:
    if layer is None:
        return histories
    if chosen := [history for history in histories if history.layer == layer]:
        return chosen
    what = source if isinstance(source, Path) else repr(histories[0].name)
    if layers := [history.layer for history in histories if history.layer]:
        raise InputError(
            f"{what} has no layer {layer!r}; choose among {itemize(layers, 12)} with {LAYER_OPTION}"
        )
    raise InputError(f"{what} has no named layers; leave out {LAYER_OPTION}")


def _with_facts_where_they_fit(layers: list[History], *facts: Any) -> list[History]:
    """A run may have probes of different rows, and a file of labels is for one of them."""
    annotated, errors = [], []
    for history in layers:
        try:
            annotated.append(_with_facts(history, *facts))
        except InputError as error:
            errors.append(error)
            annotated.append(replace(history, notes=(*history.notes, f"Not used here: {error}.")))
    if len(errors) == len(layers):
        raise errors[0]
    return annotated


def _with_facts(history: History, labels: Any, latents: Any, groups: Any) -> History:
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


def _with_column(history: History, column: str | None) -> History:
    """Keep only this curve of a history that has no snapshots."""
    if column is None:
        return history
    if len(history.snapshots):
        unused = f"Transitions are sought in the embeddings, not in the column {column!r}."
        return replace(history, notes=(*history.notes, unused))
    name = find_curve(list(history.scalars), column, history.name)
    return replace(history, scalars={name: history.scalars[name]})


def _with_schedule(history: History) -> History:
    """Find the training loss among the curves, the jumps of the rate, and the ends of epochs."""
    scalars = {name: curve for name, curve in history.scalars.items() if name != EPOCH_OF_ROWS}
    loss = history.loss_name if history.loss_name in scalars else training_loss(scalars)
    jumps = {*history.rate_changes}
    for name in filter(is_rate, scalars):  # Each group of parameters may have its own rate.
        steps, values = scalars[name]
        jumps |= {
            *rate_jumps({name: Curve(steps[np.isfinite(values)], values[np.isfinite(values)])})
        }
    return replace(
        history,
        scalars=scalars,
        loss_name=loss or history.loss_name,
        rate_changes=tuple(sorted(jumps)),
        epoch_ends=history.epoch_ends or epoch_ends(history),
    )


def _described(history: History) -> History:
    """Put what the history holds before its notes, and what is known of its rows after them."""
    notes = []
    if count := len(history.snapshots):
        rows, width = history.snapshots[0].shape
        span = f"{history.unit}s {history.steps[0]:.12g} to {history.steps[-1]:.12g}"
        whose = f"{history.layer}: " if history.layer else ""
        notes.append(
            f"{whose}{count:,} snapshots of {rows:,} rows × {width:,} coordinates, {span}."
        )
    if history.scalars:
        longest = max((curve.steps for curve in history.scalars.values()), key=len)
        span = f"{history.unit}s {longest[0]:.12g} to {longest[-1]:.12g}"
        notes.append(f"Curves {itemize(history.scalars)}: up to {len(longest):,} readings, {span}.")
    notes += [*history.notes, *describe_probe(history.probe)]
    return replace(history, name=_as_text(history.name), notes=tuple(map(_as_text, notes)))


def _as_text(words: str) -> str:
    """Python escapes the bytes of a file's name that the locale lacks, which cannot be saved."""
    return words.encode(errors="surrogateescape").decode(errors="replace")
