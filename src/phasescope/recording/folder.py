"""Where everything lies in a run folder, and its manifest. See docs/reference/run-format.md."""

import json
import math
import platform
import re
import zlib
from dataclasses import asdict, dataclass
from importlib.metadata import PackageNotFoundError, version
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from phasescope.core.atomic import PARTIAL_SUFFIX, write_atomically
from phasescope.core.criterion import Criterion
from phasescope.core.errors import InputError
from phasescope.recording.layers import Layout

FORMAT_VERSION = 2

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
        self.probe = path / "probe.safetensors"
        self.scalars = path / "scalars.jsonl"
        self.epoch_ends = path / "epoch_ends.jsonl"
        self.noted_checkpoints = path / "checkpoints.json"
        self.snapshots = StepFiles(path / "snapshots")
        self.weights = StepFiles(path / "weights")
        self.checkpoint = path / "checkpoint.safetensors"
        self.derived = path / "derived"
        self.report = path / "report.html"

    def probe_file(self, index: int) -> Path:
        return self.path / f"probe_{index + 1}.safetensors" if index else self.probe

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
        self.read_manifest()

    def write_manifest(
        self,
        unit: str,
        config: dict[str, Any] | None,
        layout: Layout,
        criteria: dict[str, Criterion],
    ) -> None:
        manifest = {
            "format_version": FORMAT_VERSION,
            "unit": unit,
            **layout.to_json(),
            "criteria": {layer: asdict(each) for layer, each in criteria.items() if each.chosen_by},
            "seed": (config or {}).get("seed"),
            "config": config,
            "versions": {"python": platform.python_version(), **_installed_versions()},
        }
        write_atomically(self.manifest, json.dumps(manifest, indent=2, default=str) + "\n")

    def read_manifest(self) -> dict[str, Any]:
        if not self.manifest.is_file():
            cause = "it has no run.json" if self.path.exists() else "it does not exist"
            raise InputError(f"{self.path} is not a run folder: {cause}")
        try:
            manifest = json.loads(self.manifest.read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"{self.manifest} cannot be read: {error}") from error
        found = manifest.get("format_version") if isinstance(manifest, dict) else None
        if isinstance(found, int) and found > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {found}, and this phasescope reads up to "
                f"{FORMAT_VERSION}; upgrade phasescope"
            )
        if found not in (1, FORMAT_VERSION) or not isinstance(manifest.get("unit"), str):
            raise InputError(f"{self.manifest} is damaged, or was not written by phasescope")
        return manifest

    def drop_partial_files(self) -> None:
        for folder in (self.path, self.snapshots.path, self.weights.path):
            for file in folder.glob(f".*{PARTIAL_SUFFIX}"):
                file.unlink(missing_ok=True)

    def is_trained(self) -> bool:
        """Whether `config.toml` and `task.json` are our trainer's. Users choose such names too."""
        try:
            return self.task.read_text("utf-8").startswith('{\n  "input_shape"')
        except (OSError, ValueError):
            return False

    def own_files(self) -> list[Path]:
        """All that goes when the run is replaced. The checkpoint comes first, as it vouches for
        the snapshots. The manifest stays, so that the folder is a run at every moment."""
        steps = (*self.snapshots.after(-math.inf), *self.weights.after(-math.inf))
        probes = takewhile(Path.exists, map(self.probe_file, count()))
        return [self.checkpoint, self.report, *steps, *probes]


def _installed_versions() -> dict[str, str]:
    versions = {}
    for library in _LIBRARIES:
        try:
            versions[library] = version(library)
        except PackageNotFoundError:
            continue
    return versions
