"""`open_source`: the one way from anything that holds a training run to its histories."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.readers import sources
from phasescope.readers.files import listing
from phasescope.readers.finishing import described, with_column, with_facts, with_schedule
from phasescope.readers.request import LAYER_OPTION, RUN_OPTION, Request
from phasescope.readers.weights.checkpoints import with_checkpoints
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
    for name in _runs_asked_for(run):
        request = Request(source, steps, column, name, layer)
        found = _of_layer(sources.read(request), request)
        if request.is_file:
            found = [with_checkpoints(history, request.path) for history in found]
        found = [with_column(with_schedule(history), column) for history in found]
        for history in _with_facts_where_they_fit(found, labels, latents, groups):
            if name is not None:
                history = replace(history, name=f"{history.name} {name}")
            if not isinstance(source, History):
                history = described(history)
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
        held = listing(one.layer if by_layer else one.name for one in (first, *others))
        option = LAYER_OPTION if by_layer else RUN_OPTION
        raise InputError(f"{path} holds {held}; choose one with {option}")
    return first


def history_of_array(
    array: Any, steps: Any = None, labels: Any = None, latents: Any = None, name: str = "embeddings"
) -> History:
    """Wrap a T×N×d array or tensor, or a list of N×d ones, without copying it."""
    (history,) = open_source(array, labels, latents, steps=steps).values()
    return replace(history, name=name)


def _runs_asked_for(run: str | Sequence[str] | None) -> Sequence[str | None]:
    if run is None:
        return [None]
    if isinstance(run, str | int):
        return [str(run)]
    return list(dict.fromkeys(map(str, run))) or [None]


def _with_facts_where_they_fit(layers: list[History], *facts: Any) -> list[History]:
    """A run may have probes of different rows, and a file of labels is for one of them."""
    annotated, errors = [], []
    for history in layers:
        try:
            annotated.append(with_facts(history, *facts))
        except InputError as error:
            errors.append(error)
            annotated.append(replace(history, notes=(*history.notes, f"Not used here: {error}.")))
    if len(errors) == len(layers):
        raise errors[0]
    return annotated


def _of_layer(histories: list[History], request: Request) -> list[History]:
    if request.layer is None:
        return histories
    if chosen := [history for history in histories if history.layer == request.layer]:
        return chosen
    what = request.source if isinstance(request.source, Path) else repr(histories[0].name)
    if layers := [history.layer for history in histories if history.layer]:
        raise InputError(
            f"{what} has no layer {request.layer!r}; choose among {listing(layers, 12)} "
            f"with {LAYER_OPTION}"
        )
    raise InputError(f"{what} has no named layers; leave out {LAYER_OPTION}")
