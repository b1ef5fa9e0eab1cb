"""A folder of results: measure what is missing, then draw and judge what is there.

results.json                      marks the folder as ours
report.html                       the scorecard
runs/                             training runs, named by a hash of their configuration
SCALE/shared/                     sweeps and partial measurements
SCALE/NAME/                       data.npz, verdicts.json, and each figure as PNG and PDF
"""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from phasescope.core.atomic import write_atomically
from phasescope.core.errors import InputError
from phasescope.papers.catalogue import AREAS, find_experiments
from phasescope.papers.context import SCALES, Context, Scale
from phasescope.papers.experiment import Cause, Claim, Experiment, Ruling
from phasescope.papers.storage import Data, load_data, save_data
from phasescope.papers.style import save_figure

_MARKER = "results.json"
_DATA = "data.npz"
# The file by which `analyze` marks a folder as its own.
_ANALYSIS_RECORD = "analysis.json"


class Judgement(NamedTuple):
    """A claim, its verdict, and the figures behind that."""

    claim: Claim
    verdict: Ruling
    measured: str


@dataclass(frozen=True)
class ExperimentResult:
    """What an experiment showed at one scale. One that was not measured has no folder."""

    experiment: Experiment
    scale: Scale
    judgements: tuple[Judgement, ...]
    folder: Path | None = None
    seconds: float | None = None

    @classmethod
    def unmeasured(cls, experiment: Experiment, scale: Scale, reason: str) -> "ExperimentResult":
        """No verdict on any claim, and why."""
        judgements = (Judgement(claim, Ruling.NOT_RUN, reason) for claim in experiment.claims)
        return cls(experiment, scale, tuple(judgements))

    @property
    def size(self) -> str:
        """What this scale runs, in words."""
        return self.experiment.sizes[self.scale].description

    @property
    def command(self) -> str:
        """The command line that gives this result."""
        scale = "" if self.scale == "standard" else f" --scale {self.scale}"
        data = " --data DIR" if self.experiment.data_set else ""
        return f"phasescope reproduce {self.experiment.name}{scale}{data}"

    @property
    def figures(self) -> list[Path]:
        """The PNG files. Each has a PDF beside it."""
        if self.folder is None:
            return []
        return [self.folder / f"{name}.png" for name in self.experiment.figures]

    def explain(self, judgement: Judgement) -> tuple[Cause | None, str]:
        """The cause of a claim's difference and the reason for it, if the claim differs."""
        if judgement.verdict is not Ruling.DIFFERS:
            return None, ""
        return judgement.claim.explain(self.scale)

    def to_json(self) -> dict[str, Any]:
        """The result as plain values."""
        return {
            "name": self.experiment.name,
            "scale": self.scale,
            "size": self.size,
            "seconds": self.seconds,
            "figures": [str(path) for path in self.figures],
            "claims": [self._claim_json(judgement) for judgement in self.judgements],
        }

    def _claim_json(self, judgement: Judgement) -> dict[str, Any]:
        (claim, verdict, measured), (cause, why) = judgement, self.explain(judgement)
        return {
            "source": claim.source,
            "statement": claim.statement,
            "rule": claim.rule,
            "measured": measured,
            "verdict": verdict.value,
            "ours": claim.ours,
            "cause": cause and cause.value,
            "why": why or None,
        }


Outcome = ExperimentResult
"""Another name for `ExperimentResult`, which released programs import."""


def check_folder(out: Path, *, must_exist: bool = False) -> None:
    """Refuse a folder that holds anything but results, without touching it.

    `analyze` also writes under `results/` by default, into subfolders that can stay where they are.
    """
    if (out / _MARKER).exists():
        return
    if must_exist:
        raise InputError(f"{out} holds no results; give the --out of an earlier run")
    if out.exists() and not (out.is_dir() and all(map(_is_analysis, out.glob("[!.]*")))):
        raise InputError(f"{out} holds other work; give an empty or new folder as --out")


def run_experiment(
    experiment: Experiment, context: Context, *, again: bool = False
) -> ExperimentResult:
    """Measure, unless that was done before, and write the figures and the verdicts.

    With `again` the measurement is repeated, though it still reuses finished runs and parts.
    """
    check_folder(context.out)
    write_atomically(context.out / _MARKER, json.dumps({"format": 1}))
    folder = context.out / context.scale / experiment.name
    saved = None if again else _saved(experiment, context.scale, folder)
    if saved is None:
        began = time.monotonic()
        data = experiment.measure(context)
        size = experiment.sizes[context.scale].description
        save_data(folder / _DATA, {"size": size, "seconds": time.monotonic() - began, "of": data})
        saved = load_data(folder / _DATA)
    outcome = _conclude(experiment, context.scale, folder, saved, redraw=True)
    write_atomically(folder / "verdicts.json", json.dumps(outcome.to_json(), indent=2))
    return outcome


def saved_outcome(experiment: Experiment, out: Path) -> ExperimentResult | None:
    """The outcome at the largest scale at which `out` holds a measurement."""
    for scale in reversed(SCALES):
        folder = out / scale / experiment.name
        if (saved := _saved(experiment, scale, folder)) is not None:
            return _conclude(experiment, scale, folder, saved, redraw=False)
    return None


def gather_outcomes(out: Path, fresh: Sequence[ExperimentResult]) -> list[ExperimentResult]:
    """All that `out` holds, each at its largest scale, and what `fresh` could not measure."""
    by_name = {outcome.experiment.name: outcome for outcome in fresh}
    names = {*by_name, *(path.parent.name for path in out.glob(f"*/*/{_DATA}"))}
    areas = [area for area in AREAS if any(name.startswith(f"{area}-") for name in names)]
    outcomes = (
        saved_outcome(experiment, out) or by_name.get(experiment.name)
        for area in areas
        for experiment in find_experiments(area)
    )
    return [outcome for outcome in outcomes if outcome is not None]


def _is_analysis(path: Path) -> bool:
    return (path / _ANALYSIS_RECORD).is_file()


def _saved(experiment: Experiment, scale: Scale, folder: Path) -> Data | None:
    if not (folder / _DATA).exists():
        return None
    saved = load_data(folder / _DATA)
    return saved if saved["size"] == experiment.sizes[scale].description else None


def _conclude(
    experiment: Experiment, scale: Scale, folder: Path, saved: Data, *, redraw: bool
) -> ExperimentResult:
    for name, draw in experiment.figures.items():
        if redraw or not (folder / f"{name}.png").exists():
            save_figure(folder / name, partial(draw, saved["of"]))
    judgements = (Judgement(each, *each.decide(saved["of"], scale)) for each in experiment.claims)
    return ExperimentResult(experiment, scale, tuple(judgements), folder, saved["seconds"])
