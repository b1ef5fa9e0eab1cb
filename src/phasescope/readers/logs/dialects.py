"""Logs that are no ordinary table: W&B's charts, DeepXDE's losses, lists, and printed progress."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.curve_names import held_out_metrics, is_measure, training_loss, without_run
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.readers import names
from phasescope.readers.arrays.stored import Arrays, StoredArray
from phasescope.readers.files import (
    PRINTED_SUFFIXES,
    first_text,
    itemize,
    last_text,
    read_text,
    reading,
    shorten,
    suffix_of,
)
from phasescope.readers.logs.readings import EPOCH_OF_ROWS, Readings, history_of_readings
from phasescope.readers.logs.table import read_log
from phasescope.readers.numbering import checked_steps
from phasescope.readers.probes.from_arrays import PROBE_ARRAYS
from phasescope.readers.request import RUN_OPTION, Request, check_no_run, choose_run
from phasescope.readers.tables.formats import read_table
from phasescope.readers.tables.table import Table

_BAND = ("__MIN", "__MAX")  # W&B draws it around each curve.
_DEEPXDE = re.compile(r"\s*# step, loss_train, loss_test, metrics_test\s*\n[^,\n]+\n")
_CLEARLY = 2  # How many times as well one number of terms must fit as any other.
_WORDS = r"[^{\n]{0,200}"
_TIME = r"\b(?:epoch|episode|step|iter|iteration)(?:\(\w+\))?[ :=\[]+\d"
_READING = r"(?:loss|[a-z][ :=]+-?\d+\.\d)"  # As in `D_A: 0.25`.
_SENTENCE = rf"{_WORDS}{_TIME}{_WORDS}{_READING}[^{{\n]*"
_PAIRS = r"(?:[a-z_]+[:=]-?\d\S*(?: +|\r?$)){2,}"  # As in `s:7 trl:3.25`.
_PROGRESS = re.compile(f"^(?:{_SENTENCE}|{_PAIRS})$", re.IGNORECASE | re.MULTILINE)
_RECORD = re.compile(r"""loss["']: """)
_FEWEST_LINES = 3


def read_wandb_chart(table: Table, request: Request) -> list[History]:
    """Columns named `RUN - CURVE`: all runs, to be shown side by side, or the chosen one."""
    clock, *curves = table.columns
    if not curves or " - " in clock or not all(" - " in name for name in curves):
        return []
    runs = _columns_by_run(table)
    is_export = any(column.endswith(_BAND) for column in table.columns)
    if request.run is not None:
        return [_read_run(table, runs[choose_run(runs, request.run, table.path)], request)]
    if len(runs) == 1 or not is_export:
        columns = {column: column for own in runs.values() for column in own}
        history = _read_run(table, columns, request)
        hint = f"If {itemize(runs)} are runs, choose among them with {RUN_OPTION}."
        return [replace(history, notes=(*history.notes, hint)) if len(runs) > 1 else history]
    wanted = [request.column or ""]
    having = {run: own for run, own in runs.items() if names.find([*own, *own.values()], wanted)}
    return [
        replace(_read_run(table, own, request), name=run) for run, own in (having or runs).items()
    ]


def _columns_by_run(table: Table) -> dict[str, dict[str, str]]:
    """For each run, its columns of readings and the name of the curve in each."""
    runs: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for column in table.columns[1:]:
        curve = without_run(column)
        is_curve = not column.endswith(_BAND) and not curve.startswith("_")
        if is_curve and table.frame[column].notna().any():
            runs[column.removesuffix(f" - {curve}")][column] = curve
    return runs


def _read_run(table: Table, columns: dict[str, str], request: Request) -> History:
    clock = table.columns[0]
    if request.column in columns:  # The user gave the column's whole name.
        columns = {**columns, request.column: request.column}
    own = replace(table, frame=table.frame[[clock, *columns]].rename(columns=columns))
    history = read_log(own, request.column, None, step=clock)
    note = "A chart from W&B, without its counters and the bands around its curves."
    return replace(history, notes=(note, *history.notes))


def read_deepxde(request: Request) -> list[History]:
    """`loss.dat`, whose header names groups of columns and not the columns themselves."""
    if not _DEEPXDE.match(first_text(request.path)):
        return []
    table = read_table(request.path)
    values = table.numbers(table.columns, gaps=True)
    curves, note = _named_terms(values[:, 1:])
    frame = table.frame[[]].assign(step=values[:, 0], **curves)
    # As text, a logged NaN is told from an empty cell.
    frame = frame.astype(object).where(frame.notna(), "nan").infer_objects()
    history = read_log(Table(table.path, frame), request.column, request.run)
    return [replace(history, notes=(f"DeepXDE's history of losses: {note}.", *history.notes))]


def _named_terms(values: Floats) -> tuple[dict[str, Floats], str]:
    """A row holds the terms of the training loss, as many of the test loss, and any metrics."""
    if (count := _count_of_terms(values)) is None:
        curves = {f"column {number}": one for number, one in enumerate(values.T, start=2)}
        return curves, "the values do not show which columns are of training and which of the test"
    train, test, metrics = np.split(values, [count, 2 * count], axis=1)
    note = f"{count} term(s) of the loss, which are summed, and {metrics.shape[1]} metric(s)"
    losses = {"loss_train": train, "loss_test": test}
    if np.array_equal(train, test, equal_nan=True):  # It does so if there are no test points.
        del losses["loss_test"]
        note += "; the test loss only repeats the training loss, and is left out"
    curves = {name: terms.sum(axis=1) for name, terms in losses.items()}
    for name, group in {**(losses if count > 1 else {}), "metrics_test": metrics}.items():
        curves |= {f"{name}[{index}]": one for index, one in enumerate(group.T)}
    return curves, note


def _count_of_terms(values: Floats) -> int | None:
    """The file does not state it, but each term is about as large in the test as in training."""
    counts = range(1, values.shape[1] // 2 + 1)
    if len(counts) < 2:
        return max(counts, default=None)
    sizes = np.log(np.abs(values[np.isfinite(values).all(axis=1)]) + np.finfo(float).tiny)
    if not len(sizes):
        return None
    misfits = {n: np.abs(sizes[:, :n] - sizes[:, n : 2 * n]).mean() for n in counts}
    best, second = sorted(counts, key=misfits.__getitem__)[:2]
    return best if _CLEARLY * misfits[best] < misfits[second] else None


def refuse_printed_words(request: Request) -> list[History]:
    """A program's printed progress is refused, as nothing says which loss each line speaks of."""
    if suffix_of(path := request.path) not in PRINTED_SUFFIXES:
        return []
    text = first_text(path) + last_text(path)  # Pages of settings may come before the first step.
    lines = _PROGRESS.findall(text)
    if len(lines) < _FEWEST_LINES or len(_RECORD.findall(text)) >= _FEWEST_LINES:
        return []
    raise InputError(
        f"{path} is printed text ({shorten(' '.join(lines[0].split()), 60)!r}) and not a table; "
        "give the trainer's CSV, JSON or TensorBoard log, or print each step as a dictionary such "
        "as {'step': 1, 'loss': 0.5}"
    )


def read_curve_arrays(arrays: Arrays, path: Path) -> History:
    """Each array goes with the steps that are as long as it is, such as `eval_steps`."""
    lengths = {name: array.shape[0] for name, array in arrays.items() if len(array.shape) == 1}
    clocks = [name for name in lengths if _is_clock(name)]
    main = names.find(clocks, names.STEP) or next(iter(clocks), None)
    unit = names.unit_of(main) if main else "row"
    steps = {
        lengths[name]: checked_steps(arrays[name].read(), lengths[name], str(path))
        for name in [*clocks, *filter(None, [main])]
        if lengths[name] and names.unit_of(name) == unit and _rises(arrays[name], name == main)
    }
    logged = {}
    for name, length in lengths.items():
        is_epoch = unit == "step" and names.find([name], names.EPOCH) is not None
        if not length or (name in clocks and not is_epoch) or names.find([name], PROBE_ARRAYS):
            continue
        if (length in steps or not main) and (values := arrays[name].read()).dtype.kind in "fiu":
            times = steps.get(length, np.arange(length, dtype=np.float64))
            logged[EPOCH_OF_ROWS if is_epoch else name] = Readings(
                times, times, values.astype(float)
            )
    if not any(len(readings.steps) for readings in logged.values()):
        raise InputError(
            f"{path} holds neither snapshots nor curves; save an array of the shape "
            "(snapshots, rows, width) under the name 'embeddings'"
        )
    notes = []
    if not main and len({len(readings.steps) for readings in logged.values()}) > 1:
        notes.append(
            "There are no steps and the curves differ in length, so each counts its own readings "
            "from 0, and the times of two curves cannot be compared."
        )
    if unused := [name for name in arrays if name not in logged and name not in clocks]:
        notes.append(f"Not used, as they are not one number a step: {itemize(unused)}.")
    history = history_of_readings(logged, path.stem, unit, str(path))
    return replace(history, notes=(*notes, *history.notes))


def read_json_lists(request: Request) -> list[History]:
    """A JSON document with a list for each curve, where the lists do not form one table."""
    path, lists = request.path, {}
    if suffix_of(path) == ".json" and first_text(path).lstrip().startswith("{"):
        with reading(path), suppress(json.JSONDecodeError):
            lists = dict(_named_lists(json.loads(read_text(path))))
    if any(isinstance(item, dict) for values in lists.values() for item in values):
        return []  # A list of records is the document's log.
    arrays = {
        name: StoredArray.held(f"{path}, list {name!r}", np.array(values, dtype=np.float64))
        for name, values in lists.items()
        if all(value is None or type(value) in (int, float) for value in values)
    }
    if len({array.shape for array in arrays.values()}) < 2 and "/" not in "".join(arrays):
        return []
    check_no_run(request.run, path)
    return [read_curve_arrays(arrays, path)]


def curves_among_weights(arrays: Arrays) -> Arrays:
    """The lists that were saved beside a model's weights, if a loss or a metric is among them."""
    # A parameter is named after its module, as `head.bias` is.
    lists = {k: a for k, a in arrays.items() if len(a.shape) == 1 < a.shape[0] and "." not in k}
    return lists if training_loss(lists) or held_out_metrics(lists) else {}


def _named_lists(document: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, value in document.items():
        if isinstance(value, dict):
            yield from _named_lists(value, f"{prefix}{key}/")
        elif isinstance(value, list):
            yield f"{prefix}{key}", value


def _is_clock(name: str) -> bool:
    """`steps` and `eval_steps` are clocks, but `train_loss_step` is Lightning's loss."""
    last_word = names.words_of(name).split()[-1:]
    return not is_measure(name) and names.find([name, *last_word], names.STEP) is not None


def _rises(array: StoredArray, is_main: bool) -> bool:
    """The main clock is refused if it is faulty. Another, such as `episode_steps`, is ignored."""
    values = array.read()
    return is_main or (values.dtype.kind in "fiu" and bool((np.diff(values) > 0).all()))
