"""Which runs a sweep is made of, and the folder that they go to."""

import json
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import isfinite
from pathlib import Path
from typing import Any

from phasescope.core.atomic import write_atomically
from phasescope.core.errors import InputError
from phasescope.recording.folder import RunFolder
from phasescope.training.config import Config, load_config
from phasescope.training.sweep.timing import RunTimes

FORMAT_VERSION = 1
MANIFEST = "sweep.json"
# Far more than a cluster gets through in a day; a larger grid is a slip of the keyboard.
MAX_RUNS = 100_000

_UNSAFE_IN_A_NAME = re.compile(r"[^\w.=+-]")


@dataclass(frozen=True)
class Job:
    """One run of a sweep: all that a worker needs.

    Attributes:
        settings: The values of the swept keys, which name its group.
        config: The whole config, with those values and its seed.
        folder: Its run folder, as an absolute path.
        stop_after: Epochs to go on for after the transition, or None to run to the end.
        report: Whether to write the run's own report.
    """

    settings: Mapping[str, Any]
    config: Config
    folder: Path
    stop_after: float | None = None
    report: bool = True

    @property
    def manifest(self) -> Path:
        """The sweep's manifest, by which a worker can tell that it sees the same disk."""
        return self.folder.parents[1] / MANIFEST


def plan(
    config: Config,
    grid: Mapping[str, Sequence[Any]],
    seeds: int,
    out: Path,
    *,
    stop_after: float | None = None,
    reports: bool = True,
) -> list[Job]:
    """A job for every combination of the grid's values and every seed, counted from the config's.

    Jobs come seed by seed, so a sweep that is cut short has covered its groups evenly.
    """
    _check(grid, seeds, stop_after)
    groups = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    if len(groups) * seeds > MAX_RUNS:
        raise InputError(f"that is {len(groups) * seeds:,} runs; a sweep takes up to {MAX_RUNS:,}")
    configs = [config.updated(settings) for settings in groups]
    if len({group.to_toml() for group in configs}) < len(configs):
        raise InputError(f"{dict(grid)} gives the same setting twice; list each value once")
    runs = out.resolve() / "runs"
    return [
        Job(values, group.updated({"seed": seed}), runs / _name(values, seed), stop_after, reports)
        for seed in range(config.seed, config.seed + seeds)
        for values, group in zip(groups, configs, strict=True)
    ]


def write_manifest(out: Path, config: Config, stop_after: float | None) -> None:
    """Begin a sweep in `out`, or check that the one there is the same.

    The grid and the seeds are not compared, so that a sweep can be given more of either.
    """
    settings = config.flat() | {"stop_after": stop_after}
    del settings["seed"]
    if (out / MANIFEST).is_file():
        recorded = _read_settings(out / MANIFEST)
    elif out.is_file() or any(not file.name.startswith(".") for file in out.glob("*")):
        raise InputError(f"{out} holds other work; choose a new or empty folder")
    else:
        recorded = {}
    if not recorded or not any(out.glob("runs/*")):  # With no run yet, a typo can be mended.
        manifest = {"format_version": FORMAT_VERSION, "settings": settings}
        write_atomically(out / MANIFEST, json.dumps(manifest, indent=2) + "\n")
        return
    for key in sorted(recorded.keys() & settings.keys()):
        if recorded[key] != settings[key]:
            raise InputError(
                f"{out} holds a sweep whose {key} is {recorded[key]}, not {settings[key]}; "
                "repeat its settings to go on with it, or choose another folder"
            )


def _check(grid: Mapping[str, Sequence[Any]], seeds: int, stop_after: float | None) -> None:
    if seeds < 1:
        raise InputError(f"the number of seeds must be 1 or more, not {seeds}")
    if stop_after is not None and not (isfinite(stop_after) and stop_after >= 0):
        raise InputError(f"the epochs to stop after must be 0 or more, not {stop_after}")
    if "seed" in grid:
        raise InputError("seed cannot be in the grid; give the number of seeds instead")
    for key, values in grid.items():
        if isinstance(values, str) or not len(values):
            raise InputError(f"{key} needs a list of one or more values, not {values!r}")


def _name(settings: Mapping[str, Any], seed: int) -> str:
    def part(key: str, value: Any) -> str:
        whole = isinstance(value, float) and value.is_integer()
        text = f"{key}={int(value) if whole else value}"
        safe = _UNSAFE_IN_A_NAME.sub("", text)[:48]
        return text if safe == text else f"{safe}-{zlib.crc32(text.encode()):08x}"

    return "_".join([*(part(key, settings[key]) for key in sorted(settings)), f"seed={seed}"])


def _read_settings(manifest: Path) -> dict[str, Any]:
    try:
        recorded = json.loads(manifest.read_bytes())
        version, settings = int(recorded["format_version"]), dict(recorded["settings"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{manifest} is damaged ({error!r}); restore or remove it") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{manifest} has the newer format version {version}; upgrade phasescope")
    return settings


def with_stored_runs(jobs: Sequence[Job]) -> list[Job]:
    """`jobs`, and then one for every other finished run beside them.

    Each names every setting that any of them varies, so that all can be compared in one table.
    """
    planned = {job.folder for job in jobs}
    others = [
        _job_of(folder)
        for folder in sorted(jobs[0].folder.parent.glob("*"))
        if folder not in planned and RunFolder(folder).config.is_file() and RunTimes.load(folder)
    ]
    if not others:
        return list(jobs)
    keys = dict.fromkeys(key for job in (*jobs, *others) for key in job.settings)
    # A run may be there twice: with a setting left at its default, and with it swept to that value.
    unique: dict[tuple[str, int], Job] = {}
    for job in (*jobs, *sorted(others, key=lambda job: job.config.seed)):
        settings = {key: _setting(job.config, key) for key in keys}
        unique.setdefault((repr(settings), job.config.seed), replace(job, settings=settings))
    return list(unique.values())


def _job_of(folder: Path) -> Job:
    """The swept keys are read from the folder's name, as in `alpha=0.1_optimizer.lr=1_seed=0`."""
    config = load_config(RunFolder(folder).config)
    known = "|".join(re.escape(key) for key in ("alpha", *config.flat()) if key != "seed")
    settings = {key: _setting(config, key) for key in re.findall(f"(?:^|_)({known})=", folder.name)}
    return Job(settings, config, folder, report=(folder / "report.html").exists())


def _setting(config: Config, key: str) -> Any:
    return config.alpha if key == "alpha" else config.flat().get(key)
