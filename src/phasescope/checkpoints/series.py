"""Finding the checkpoints that a user means, in order, and the log of the run that saved them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os.path import commonpath
from pathlib import Path

import numpy as np

from phasescope.core.checkpoint import (
    TRAINER_STATE,
    WEIGHT_SUFFIXES,
    is_checkpoint,
    is_model_folder,
    newest_state,
    of_other_runs,
    time_of,
)
from phasescope.core.curve_names import is_bookkeeping, is_ours, is_rate
from phasescope.core.errors import InputError
from phasescope.core.history import Curve, History
from phasescope.readers import read_history
from phasescope.readers.weights import steps_in
from phasescope.recording import Run

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")

Source = Path | str
"""A model's folder, a file of weights, or a name on the Hugging Face hub."""


@dataclass(frozen=True)
class Checkpoint:
    """One set of weights, and its step if it is one of a run."""

    source: Source
    step: float = 0

    @property
    def name(self) -> str:
        return str(self.source)

    @property
    def is_file(self) -> bool:
        return isinstance(self.source, Path) and not self.source.is_dir()

    @property
    def location(self) -> str:
        """Where it lies, from any working directory and through any link to its folder."""
        if isinstance(self.source, str):
            return self.source
        if self.source.is_dir() and not self.source.is_symlink():
            return str(self.source.resolve())
        return str(self.source.parent.resolve() / self.source.name)


@dataclass(frozen=True)
class Series:
    """The checkpoints of one run in order, or unrelated models, which have no `unit` of time.

    Attributes:
        notes: Sentences on how the folder was understood.
        faults: Which files were too damaged to be given a step.
        base: The model that training started from, which is then the first of the checkpoints.
        log: The trainer's own curves on the checkpoints' clock, if it left any.
        name: Among several runs, what tells this one from the others. It can name a folder.
    """

    checkpoints: tuple[Checkpoint, ...]
    unit: str | None
    notes: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()
    base: Source | None = None
    log: History | None = None
    name: str = ""

    @property
    def trained(self) -> list[Source]:
        """The checkpoints without the base."""
        return [one.source for one in self.checkpoints[self.base is not None :]]

    @property
    def home(self) -> Path:
        """The folder that holds a run's checkpoints."""
        return Path(self.checkpoints[-1].location).parent


def find_runs(
    sources: Sequence[str | Path], base: str | Path | None = None, *, as_runs: bool = False
) -> list[Series]:
    """A named series for each of several trainers' folders, or else the one that all sources make.

    A trainer may save its last model beside its checkpoints. Where every source is a model, they
    are taken as models, unless they are wanted `as_runs`.
    """
    folders = [Path(source).expanduser() for source in sources]
    if len(folders) < 2 or not (as_runs or any(map(_holds_a_run, folders))):
        series = find_checkpoints(sources, base)
        if not series.unit and folders[1:] and all(map(_timed_in, folders)):
            note = "Each holds checkpoints too. To compare the whole runs, add --as-runs."
            series = replace(series, notes=(*series.notes, note))
        return [series]
    runs = []
    for folder, name in zip(folders, _names(folders), strict=True):
        if not (_timed_in(folder) and (series := find_checkpoints([folder], base)).unit):
            raise InputError(
                f"{folder} holds no run's checkpoints, so it cannot be compared with runs; give "
                "only trainers' folders, and the model that they started from as --base"
            )
        runs.append(replace(series, name=name))
    return runs


def find_checkpoints(sources: Sequence[str | Path], base: str | Path | None = None) -> Series:
    """Understand a folder of checkpoints, or several checkpoints or models named one by one."""
    if not sources:
        raise InputError("there is nothing to scan; give a folder of checkpoints")
    folder = Path(sources[0]).expanduser()
    if len(sources) == 1 and not folder.exists():
        raise InputError(f"{folder} does not exist; give a folder of checkpoints")
    inside = _in_folder(folder) if len(sources) == 1 and folder.is_dir() else []
    found: Sequence[Source] = inside or list(dict.fromkeys(map(_named, sources)))
    if not inside and (runs := list(filter(_holds_a_run, found))):
        raise InputError(
            f"{runs[0]} holds a run's checkpoints, and is no model itself; give one run's "
            "folder, or compare the runs with `phasescope scan`"
        )
    series = _as_one_run(found, may_leave_out=bool(inside), fewest=1 if base else 2)
    if series is None:
        note = "The names do not give the steps of one run, so these are ranked as separate models."
        series = Series(tuple(map(Checkpoint, found)), None, (note,))
    return _with_base(series, base)


def weights_of_run(folder: str | Path, base: str | Path | None = None) -> Series:
    """The weights that a run folder holds, and the checkpoints that it has noted."""
    run = Run(Path(folder).expanduser())
    if not (saved := run.checkpoints):
        raise InputError(f"the run {folder} has no weights; give a folder of checkpoints")
    found = [Checkpoint(_named(at.removeprefix("hf://")), step) for step, at in saved.items()]
    start = None if base is None else Checkpoint(_named(base)).location
    return _with_base(Series(tuple(c for c in found if c.location != start), run.unit), base)


def _with_base(series: Series, base: str | Path | None) -> Series:
    if base is not None:
        # Where epochs count from 0, the checkpoint of epoch 0 comes after some training.
        step = -1 if series.unit and any(not one.step for one in series.checkpoints) else 0
        first = Checkpoint(_named(base), step)
        series = replace(series, checkpoints=(first, *series.checkpoints), base=first.source)
    if len(series.checkpoints) < 2:
        raise InputError(
            f"{series.checkpoints[0].name} is the only checkpoint of its run, and advice needs "
            "two; give the folder that holds them all, or add the model that training started "
            "from as --base"
        )
    return series


def one_model(source: str | Path) -> Checkpoint:
    """A single model, by its folder, its file or its name on the hub."""
    if _holds_a_run(found := _named(source)):
        raise InputError(f"{source} holds a run's checkpoints; give one of them")
    if isinstance(found, Path) and not is_checkpoint(found) and found.is_dir():
        held = list(found.glob("[!.]*"))  # A merge of plain files is a folder with one file.
        found = held[0] if len(held) == 1 and is_checkpoint(held[0]) else found
    return Checkpoint(found)


def _in_folder(folder: Path) -> list[Path]:
    """The checkpoints in a folder. There are none if it is itself one model."""
    places = list(map(_listed, _places(folder)))
    if is_model_folder(folder):
        # A trainer saves its last model beside its checkpoints, and a model has parts of its own.
        return next(filter(None, (list(filter(time_of, paths)) for paths in places)), [])
    timed = [paths for paths in places if any(map(time_of, paths))]
    return next(filter(None, timed or places), None) or _in_folder(_only_run_below(folder))


def _holds_a_run(source: Source) -> bool:
    return isinstance(source, Path) and not is_checkpoint(source) and _timed_in(source)


def _timed_in(folder: Path) -> bool:
    """Whether a folder holds checkpoints that have a time."""
    places = (*_places(folder), *_places_below(folder))
    return any(time_of(path) for place in places for path in _listed(place))


def _names(folders: Sequence[Path]) -> list[str]:
    """The folders' own names or, if those repeat, their paths from the folder that holds all."""
    paths = [folder.resolve() for folder in folders]
    names, home = [folder.absolute().name for folder in folders], commonpath(paths)
    if len(set(names)) < len(names) or ".." in names:
        names = ["-".join(path.relative_to(home).parts) or path.name for path in paths]
    for folder, path, name in zip(folders, paths, names, strict=True):
        if paths.count(path) > 1 or names.count(name) > 1:
            raise InputError(f"{folder} cannot be told from another of the runs; give each once")
    return names


def _places(folder: Path) -> tuple[Path, ...]:
    return folder, folder / "checkpoints", folder / "weights"


def _places_below(folder: Path) -> tuple[Path, ...]:
    """Lightning keeps each run's checkpoints further down, as in lightning_logs/version_0."""
    return *folder.glob("*/checkpoints"), *folder.glob("*/*/checkpoints")


def _listed(folder: Path) -> list[Path]:
    return sorted(filter(is_checkpoint, folder.glob("[!.]*")))


def _only_run_below(folder: Path) -> Path:
    runs = sorted(place.parent for place in _places_below(folder) if _listed(place))
    if not runs:
        raise InputError(
            f"{folder} holds no checkpoints; expected model folders such as checkpoint-500, or "
            f"files that end in {', '.join(WEIGHT_SUFFIXES)}"
        )
    if len(runs) > 1:
        raise InputError(
            f"{folder} holds {len(runs):,} runs; give one of them, such as {runs[-1]}, or several"
        )
    return runs[0]


def _named(source: str | Path) -> Source:
    if (path := Path(source).expanduser()).exists():
        return path
    name = str(source)
    if isinstance(source, Path) or name.endswith(WEIGHT_SUFFIXES) or not _HUB_NAME.fullmatch(name):
        raise InputError(f"{source} does not exist; give a checkpoint, or a model's hub name")
    return name


def _as_one_run(found: Sequence[Source], *, may_leave_out: bool, fewest: int) -> Series | None:
    """The checkpoints in time, or None if they are not one run."""
    paths = [source for source in found if isinstance(source, Path)]
    if len(paths) < len(found) or len({path.parent.resolve() for path in paths}) > 1:
        return None
    times = {path: time for path in paths if (time := time_of(path))}
    damaged = []
    if any(time.lag for time in times.values()):  # Each of Lightning's files holds its step.
        stepped = {path for path, time in times.items() if time.unit == "step"}
        damaged = [path for path in paths if path.suffix == ".ckpt" and path not in stepped]
    untimed = [path for path in paths if path not in times and path not in damaged]
    times = {path: time for path, time in times.items() if path not in damaged}
    states = list(filter(Path.is_file, (path / TRAINER_STATE for path in times)))
    state = newest_state(states) if states else None
    foreign = of_other_runs(times, state) if state else []
    units = {time.unit or "step" for time in times.values()}
    if len(units) != 1 or len(times) < fewest or ((untimed or foreign) and not may_leave_out):
        return None
    unit, at = units.pop(), dict[int, Path]()
    for path in sorted(times.keys() - foreign, key=lambda path: (_may_be_a_copy(path), path)):
        if (first := at.setdefault(times[path].number, path)) != path and not _may_be_a_copy(path):
            raise InputError(
                f"{first} and {path} are both of {unit} {times[path].number}; name the "
                "checkpoints of one run only, for example with a pattern such as model-*.pt"
            )
    left_out = {"the name gives no time": untimed, "an earlier run saved them": foreign}
    notes = [
        f"Left out, since {why}: {', '.join(map(str, x))}." for why, x in left_out.items() if x
    ]
    faults = [f"{path} cannot be loaded: it is cut off or damaged" for path in damaged]
    checkpoints = tuple(Checkpoint(at[step], step) for step in sorted(at))
    return _with_log(Series(checkpoints, unit, tuple(notes), tuple(faults)), state)


def _may_be_a_copy(path: Path) -> bool:
    """Lightning saves the weights of one step again, as `last.ckpt` or `best.ckpt`."""
    return path.suffix == ".ckpt" and "step" not in path.name


def _with_log(series: Series, state: Path | None) -> Series:
    """Add Hugging Face's trainer state, or Lightning's metrics.csv. Neither is needed."""
    homes = [series.home, series.home.parent][: 2 if series.home.name == "checkpoints" else 1]
    files = (file for file in (state, *(home / "metrics.csv" for home in homes)) if file)
    if (file := next(filter(Path.is_file, files), None)) is None:
        return series
    try:
        log = read_history(file)
    except InputError as error:
        return replace(series, notes=(*series.notes, f"The trainer's log is left out: {error}."))
    if log.unit != series.unit:
        return series
    # The log may list a checkpoint a little before or after the number in its name.
    steps = {Path(checkpoint.source): checkpoint.step for checkpoint in series.checkpoints}
    pairs = sorted((row, steps[path] - row) for path, row in steps_in(log, steps).items())
    rows, shifts = zip(*pairs or [(0, 0)], strict=True)
    curves = {
        "loss" if name == log.loss_name else name: Curve(at + np.interp(at, rows, shifts), values)
        for name, (at, values) in log.scalars.items()
        if is_rate(name) or not (is_bookkeeping(name) or is_ours(name))
    }
    if (best := log.trainers_best) is not None:
        best += float(np.interp(best, rows, shifts))
    log = replace(log, scalars=curves, trainers_best=best)
    notes = (*series.notes, f"The trainer's log is {file}.")
    return replace(series, log=log, notes=notes) if curves else series
