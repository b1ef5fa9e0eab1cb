"""One long table with a row for each example at each step. It may exceed memory."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.core import limits
from phasescope.core.arrays import Floats
from phasescope.core.curve_names import is_measure
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.readers import names
from phasescope.readers.arrays.stored import Spool
from phasescope.readers.files import itemize
from phasescope.readers.request import Request, check_no_run, choose_run
from phasescope.readers.snapshots.embeddings import (
    Roles,
    coordinate_family,
    coordinates_of,
    facts_of,
    probe_and_scalars,
    roles_of,
)
from phasescope.readers.snapshots.series import SavedSnapshot, join
from phasescope.readers.tables.table import Table


@dataclass
class _Step:
    """The rows of one step, in as many pieces as the parts of the table that held some."""

    pieces: list[Callable[[], Floats]] = field(default_factory=list)
    facts: defaultdict[str, list[NDArray[Any]]] = field(default_factory=lambda: defaultdict(list))
    rows: int = 0

    def load(self) -> Floats:
        return np.concatenate([piece() for piece in self.pieces])


def read_long_table(
    start: Table, parts: Callable[[], Iterable[Table]], request: Request
) -> list[History]:
    """`start` is the table's first rows, and `parts` goes through all of it."""
    if (roles := _roles(start)) is None:
        return []
    keys = [column for column in start.columns if names.find([column], names.RUN)]
    if request.run is not None or [names.key_of(key) for key in keys] != ["layer"]:
        return [_read_parts(start, parts(), roles, keys, request.run)]
    layers = dict.fromkeys(name for part in parts() for name in part.texts(keys[0]))
    wanted = [name for name in layers if name == request.layer] or layers
    return [replace(_read_parts(start, parts(), roles, keys, name), layer=name) for name in wanted]


def _roles(table: Table) -> Roles | None:
    """The roles of the columns, if the table holds embeddings over time and is not a log."""
    family = coordinate_family(table.columns)
    if not table.find(*names.STEP):
        if len(family) > 2 and not _is_log(table, family):
            raise InputError(
                f"{table.path} holds embeddings, but no column of steps among "
                f"{itemize(table.columns)}; name it 'step', or give a folder with one file a step"
            )
        return None
    roles = roles_of(table)
    if roles.step is None or not roles.coordinates:
        return None
    named_id = roles.id is not None and not names.find([roles.id], names.INDEX)
    if family and named_id:
        return roles
    repeats = len(table) >= 2 * table.frame[roles.step].nunique()
    full = table.frame[list(roles.coordinates)].notna().to_numpy().mean() > 0.9
    if not repeats or not full or any(map(is_measure, roles.coordinates)):
        return None
    one_reading_a_row = len(roles.coordinates) == 1 or table.find(*names.RUN, *names.METRIC_NAME)
    return roles if family or (roles.id and not one_reading_a_row) else None


def _is_log(table: Table, family: list[str]) -> bool:
    """A log may have numbered columns too, such as the twelve scores of a COCO evaluation."""
    if table.find(*names.CLOCK, *names.EPISODE, "created"):
        return True
    if table.find(*names.ID, *names.LABEL):
        return False
    named = names.find([names.words_of(family[0])], names.COORDINATE_PREFIXES) is not None
    return not named and any(map(is_measure, table.columns))


def _read_parts(
    first: Table, parts: Iterable[Table], roles: Roles, keys: list[str], run: str | None
) -> History:
    """`keys` are the columns that tell runs apart."""
    spool, path = Spool(), first.path
    steps: defaultdict[float, _Step] = defaultdict(_Step)
    runs: dict[str, None] = {}
    for part in parts:
        if keys:
            of_rows = part.joined_names(keys)
            runs |= dict.fromkeys(of_rows)
            part = part.take(np.array(of_rows) == (next(iter(runs)) if run is None else run))
        _add_part(part, roles, spool, steps)
        limits.check_snapshots(len(steps), str(path))
    if keys:
        choose_run(runs, run, f"{path}, in its column {itemize(keys)},")
    else:
        check_no_run(run, path)
    snapshots = [_snapshot(time, step, roles, path) for time, step in steps.items()]
    if names.find([roles.id or ""], names.INDEX) and _ids_never_recur(snapshots):
        snapshots = [replace(one, probe=replace(one.probe, ids=None)) for one in snapshots]
        roles = replace(roles, id=None)
    notes = [*first.notes, roles.describe(first)]
    return join(snapshots, path.stem, names.unit_of(str(roles.step)), notes)


def _ids_never_recur(snapshots: list[SavedSnapshot]) -> bool:
    """An index that runs through the whole table, as pandas gives it, names no example."""
    return set(snapshots[0].probe.ids or ()).isdisjoint(snapshots[-1].probe.ids or ())


def _add_part(part: Table, roles: Roles, spool: Spool, steps: defaultdict[float, _Step]) -> None:
    times, values = part.numbers([str(roles.step)])[:, 0], coordinates_of(part, roles.coordinates)
    facts = facts_of(part, roles)
    order = np.argsort(times, kind="stable")
    distinct, starts = np.unique(times[order], return_index=True)
    for time, rows in zip(distinct.tolist(), np.split(order, starts)[1:], strict=True):
        step = steps[time]
        step.rows += len(rows)
        step.pieces.append(spool.keep(values[rows]))
        for column, cells in facts.items():
            step.facts[column].append(cells[rows])


def _snapshot(time: float, step: _Step, roles: Roles, path: Path) -> SavedSnapshot:
    facts = {column: np.concatenate(pieces) for column, pieces in step.facts.items()}
    step.facts.clear()
    probe, scalars = probe_and_scalars(facts, roles)
    shape = (step.rows, len(roles.coordinates))
    return SavedSnapshot(
        f"{path}, step {time:.12g},", time, shape, step.load, probe, scalars=scalars
    )
