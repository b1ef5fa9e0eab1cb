"""The curves that the trainer logged beside its checkpoints."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from phasescope.checkpoints.checkpoints import Series
from phasescope.core.errors import InputError
from phasescope.core.history import Curve
from phasescope.readers import read_history

_OF_THE_MACHINE = ("_runtime", "_per_second", "_time", "_tokens_seen", "_flos")


class Log(NamedTuple):
    curves: dict[str, Curve]
    notes: tuple[str, ...] = ()


def find_log(series: Series) -> Log:
    """Hugging Face's newest trainer state, or Lightning's metrics.csv. Neither is needed."""
    notes: tuple[str, ...] = ()
    for file in filter(Path.is_file, _candidates(series)):
        try:
            history = read_history(file)
        except InputError as error:
            notes = notes or (f"The trainer's log is left out: {error}.",)
            continue
        curves = {
            "loss" if name == history.loss_name else name: curve
            for name, curve in history.scalars.items()
            if not name.endswith(_OF_THE_MACHINE) and "phasescope/" not in name
        }
        if curves and history.unit == series.unit:
            return Log(curves, (f"The trainer's log is {file}.",))
    return Log({}, notes)


def _candidates(series: Series) -> Iterator[Path]:
    paths = [Path(checkpoint.source) for checkpoint in reversed(series.checkpoints)]
    yield from (path / "trainer_state.json" for path in paths)
    yield paths[0].parent / "metrics.csv"
    if paths[0].absolute().parent.name == "checkpoints":
        yield paths[0].absolute().parent.parent / "metrics.csv"
