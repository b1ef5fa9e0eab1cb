"""Where everything lies in a run folder, and its manifest. See docs/reference/run-format.md."""

import json
import math
import platform
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from importlib.metadata import PackageNotFoundError, version
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Self

from phasescope.core.atomic import is_partial, write_atomically
from phasescope.core.criterion import Criterion
from phasescope.core.errors import InputError

FORMAT_VERSION = 3

_STEP_FILE = re.compile(r"step_(-?\d+(?:\.\d+)?(?:e[-+]\d+)?)\.safetensors")
_LIBRARIES = ("phasescope", "torch", "numpy", "numba")


def is_run_folder(path: str | Path) -> bool:
    """Whether a `Recorder` has written at `path`."""
    return RunFolder(Path(path)).manifest.is_file()


def plain_step(step: float) -> float:
    """A whole step as an int, so that 3 and 3.0 are one step with one spelling."""
    return int(step) if float(step).is_integer() else float(step)


@dataclass(frozen=True)
class StepFiles:
    """A folder with one file a step."""

    path: Path

    def at(self, step: float) -> Path:
        return self.path / f"step_{plain_step(step):08}.safetensors"

    def steps(self) -> list[float]:
        names = (_STEP_FILE.fullmatch(file.name) for file in self.path.glob("step_*"))
        steps = ((plain_step(float(name[1])), name[0]) for name in names if name)
        return sorted(step for step, name in steps if name == self.at(step).name)

    def after(self, last: float) -> list[Path]:
        """The files of later steps, the newest first."""
        return [self.at(step) for step in reversed(self.steps()) if step > last]


class RunFolder:
    """The paths of one run."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = path / "run.json"
        self.config = path / "config.toml"
        self.task = path / "task.json"
        self.scalars = path / "scalars.jsonl"
        self.epoch_ends = path / "epoch_ends.jsonl"
        self.noted_checkpoints = path / "checkpoints.json"
        self.snapshots = StepFiles(path / "snapshots")
        self.weights = StepFiles(path / "weights")
        self.checkpoint = path / "checkpoint.safetensors"
        self.derived = path / "derived"
        self.report = path / "report.html"
        self.training_set = path / "training.safetensors"
        self.training_sample = path / "training-sample"
        self.training_checked = path / "training-checked"

    def probe_file(self, index: int) -> Path:
        return self.path / (f"probe_{index + 1}.safetensors" if index else "probe.safetensors")

    def derived_for(self, layer: str) -> Path:
        """A layer may be called anything, so its folder is a safe spelling and a checksum."""
        spelling = re.sub(r"[^a-z0-9]+", "-", layer.lower())[:40].strip("-") or "embeddings"
        return self.derived / f"{spelling}-{zlib.crc32(ascii(layer).encode()):08x}"

    def check_free(self, *, may_hold_run: bool) -> None:
        """Refuse a folder that holds other work. A writer that was killed leaves hidden files."""
        if not any(self.path.glob("[!.]*")):
            return
        if not self.manifest.exists():
            raise InputError(f"{self.path} holds other files; choose a new or empty folder")
        if not may_hold_run:
            raise InputError(
                f"{self.path} already holds a run; choose another folder, "
                "or ask to resume or overwrite it"
            )
        Manifest.read(self)

    def is_trained(self) -> bool:
        """Whether `config.toml` and `task.json` are our trainer's. Users choose such names too."""
        try:
            return json.loads(self.task.read_bytes()).keys() == {"input_shape", "description"}
        except (OSError, ValueError, AttributeError):
            return False

    def own_files(self) -> list[Path]:
        """The tensors and the report, which go when the run is replaced. The checkpoint comes
        first, as it vouches for the snapshots."""
        steps = (*self.snapshots.after(-math.inf), *self.weights.after(-math.inf))
        probes = takewhile(Path.exists, map(self.probe_file, count()))
        return [self.checkpoint, self.report, *steps, *probes, *self.training_files()]

    def training_files(self) -> list[Path]:
        """All that the run holds of its training data."""
        inner = filter(is_run_folder, (self.training_sample, self.training_checked))
        return [self.training_set, *(f for path in inner for f in RunFolder(path).own_files())]

    def partial_files(self) -> list[Path]:
        """What a writer that was killed may have left."""
        folders = (self.path, self.snapshots.path, self.weights.path)
        return [file for folder in folders for file in folder.glob(".*") if is_partial(file)]


@dataclass(frozen=True)
class Manifest:
    """What `run.json` says of a run. The empty text stands for no name.

    Attributes:
        unit: What a step is called.
        config: The settings that the run was recorded with, if any.
        probes: The probes' names, in order.
        layers: For each layer in order, the name of its probe.
        retrieval: Whether any probe holds queries and documents.
        criteria: For a layer, what it was declared to be judged by.
        dropped: The steps whose snapshots were dropped to save room.
        asked: For a layer, the choices of the latest scan's user. They go over `criteria`.
        trainers_best: The step whose weights the trainer itself kept as its best.
        format_version: That of the folder as it was found.
    """

    unit: str
    config: dict[str, Any] | None = None
    probes: tuple[str, ...] = ("",)
    layers: Mapping[str, str] = field(default_factory=lambda: {"": ""})
    retrieval: bool = False
    criteria: Mapping[str, Criterion] = field(default_factory=dict)
    dropped: tuple[float, ...] = ()
    asked: Mapping[str, Criterion] = field(default_factory=dict)
    trainers_best: float | None = None
    format_version: int = FORMAT_VERSION

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        if not folder.manifest.is_file():
            cause = "it has no run.json" if folder.path.exists() else "it does not exist"
            raise InputError(f"{folder.path} is not a run folder: {cause}")
        try:
            said = json.loads(folder.manifest.read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"{folder.manifest} cannot be read: {error}") from error
        found = said.get("format_version") if isinstance(said, dict) else None
        if isinstance(found, int) and found > FORMAT_VERSION:
            raise InputError(
                f"{folder.path} has format version {found}, and this phasescope reads up to "
                f"{FORMAT_VERSION}; upgrade phasescope"
            )
        if found == 1 and isinstance(said.get("unit"), str):
            return cls(said["unit"], said.get("config"), format_version=found)
        with suppress(AttributeError, KeyError, TypeError, ValueError):
            probes = tuple(said["probes"])
            layers = {layer["name"]: layer["probe"] for layer in said["layers"]}
            layers = layers or {name: name for name in probes}
            criteria, asked = (
                {layer: Criterion(**choices) for layer, choices in said.get(key, {}).items()}
                for key in ("criteria", "asked")
            )
            unit = said["unit"]
            if found and isinstance(unit, str) and probes and {*layers.values()} <= {*probes}:
                best = said.get("trainers_best")
                return cls(
                    unit=unit,
                    config=said.get("config"),
                    probes=probes,
                    layers=layers,
                    retrieval=said["retrieval"],
                    criteria=criteria,
                    dropped=tuple(map(plain_step, said.get("dropped", ()))),
                    asked=asked,
                    trainers_best=None if best is None else float(best),
                    format_version=found,
                )
        raise InputError(f"{folder.manifest} is damaged, or was not written by phasescope")

    def write(self, folder: RunFolder) -> None:
        versions = {"python": platform.python_version()}
        for library in _LIBRARIES:
            with suppress(PackageNotFoundError):
                versions[library] = version(library)
        said = {
            **vars(self),
            "criteria": {layer: asdict(each) for layer, each in self.criteria.items()},
            "asked": {layer: asdict(each) for layer, each in self.asked.items()},
            "layers": [{"name": name, "probe": probe} for name, probe in self.layers.items()],
            "seed": (self.config or {}).get("seed"),
            "versions": versions,
        }
        write_atomically(folder.manifest, json.dumps(said, indent=2, default=str) + "\n")
