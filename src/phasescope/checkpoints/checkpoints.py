"""Finding the checkpoints that a user means, and the step of each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from phasescope.core.errors import InputError
from phasescope.core.pickles import outline_of

WEIGHT_SUFFIXES = (".ckpt", ".pt", ".pth", ".pth.tar", ".bin", ".safetensors")
MODEL_MARKERS = ("modules.json", "adapter_config.json", "config.json")

# A number is a time only if a word says so, since `seed-2` and `resnet50` are no steps. Lightning's
# names hold an epoch and a step, so the finer unit is tried first.
_WORDS = (
    ("step", "steps?|iter(?:ation)?s?|updates?"),
    ("epoch", "epochs?|ep"),
    ("step", "checkpoint|ckpt|chkpt|snapshot|model|weights|^"),
)
_TIMES = [
    (unit, re.compile(rf"(?<![a-z])(?:{words})[-_=]?(\d+)(k?)(?![a-z\d]|\.\d)"))
    for unit, words in _WORDS
]
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")

Time = tuple[str, int]  # A unit, and a count of it.


@dataclass(frozen=True)
class Checkpoint:
    """One set of weights: a model's folder, a file, or a name on the Hugging Face hub."""

    source: Path | str
    name: str
    step: float | None = None

    @property
    def is_file(self) -> bool:
        return isinstance(self.source, Path) and not self.source.is_dir()

    @property
    def location(self) -> str:
        """Where it lies, from any working directory."""
        return str(self.source.absolute()) if isinstance(self.source, Path) else self.source


@dataclass(frozen=True)
class Series:
    """The checkpoints of one run in order, or unrelated models, which have no `unit` of time.

    `faults` says which files were too damaged to be given a step.
    """

    checkpoints: tuple[Checkpoint, ...]
    unit: str | None
    notes: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()


def find_checkpoints(sources: Sequence[str | Path], base: str | Path | None = None) -> Series:
    """Understand a folder of checkpoints, or several checkpoints or models named one by one."""
    if not sources:
        raise InputError("there is nothing to scan; give a folder of checkpoints")
    folder = Path(sources[0]).expanduser()
    if len(sources) == 1 and not folder.exists():
        raise InputError(f"{folder} does not exist; give a folder of checkpoints")
    inside = _in_folder(folder) if len(sources) == 1 and folder.is_dir() else []
    found = inside or list(dict.fromkeys(map(_named, sources)))
    series = _in_time(found, may_leave_out=bool(inside), fewest=1 if base else 2)
    if series is None:
        note = "The names do not give the steps of one run, so these are ranked as separate models."
        series = Series(tuple(found), None, (note,))
    if base is not None:
        series = _with_base(series, _named(base))
    if len(series.checkpoints) < 2:
        raise InputError(
            f"{found[0].name} is the only checkpoint, and advice needs two; give the folder that "
            "holds them all, or add the model that training started from as --base"
        )
    return series


def _in_folder(folder: Path) -> list[Checkpoint]:
    """The checkpoints in a folder. There are none if it is itself one model."""
    is_model = _is_model_folder(folder)
    for place in (folder, folder / "checkpoints", folder / "weights"):
        paths = sorted(path for path in place.glob("[!.]*") if _is_checkpoint(path))
        # A trainer saves its last model beside its checkpoints, and a model has parts of its own.
        paths = [path for path in paths if not is_model or _time_in(path)]
        if paths:
            return [Checkpoint(path, str(path)) for path in paths]
    return [] if is_model else _in_folder(_only_run_below(folder))


def _only_run_below(folder: Path) -> Path:
    """Lightning keeps each run's checkpoints further down, as in lightning_logs/version_0."""
    places = (*folder.glob("*/checkpoints"), *folder.glob("*/*/checkpoints"))
    runs = sorted(one.parent for one in places if any(map(_is_checkpoint, one.glob("[!.]*"))))
    if not runs:
        raise InputError(
            f"{folder} holds no checkpoints; expected model folders such as checkpoint-500, or "
            f"files that end in {', '.join(WEIGHT_SUFFIXES)}"
        )
    if len(runs) > 1:
        raise InputError(f"{folder} holds {len(runs):,} runs; give one of them, such as {runs[-1]}")
    return runs[0]


def _is_model_folder(path: Path) -> bool:
    """A lone config.json may hold the settings of any experiment."""
    has_weights = any(path.glob("*model*.safetensors")) or any(path.glob("*_model*.bin"))
    return (path / "modules.json").exists() or (
        has_weights and any((path / marker).exists() for marker in MODEL_MARKERS)
    )


def _is_checkpoint(path: Path) -> bool:
    if path.is_dir():  # One that lost its files must be reported, so its name is enough.
        return _is_model_folder(path) or bool(re.fullmatch(r"checkpoint-\d+", path.name))
    return path.name.lower().endswith(WEIGHT_SUFFIXES)


def _named(source: str | Path) -> Checkpoint:
    if (path := Path(source).expanduser()).exists():
        return Checkpoint(path, str(path))
    name = str(source)
    if isinstance(source, Path) or name.endswith(WEIGHT_SUFFIXES) or not _HUB_NAME.fullmatch(name):
        raise InputError(f"{source} does not exist; give a checkpoint, or a model's hub name")
    return Checkpoint(name, name)


def _time_in(source: Path | str) -> Time | None:
    """The unit and the time that a checkpoint's name gives."""
    if isinstance(source, Path):
        for unit, pattern in _TIMES:
            if match := pattern.search(source.name.lower()):
                return unit, int(match[1]) * (1000 if match[2] else 1)
    return None


def _in_time(found: list[Checkpoint], *, may_leave_out: bool, fewest: int) -> Series | None:
    """The checkpoints as one run, or None if they are not one."""
    if len({Path(checkpoint.location).parent for checkpoint in found}) > 1:
        return None
    times = {checkpoint: _time_in(checkpoint.source) for checkpoint in found}
    faults = []
    for checkpoint, stored in _lightnings_steps(times).items():
        del times[checkpoint]
        if stored is None:
            faults.append(f"{checkpoint.name} cannot be loaded: it is cut off or damaged")
        elif ("step", stored) not in times.values():  # Or else it is a copy of another.
            times[checkpoint] = ("step", stored)
    timed = {checkpoint: time for checkpoint, time in times.items() if time}
    others = [checkpoint.name for checkpoint in times if checkpoint not in timed]
    units = {unit for unit, _ in timed.values()}
    if len(units) != 1 or len(timed) < fewest or (others and not may_leave_out):
        return None
    at: dict[int, Checkpoint] = {}
    for checkpoint, (unit, step) in timed.items():
        if step in at:
            raise InputError(
                f"{at[step].name} and {checkpoint.name} are both of {unit} {step}; name the "
                "checkpoints of one run only, for example with a pattern such as model-*.pt"
            )
        at[step] = replace(checkpoint, step=step)
    notes = (f"Left out, since the name gives no time: {', '.join(others)}.",) if others else ()
    return Series(tuple(at[step] for step in sorted(at)), units.pop(), notes, tuple(faults))


def _lightnings_steps(times: dict[Checkpoint, Time | None]) -> dict[Checkpoint, int | None]:
    """Lightning's files know their step, also those called `last.ckpt` or `epoch=3.ckpt`.

    Among such files, one whose step cannot be read is damaged.
    """
    files = [c for c in times if c.is_file and c.name.endswith(".ckpt")]
    steps = {c: outline_of(Path(c.source)).numbers.get("global_step") for c in files}
    if all(step is None for step in steps.values()):
        return {}
    return {c: step for c, step in steps.items() if "step" not in Path(c.name).name}


def _with_base(series: Series, base: Checkpoint) -> Series:
    if series.unit is not None:
        # Where epochs count from 0, the checkpoint of epoch 0 comes after some training.
        base = replace(base, step=0 if series.checkpoints[0].step else -1)
    return replace(series, checkpoints=(base, *series.checkpoints))
