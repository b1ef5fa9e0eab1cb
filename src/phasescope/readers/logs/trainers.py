"""What a trainer's own files say beyond their curves: what it judged by, and what it kept."""

import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from phasescope.core import curve_names
from phasescope.core.arrays import Floats, Ints
from phasescope.core.criterion import Criterion, Direction
from phasescope.core.history import History
from phasescope.core.pickles import outline_of
from phasescope.readers.files import first_text, itemize, last_text, read_text, suffix_of
from phasescope.readers.logs.readings import EPOCH_OF_ROWS, choose_start
from phasescope.readers.logs.table import read_log
from phasescope.readers.request import Request
from phasescope.readers.tables.formats import read_table
from phasescope.readers.tables.table import Table

# The key under which Lightning saves the state of a callback that watches a curve.
_MONITOR = re.compile(r"(\w+)\{'monitor': '(.+?)', 'mode': '(min|max)'")
_EVALUATOR = re.compile(r"(.*?)_?evaluation_?(.*?)_?results\.csv", re.IGNORECASE)


def with_trainers_choice(history: History, log: Path) -> History:
    """Add the curve by which the trainer chose its best weights, and the step of those."""
    if suffix_of(log) == ".json" and '"best_metric"' in first_text(log) + last_text(log):
        return _with_best_metric(history, log)
    saved = [Path(path) for _, path in sorted(history.checkpoints.items())]
    ckpts = [path for path in saved if path.suffix == ".ckpt"]
    return _with_monitor(history, ckpts[-1]) if ckpts else history


def _with_best_metric(history: History, log: Path) -> History:
    """Hugging Face states its best value and checkpoint, but not which curve it took them from."""
    value = step = None
    with suppress(ValueError, LookupError, TypeError):  # Without a best, both are null.
        state = json.loads(read_text(log))
        value, step = float(state["best_metric"]), state.get("best_global_step")
        step = float(step or re.findall(r"checkpoint-(\d+)", state["best_model_checkpoint"])[-1])
    if value is None or history.unit != "step":
        return history
    directions: dict[str, Direction | None] = {}
    for name, (steps, values) in history.scalars.items():
        at = steps[np.isclose(values, value, rtol=1e-9, atol=0)]
        if name.startswith("eval") and len(at) and (step is None or step in at):
            is_top, is_bottom = value >= np.nanmax(values), value <= np.nanmin(values)
            directions[name] = None if is_top == is_bottom else "higher" if is_top else "lower"
    if not directions:
        return replace(history, trainers_best=step)
    # Curves may share the value, as a sequential score does with the last of its parts.
    likely = [name for name in directions if directions[name]] or list(directions)
    name = (curve_names.held_out_metrics(likely) or likely)[0]
    return _with_choice(history, name, directions[name], step)


def _with_monitor(history: History, ckpt: Path) -> History:
    """Lightning saves in each checkpoint what its callbacks monitor, and the best file so far."""
    texts = outline_of(ckpt).texts
    watchers = [(at, found) for at, text in enumerate(texts) if (found := _MONITOR.match(text))]
    for at, found in sorted(watchers, key=lambda one: one[1][1] == "EarlyStopping"):
        name = next((n for n in (f"{found[2]}_epoch", found[2]) if n in history.scalars), None)
        # People also monitor the step or the training loss, merely to keep the latest weights.
        if name and not (curve_names.is_bookkeeping(name) or curve_names.is_of_training(name)):
            files = [re.split(r"[/\\]", text)[-1] for text in texts[at:] if text.endswith(".ckpt")]
            steps = {Path(path).name: step for step, path in history.checkpoints.items()}
            best = steps.get(files[0]) if files and found[1] != "EarlyStopping" else None
            return _with_choice(history, name, "lower" if found[3] == "min" else "higher", best)
    return history


def _with_choice(history: History, name: str, way: Direction | None, best: float | None) -> History:
    """A name whose meaning is sure outranks the trainer's direction, which is often set wrongly."""
    history, usual = replace(history, trainers_best=best), curve_names.direction_of(name)
    if way is None and usual is None:
        note = f"The trainer went by {name!r}, but nothing shows which way that is better."
        return replace(history, notes=(*history.notes, note))
    if way and usual and way != usual:
        note = f"The trainer took {way} to be better in {name!r}, although {usual} is."
        history, way = replace(history, notes=(*history.notes, note)), None
    chosen = Criterion.by("trainer", metric=name, better=way)
    return replace(history, criterion=chosen.over(Criterion.by("default", better=usual)))


def is_evaluators_file(path: Path) -> bool:
    """Whether one of sentence-transformers' evaluators wrote it."""
    return bool(_EVALUATOR.fullmatch(path.name)) and all(
        re.search(rf"\b{column}\b", first_text(path), re.IGNORECASE)
        for column in ("epoch", "steps")
    )


def read_evaluators_file(request: Request) -> list[History]:
    """Its curves are held out whatever their names, and each training is appended to it."""
    if not is_evaluators_file(request.path):
        return []
    table, run, notes = read_table(request.path), request.run, list[str]()
    epochs, steps = (table.parse(table.require(column))[0] for column in ("epoch", "steps"))
    trainings = _trainings(table, epochs, steps)
    if trainings.max() > 0:
        ends = [np.nanmax(epochs[trainings == number]) for number in range(trainings.max() + 1)]
        chosen, note = choose_start(ends, run, str(request.path))
        table, run, notes = table.take(trainings == chosen), None, [note]
    history = read_log(table, request.column, run)
    return [replace(history, validation=tuple(history.scalars), notes=(*history.notes, *notes))]


def _trainings(table: Table, epochs: Floats, steps: Floats) -> Ints:
    """Each row's training. A new one goes back to the first epoch, or has other steps an epoch."""
    # Old releases count steps within each epoch and write −1 at its end. Epoch −1 is no training.
    in_epochs, times = (steps == -1).any(), np.where(steps == -1, np.inf, steps)
    new, rows = np.zeros(len(table), dtype=np.int64), np.flatnonzero(epochs >= 0)
    first = epochs[rows[:1]]
    for before, row in pairwise(rows):
        if (epochs[row], times[row]) <= (epochs[before], times[before]):
            alike = in_epochs or np.isclose(
                steps[row] * epochs[before], steps[before] * epochs[row], rtol=0.05
            )
            is_copy = table.frame.iloc[row].equals(table.frame.iloc[before])
            if not is_copy and (epochs[row] <= first or not alike):
                new[row], first = 1, epochs[row]
    return np.cumsum(new)


def joined_evaluators(histories: dict[Path, History]) -> History:
    """The files of one run's evaluators as one log, with each curve under its evaluator's name."""
    found = {path: _EVALUATOR.findall(path.name)[0] for path in histories}
    counts = Counter(name for _, name in found.values())
    scalars, notes = (
        {},
        [f"The evaluators' files {itemize(p.name for p in histories)} are one run."],
    )
    for path, history in histories.items():
        kind, name = found[path]
        prefix = name if name and counts[name] == 1 else f"{kind}_{name}".strip("_")
        for curve, values in history.scalars.items():
            scalars[curve if curve == EPOCH_OF_ROWS else f"{prefix}/{curve}"] = values
        notes += history.notes
    first = next(iter(histories.values()))
    return replace(first, scalars=scalars, validation=(*scalars,), notes=(*dict.fromkeys(notes),))
