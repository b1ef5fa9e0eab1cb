"""The runs that earlier commands left in a sweep's folder, which its summary takes in too."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from phasescope.recording.folder import RunFolder
from phasescope.training.config import Config, load_config
from phasescope.training.sweep.outcome import RunTimes
from phasescope.training.sweep.plan import Job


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
