"""Where everything lies in a run folder, and its manifest. See docs/reference/run-format.md."""

import json
import platform
import re
import shutil
import zlib
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from phasescope.core.atomic import PARTIAL_SUFFIX, write_atomically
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
        return sorted(plain_step(float(name[1])) for name in names if name)

    def drop_after(self, last: float) -> None:
        for step in reversed(self.steps()):
            if step > last:
                self.at(step).unlink()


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
        self.lock = path / ".lock"
        self.lease = path / ".lease"

    def probe_file(self, index: int) -> Path:
        return self.path / f"probe_{index + 1}.safetensors" if index else self.probe

    def derived_for(self, layer: str) -> Path:
        """A layer may be called anything, so its folder is a safe spelling and a checksum."""
        spelling = re.sub(r"[^a-z0-9]+", "-", layer.lower())[:40].strip("-") or "embeddings"
        return self.derived / f"{spelling}-{zlib.crc32(ascii(layer).encode()):08x}"

    def is_empty(self) -> bool:
        """Hidden files do not count: a writer that was killed at once leaves only those."""
        return not self.path.is_dir() or all(f.name.startswith(".") for f in self.path.iterdir())

    def write_manifest(self, unit: str, config: dict[str, Any] | None, layout: Layout) -> None:
        """A run that version 1 can describe is written as version 1, so older releases open it."""
        manifest = {
            "format_version": 1 if layout.is_plain else FORMAT_VERSION,
            "unit": unit,
            **({} if layout.is_plain else layout.to_json()),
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

    def drop_report(self) -> None:
        """Call before snapshots change. `derived/` can stay, as it is keyed by their content."""
        self.report.unlink(missing_ok=True)

    def drop_partial_files(self) -> None:
        for folder in (self.path, self.snapshots.path, self.weights.path):
            for file in folder.glob(f".*{PARTIAL_SUFFIX}"):
                file.unlink(missing_ok=True)

    def clear(self) -> None:
        """Remove the run's own files and no others. The checkpoint goes first, as it vouches for
        the snapshots; the manifest stays, so that the folder is a run at every moment."""
        self.checkpoint.unlink(missing_ok=True)
        self.drop_report()
        shutil.rmtree(self.derived, ignore_errors=True)
        self.snapshots.drop_after(-float("inf"))
        self.weights.drop_after(-float("inf"))
        notes = (self.scalars, self.epoch_ends, self.noted_checkpoints, self.config, self.task)
        for file in (*notes, *takewhile(Path.exists, map(self.probe_file, count()))):
            file.unlink(missing_ok=True)


def _installed_versions() -> dict[str, str]:
    versions = {}
    for library in _LIBRARIES:
        try:
            versions[library] = version(library)
        except PackageNotFoundError:
            continue
    return versions
