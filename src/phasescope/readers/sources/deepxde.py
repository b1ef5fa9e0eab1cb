"""DeepXDE's `loss.dat`, whose header names groups of columns and not the columns themselves."""

import re
from dataclasses import replace

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.history import History
from phasescope.readers.files import first_text
from phasescope.readers.logs.table import read_log
from phasescope.readers.request import Request
from phasescope.readers.tables.table import Table

_HEADER = re.compile(r"\s*# step, loss_train, loss_test, metrics_test\s*\n[^,\n]+\n")
_CLEARLY = 2  # How many times as well one number of terms must fit as any other.


def matches(request: Request) -> bool:
    return request.is_file and bool(_HEADER.match(first_text(request.path)))


def read(request: Request) -> list[History]:
    table = request.table
    values = table.numbers(table.columns, gaps=True)
    curves, note = _named(values[:, 1:])
    frame = table.frame[[]].assign(step=values[:, 0], **curves)
    # As text, a logged NaN is told from an empty cell.
    frame = frame.astype(object).where(frame.notna(), "nan").infer_objects()
    history = read_log(Table(table.path, frame), request.column, request.run)
    return [replace(history, notes=(f"DeepXDE's history of losses: {note}.", *history.notes))]


def _named(values: Floats) -> tuple[dict[str, Floats], str]:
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
