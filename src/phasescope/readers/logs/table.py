"""Tables of logged curves, which may hold several kinds of row, and several runs."""

import re
from dataclasses import replace

import numpy as np

from phasescope.core.arrays import Bools, Floats
from phasescope.core.curve_names import is_held_out, is_measure, is_rate, training_loss
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.readers import names
from phasescope.readers.files import itemize
from phasescope.readers.logs.clock import (
    are_steps,
    clock_columns,
    on_training_clock,
    read_clock,
    step_column,
)
from phasescope.readers.logs.readings import (
    EPOCH_OF_ROWS,
    SHORTEST_RUN,
    Logged,
    Readings,
    conflict,
    find_curve,
    has_several_a_step,
    history_of_readings,
    latest_try,
    main_curve,
    moved_note,
    users_own,
)
from phasescope.readers.request import RUN_OPTION, choose_run
from phasescope.readers.tables.table import Table

_RESUMED_SHARE = 0.1  # Up to this share, rows that repeat a step are a resumed run's overlap.
_COST = re.compile(r"\b(time|memory)$")  # What it took to compute the row.


def read_log(table: Table, column: str | None, run: str | None, step: str | None = None) -> History:
    """Read every column of numbers as a curve, or only `column` and the learning rates.

    `step` names the clock, where the format of the file tells it.
    """
    table = _with_roles(table)
    step = step or step_column(table)
    kind = _kind_column(table, step)
    measures = _measures(table, step, kind, column)
    if step is None and (keys := _named_runs(table)):
        # A counter may rise evenly within one run, and else its rows count from its own start.
        chosen, note = _rows_of_run(table, keys, run)
        own = table.take(chosen).with_columns([c for c in table.columns if c not in keys])
        return read_log(replace(own, notes=(*table.notes, note)), column, None)
    main, training = _training_rows(table, measures, kind)
    clock = read_clock(table, step, training)
    times, moved = on_training_clock(table, clock, training, kind)
    rows, notes = ~np.isnan(times), [clock.note, *_untimed_note(table, np.isnan(times), measures)]
    keys = _run_columns(table.take(rows), times[rows], main, training[rows]) if step else []
    if not keys and (parts := _named_runs(table.take(rows))):
        if run is None:
            notes.append(
                f"{itemize(parts)} changes, but time and the curves carry on, so this is read as "
                f"one run; {RUN_OPTION} picks one part."
            )
        else:
            keys = parts
    if keys:
        chosen, note = _rows_of_run(table.take(rows), keys, run)
        rows[rows], run = chosen, None
        notes.append(note)
    measures = [name for name in measures if name not in keys]
    if column is None:
        notes += _unused_notes(table, {step, kind, clock.column, *keys, *measures})
    elif kind is None:  # Then a fault in another column is no obstacle.
        wanted = find_curve(measures, column, str(table.path))
        measures = [name for name in measures if name == wanted or is_rate(name)]
    table, times, moved = table.take(rows), times[rows], moved[rows]
    logged = _readings(table, times, measures, kind, moved, training[rows])
    notes += moved_note(
        [name for name, one in logged.items() if moved[one.places.astype(int)].any()]
    )
    if not logged:
        raise InputError(f"{table.path} holds no readings of {itemize(measures)} in that run")
    _check_is_one_run(logged, clock.unit, str(table.path))
    if clock.unit == "step" and (epoch := table.find(*names.EPOCH)) and table.is_numeric(epoch):
        epochs = Readings(np.arange(len(table), dtype=np.float64), times, table.parse(epoch)[0])
        if (known := np.isfinite(epochs.values)).any():
            logged[EPOCH_OF_ROWS] = epochs.take(known)
    history = history_of_readings(logged, table.path.stem, clock.unit, str(table.path), run)
    return replace(history, notes=(*table.notes, *notes, *history.notes))


def _with_roles(table: Table) -> Table:
    """Name the columns of rows such as `250 val 3.5`, and drop pandas' index before the steps."""
    if table.has_header or len(table.columns) < 3:
        return table
    first, second = (table.parse(column)[0] for column in table.columns[:2])
    if _is_tagged(table, first):
        note = "Each row is read as a step, the name of a curve and its value."
        frame = table.frame.set_axis(["step", "tag", "value"], axis=1)
        return replace(table, frame=frame, has_header=True, notes=(*table.notes, note))
    if np.array_equal(first, np.arange(len(table))) and are_steps(second):
        return table.with_columns(table.columns[1:])
    return table


def _is_tagged(table: Table, steps: Floats) -> bool:
    if [table.is_numeric(column) for column in table.columns] != [True, False, True]:
        return False
    recur = 1 < table.frame[table.columns[1]].nunique() <= len(table) / 2
    return recur and bool((steps == np.round(steps)).all() and np.mean(np.diff(steps) >= 0) > 0.9)


def _kind_column(table: Table, step: str | None) -> str | None:
    """The column that says which curve a row is of: `tag` beside `value`, or train and test."""
    tag = table.find(*names.METRIC_NAME) if table.find("value") else None
    kind = tag or table.find(*names.SPLIT)
    if kind is None or table.is_numeric(kind):
        return None
    named = table.frame[kind].notna().to_numpy()
    steps = table.parse(step)[0] if step else np.arange(len(table), dtype=np.float64)
    if not named[~np.isnan(steps)].all() or np.isnan(steps).all():
        return None
    # `warmup` and then `main` are stages of one curve; `train` and `val` are two curves.
    is_test = any(is_held_out(str(one)) for one in table.frame[kind].unique())
    return kind if tag or is_test or _overlap_in_time(table, steps, kind) else None


def _training_rows(table: Table, measures: list[str], kind: str | None) -> tuple[str, Bools]:
    """The column of the training loss, or else the most varied one, and the rows that hold it."""
    own = users_own(measures)
    varied = table.frame[own].nunique()
    loss = training_loss(own)
    main = loss if loss is not None and varied[loss] > 1 else str(varied.idxmax())
    rows = table.frame[main].notna().to_numpy()
    if kind is not None and len(counts := table.frame[kind][rows].value_counts()):
        rows = rows & (table.frame[kind] == counts.idxmax()).to_numpy(bool, na_value=False)
    return main, rows


def _measures(table: Table, step: str | None, kind: str | None, column: str | None) -> list[str]:
    """The columns of numbers that are not clocks. W&B's own counters begin with `_`."""
    numeric = [c for c in table.columns if c not in (step, kind) and _holds_readings(table, c)]
    clocks = set(clock_columns(table)) - {column}
    measures = [c for c in numeric if c not in clocks and not c.startswith("_")]
    if not measures:
        raise InputError(
            f"{table.path} has no numbers to follow over time; its columns are "
            f"{itemize(table.columns)}"
        )
    if step is None and column is None:
        _check_rows_are_moments(table, measures)
    return measures


def _holds_readings(table: Table, column: str) -> bool:
    """A metric that is NaN throughout was still logged, and that is bad news."""
    return table.is_numeric(column) or not (
        table.parse(column)[1].any() or table.gaps([column]).all()
    )


def _check_rows_are_moments(table: Table, measures: list[str]) -> None:
    """With no clock, only the order of the rows makes a curve, and that of examples makes none."""
    if table.find("name") and table.find("state") and table.find("created"):
        raise InputError(
            f"{table.path} is W&B's table of runs, with one row a run and no curves; export the "
            "chart of a curve instead"
        )
    names_rows = names.find([table.path.stem], (*names.LABEL, *names.LATENTS, "metadata"))
    if (table.find(*names.LABEL) or names_rows) and not any(map(is_measure, measures)):
        raise InputError(
            f"{table.path} has a row for each example and no column of steps, so it describes one "
            "snapshot and not a run; give a series of snapshots, and this file as their labels"
        )


def _check_is_one_run(logged: Logged, unit: str, what: str) -> None:
    """Refuse rows of several runs that are mixed, with no column to tell them apart."""
    name = main_curve(logged)
    steps = (main := logged[name]).steps
    falls = np.sum(np.diff(steps) < 0)
    is_shuffled = falls >= len(steps) / SHORTEST_RUN and latest_try(steps).mean() <= 0.5
    # An epoch may well hold many readings, one for each batch.
    side_by_side = unit != "epoch" and has_several_a_step(main.take(latest_try(steps)))
    if side_by_side or (is_shuffled and conflict(main)):
        distinct, counts = np.unique(steps, return_counts=True)
        raise InputError(
            f"{what}, curve {name!r}, has {counts.max()} readings at {unit} "
            f"{distinct[counts.argmax()]:.12g}, as if it held several runs; keep one, or add a "
            "column 'run' that tells them apart"
        )


def _untimed_note(table: Table, untimed: Bools, measures: list[str]) -> list[str]:
    if not untimed.any():
        return []
    first = f"{table.frame.index.name} {table.frame.index[int(untimed.argmax())]}"
    note = f"Rows with no step, from {first}, are left out: {untimed.sum()} of {len(table)}"
    lost = [name for name in measures if table.frame[name][~untimed].isna().all()]
    return [f"{note}, and with them all of {itemize(lost)}." if lost else f"{note}."]


def _unused_notes(table: Table, used: set[str | None]) -> list[str]:
    known = (*names.INDEX, *names.EPOCH)
    unused = [c for c in table.columns if c not in used and not names.find([c], known)]
    reasons = {
        "they count steps or time": [c for c in unused if table.is_numeric(c)],
        "they hold no numbers": [c for c in unused if not table.is_numeric(c)],
    }
    return [f"Not curves, as {why}: {itemize(cs)}." for why, cs in reasons.items() if cs]


def _readings(
    table: Table,
    times: Floats,
    measures: list[str],
    kind: str | None,
    moved: Bools,
    training: Bools,
) -> dict[str, Readings]:
    """Each curve's readings in the order of the file. An empty cell is no reading."""
    values = table.numbers(measures, gaps=True)
    present = ~table.gaps(measures)
    places = np.arange(len(table), dtype=np.float64)
    if kind is None:
        apart = moved[:, None] | _evaluation_cells(table, measures, times, training)
        kinds = {"": ~apart, "eval": apart}
    else:
        texts = np.array(table.texts(kind))[:, None]
        kinds = {name: texts == name for name in dict.fromkeys(texts.ravel().tolist())}
    logged = {}
    for prefix, of_kind in kinds.items():
        cells = present & of_kind
        for index, measure in enumerate(measures):
            if not (rows := cells[:, index]).any():
                continue
            if kind is None and rows.sum() == present[:, index].sum():
                name = measure  # Only a column that both kinds of row fill needs two names.
            elif kind and names.key_of(measure) == "value":
                name = prefix
            else:
                name = "/".join(filter(None, [prefix, measure]))
            logged[name] = Readings(places, times, values[:, index]).take(rows)
    return logged


def _evaluation_cells(table: Table, measures: list[str], times: Floats, training: Bools) -> Bools:
    """The cells, of rows × measures, in which an evaluation reuses a name of training's.

    mmengine logs `time` and `data_time` for both, and they are different curves.
    """
    filled, present = table.frame.notna().to_numpy(), ~table.gaps(measures)
    evaluating = ~training & filled[:, ~filled[training].any(axis=0)].any(axis=1)
    cells = present & evaluating[:, None] & present[training].any(axis=0)
    for index in np.flatnonzero(cells.any(axis=0)):
        main, side = training & present[:, index], cells[:, index]
        _, here, there = np.intersect1d(times[main], times[side], return_indices=True)
        values = table.parse(measures[index])[0]
        agree = np.allclose(values[main][here], values[side][there], equal_nan=True)
        if agree and not _COST.search(names.words_of(measures[index])):
            cells[:, index] = False
    return cells


def _overlap_in_time(table: Table, steps: Floats, column: str) -> bool:
    """Whether the rows with one value in the column begin before those with another have ended."""
    times = table.frame[[]].assign(step=steps).groupby(table.frame[column].factorize()[0])["step"]
    starts, ends = times.agg(["min", "max"]).dropna().sort_values("min").to_numpy().T
    return bool((starts[1:] <= np.maximum.accumulate(ends)[:-1]).any())


def _named_runs(table: Table) -> list[str]:
    """The columns that are named as runs are, and whose values each hold for several rows."""
    named = [c for c in table.columns if names.find([c], names.RUN_OF_A_LOG)]
    return [c for c in named if 1 < table.frame[c].nunique() <= len(table) / 2]


@np.errstate(invalid="ignore")  # A run that diverged may have logged infinity.
def _run_columns(table: Table, steps: Floats, main: str, training: Bools) -> list[str]:
    """The columns that name runs which overlap in time, or with which `main` starts over."""
    keys, lasting, values = [], _named_runs(table), table.parse(main)[0][training]
    for column in (c for c in table.columns if names.find([c], names.RUN_OF_A_LOG)):
        new = np.flatnonzero(np.diff(table.frame[column].factorize()[0][training])) + 1
        carries_on = np.abs(values[new] - values[new - 1]) <= np.abs(values[new] - values[:1])
        if _overlap_in_time(table, steps, column) or (column in lasting and not carries_on.all()):
            keys.append(column)
    return keys + _settings(table.take(training), steps[training], main, keys)


def _settings(table: Table, steps: Floats, main: str, keys: list[str]) -> list[str]:
    """Further columns that explain why steps repeat, by holding one value for each repeat."""
    if len(np.unique(steps)) == len(steps):
        return []
    rows, found = table.frame.assign(**{main: steps}), list[str]()
    distinct, falls = rows.nunique().sort_values(), np.sum(np.diff(steps) < 0)
    few = distinct.index[(distinct > 1) & (distinct <= rows[main].value_counts().max())]
    for column in few:
        if rows.duplicated([main, *keys, *found]).mean() <= _RESUMED_SHARE:
            break
        codes = rows[column].factorize()[0]
        lasts = not falls or np.count_nonzero(np.diff(codes)) <= falls
        if lasts and codes.min() >= 0 and not names.find([column], (main, *keys, *names.CLOCK)):
            found.append(column)
    return found if rows.duplicated([main, *keys, *found]).mean() <= _RESUMED_SHARE else []


def _rows_of_run(table: Table, keys: list[str], run: str | None) -> tuple[Bools, str]:
    """Select the rows of the chosen run, which the columns `keys` name. Returns a note too."""
    of_rows = table.joined_names(keys)
    runs, told_by = dict.fromkeys(of_rows), f"told apart by {itemize(keys)}"
    run = choose_run(runs, run, table.path, apart=told_by)
    return np.array(of_rows) == run, f"Run {run!r} of {len(runs)}, {told_by}."
