"""Trajectories from a table with a row for each state: which column is what."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phasescope.core.arrays import Floats, Ints
from phasescope.core.errors import InputError
from phasescope.readers import names
from phasescope.readers.files import itemize, shorten
from phasescope.readers.tables.table import Table
from phasescope.training.config.sections import TrajectoryData
from phasescope.training.data.trajectories.collection import Trajectories

TIMES = ("time", "times", "t", "ts", "timestamp", "timestamps")
_CLOCKS = (*TIMES, "datetime", "date", "seconds", "elapsed", "timestep", "step", "frame", "tick")
# These count time only if they rise from row to row.
_SPANS = ("year", "years", "month", "day", "days", "hour", "hours", "minute", "minutes")
_UNITS = {"s", "sec", "seconds", "ms", "us", "ns", "min", "h", "d", "yr", "utc", *_SPANS}
_OWNERS = {
    "trajectory", "traj", "orbit", "trial", "run", "episode", "track", "particle", "series",
    "sequence", "seq", "recording", "experiment", "simulation", "sim", "subject", "session", "id",
}  # fmt: skip
_REPEATED_TIMES = 0.25  # Up to this share, repeated times come from a coarse clock.
_COUNTING = {"no", "nr", "num", "number", "index", "idx", "name"}


def from_table(table: Table, settings: TrajectoryData) -> Trajectories:
    """Every column of numbers that is neither a name nor a clock is part of the state."""
    state, latents = (_named(table, given) for given in (settings.columns or (), settings.latents))
    free = [column for column in table.columns if column not in state + latents]
    clocks = _clocks(table, free)
    time = clocks[0] if clocks else None
    if settings.time_column is not None:
        time = table.require(settings.time_column) if settings.time_column else None
    free = [column for column in free if column != time]
    if settings.trajectory_column is None:
        keys = _keys(table, [column for column in free if column not in clocks], time)
    else:
        keys = _named(table, [key for key in settings.trajectory_column if key != ""])
    free = [column for column in free if column not in keys]
    if settings.columns is None:
        state = [c for c in free if c not in clocks and _is_measured(table, c)]
    if not state:
        raise InputError(f"{table.path} has no numbers for a state in {itemize(table.columns, 12)}")

    owners, ids = _owners(table, keys)
    stamps = _stamps(table, time) if time else None
    unused = [column for column in free if column not in state]
    roles = {"state": state, "trajectory": keys, "time": [time] if time else [], "unused": unused}
    summary = "; ".join(f"{role}: {itemize(found, 12)}" for role, found in roles.items() if found)
    return Trajectories(
        states=table.numbers(state),
        owners=owners,
        ids=ids,
        times=_times(table, time, stamps) if time else None,
        stamps=stamps,
        columns=tuple(state) if table.has_header else None,
        latents=dict(zip(latents, table.numbers(latents).T, strict=True)),
        notes=(*table.notes, f"Columns of the {summary}.", *_near_twins(ids)),
    )


def _named(table: Table, wanted: Sequence[int | str]) -> list[str]:
    columns = table.columns
    return [
        columns[key] if isinstance(key, int) and key < len(columns) else table.require(str(key))
        for key in wanted
    ]


def _clocks(table: Table, columns: list[str]) -> list[str]:
    """The columns that count time, the likeliest first."""
    if not table.has_header:
        return [column for column in columns[:2] if _mostly_rises(table, column)][:1]

    def rank(column: str) -> int | None:
        words = re.sub("^(sim|simulation|wall|rel|relative) ", "", names.words_of(column))
        if words in _SPANS:
            return len(_CLOCKS) if _mostly_rises(table, column) else None
        first, *rest = words.split() or [""]
        if first not in _CLOCKS or not set(rest) <= _UNITS | _COUNTING | {"step", "stamp"}:
            return None
        # T and t1 are as likely to be a temperature or an angle.
        doubtful = first == "t" and ("T" in column or any(map(str.isdigit, column)))
        return None if doubtful and not _mostly_rises(table, column) else _CLOCKS.index(first)

    ranks = {column: place for column in columns if (place := rank(column)) is not None}
    return sorted(ranks, key=ranks.__getitem__)


def _mostly_rises(table: Table, column: str) -> bool:
    """A clock falls only where a trajectory ends."""
    if len(table) < 2 or not table.is_numeric(column):
        return False
    return bool(np.mean(np.diff(table.numbers([column], gaps=True)[:, 0]) > 0) > 0.8)


def _keys(table: Table, columns: list[str], time: str | None) -> list[str]:
    """The columns that tell trajectories apart: by their names, or else by their values."""
    frame = table.frame
    repeating = [
        column
        for column in columns
        if 2 * frame[column].nunique() <= len(table) and _is_discrete(table, column)
    ]
    if named := [column for column in repeating if _names_a_trajectory(column)]:
        # Trials may be numbered anew for each animal, or each setting.
        wider = ([column, *named] for column in repeating if column not in named)
        return next((keys for keys in (named, *wider) if _are_apart(table, keys, time)), named)
    for column in repeating:
        if time is None:
            blocks = (frame[column] != frame[column].shift()).sum()
            if 1 < blocks == frame[column].nunique():
                return [column]
        elif frame[time].duplicated().any():
            if not frame.duplicated([column, time]).any():
                return [column]
        elif frame[column].nunique() > 1 and (column == columns[0] or not table.is_numeric(column)):
            return [column]
    return []


def _are_apart(table: Table, keys: list[str], time: str | None) -> bool:
    """Whether each value of the keys has every time once or, with no time, one block of rows."""
    cells = table.frame[keys]
    if time is not None:
        return bool(table.frame.duplicated([*keys, time]).mean() < _REPEATED_TIMES)
    return bool((cells != cells.shift()).any(axis=1).sum() == len(cells.drop_duplicates()))


def _names_a_trajectory(column: str) -> bool:
    words = set(names.words_of(column).split()) - _COUNTING
    glued = names.key_of(column).removesuffix("id")
    return "id" in words or glued in _OWNERS or bool(words and words <= _OWNERS)


def _is_discrete(table: Table, column: str) -> bool:
    values, words = table.parse(column)
    is_whole = not (words.any() or (values[np.isfinite(values)] % 1).any())
    return is_whole or not table.is_numeric(column)


def _is_measured(table: Table, column: str) -> bool:
    counter = names.find([column], (*names.INDEX, *names.ID)) or _names_a_trajectory(column)
    if table.has_header and column == "column 1":  # pandas leaves its index without a name.
        counter = True
    return table.is_numeric(column) and not (counter and _is_discrete(table, column))


def _owners(table: Table, keys: list[str]) -> tuple[Ints, tuple[str, ...]]:
    if not keys:
        return np.zeros(len(table), int), ("0",)
    codes: dict[tuple[str, ...], int] = {}
    rows = zip(*map(table.texts, keys), strict=True)
    owners = np.array([codes.setdefault(row, len(codes)) for row in rows])
    return owners, tuple("/".join(row) for row in codes)


def _near_twins(ids: Sequence[str]) -> list[str]:
    """A note on names that may be one name typed in two ways. They may also be meant to differ."""
    alike: dict[str, list[str]] = {}
    for name in ids:
        alike.setdefault(" ".join(name.casefold().split()).rstrip(".,;"), []).append(name)
    if not (twins := [name for same in alike.values() if len(same) > 1 for name in same]):
        return []
    return [
        f"{itemize(twins)} differ only in case, spaces or a last mark, and are taken as separate "
        "trajectories. If they are not, spell them alike."
    ]


def _stamps(table: Table, column: str) -> NDArray[np.str_] | None:
    """The cells of a clock as text, unless they are numbers."""
    cells = table.frame[column]
    if cells.dtype.kind not in "mM" and table.is_numeric(column):
        return None
    return np.array(cells.astype(str).tolist(), dtype=str)


def _times(table: Table, column: str, stamps: NDArray[np.str_] | None) -> Floats:
    """Numbers as they are, and dates or times of day in seconds."""
    import pandas as pd

    if stamps is None:
        return table.numbers([column])[:, 0]
    cells = pd.Series(stamps)
    dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    spans = dates - dates.min()
    if dates.isna().all():
        spans = pd.to_timedelta(cells, errors="coerce")
    if (faulty := spans.isna().to_numpy()).any():
        row = int(faulty.argmax())
        raise InputError(
            f"{table.place(row, column)} holds {shorten(str(cells.iloc[row]))!r}; write times as "
            "numbers, or as 2024-01-31 12:00:00"
        )
    return spans.dt.total_seconds().to_numpy()
