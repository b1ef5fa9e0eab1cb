"""The work of one scan: which folders it writes, and which checkpoints it has yet to embed."""

import hashlib
import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Self

from phasescope.analysis.quality import Ranking, rank
from phasescope.checkpoints.checkpoints import Checkpoint, Series
from phasescope.checkpoints.embedder import Embedder
from phasescope.checkpoints.folder import Scan
from phasescope.checkpoints.trainer_log import Log, find_log
from phasescope.core import wording
from phasescope.core.errors import InputError
from phasescope.recording import Examples, Output, Run, is_run_folder
from phasescope.recording.folder import RunFolder
from phasescope.recording.output import spare

_MODELS = "models"  # Unrelated models differ in width, so each gets a run folder in here.


@dataclass(frozen=True, eq=False)
class Plan:
    """One `Scan` for the checkpoints of a run, or one for each of several unrelated models."""

    series: Series
    scans: tuple[Scan, ...]
    output: Output  # It is held from `of` on, and the caller closes it.
    afresh: bool

    @classmethod
    def of(
        cls,
        series: Series,
        probes: Mapping[str, Examples],
        embedder: Embedder,
        out: str | Path | None,
        *,
        overwrite: bool,
    ) -> Self:
        """Without `out`, take the first folder under results/ that is free or holds this scan."""
        first = next(iter(probes.values()))
        if series.unit is None and not (first.probe.labels or first.probe.retrieval):
            raise InputError(
                f"{first.path} has no labels, so models cannot be ranked on it; give a probe with "
                "labels, or with queries and documents"
            )
        log = find_log(series) if series.unit else Log({})
        inputs = [*(c.source for c in series.checkpoints), *(p.path for p in probes.values())]

        def plan_in(output: Output) -> Self:
            whole = Scan(series, probes, embedder, log, output.path, output)
            return cls(series, (whole,) if series.unit else _one_each(whole), output, overwrite)

        if out is None:
            home = Path(series.checkpoints[-1].location).parent.name if series.unit else _MODELS
            stem = Path("results", f"scan-{home}")
            return plan_in(
                Output.first_free(stem, lambda one: not plan_in(one)._obstacle(), inputs=inputs)
            )
        with ExitStack() as stack:
            plan = plan_in(stack.enter_context(Output(out, inputs=inputs)))
            if obstacle := plan._obstacle():
                raise InputError(obstacle)
            stack.pop_all()
        return plan

    @property
    def out(self) -> Path:
        return self.output.path

    @property
    def notes(self) -> list[str]:
        """Sentences on how the input was understood, and on what was embedded before."""
        checkpoints, unit, scan = self.series.checkpoints, self.series.unit, self.scans[0]
        first, last = (wording.step(one.step or 0) for one in (checkpoints[0], checkpoints[-1]))
        span = f"checkpoints, from {unit} {first} to {last}" if unit else "models"
        done = len(checkpoints) - self._pending()
        return [
            f"Found {len(checkpoints):,} {span}."
            + (f" {self.out} holds the embeddings of {done:,} already." if done else ""),
            *self.series.notes,
            *scan.log.notes,
            *(f"The probe {file.path}: {file.note}" for file in scan.probes.values()),
        ]

    def carry_out(
        self, *, skip_broken: bool, progress: Callable[[int, int, str], object] | None
    ) -> list[str]:
        """Embed all that can be embedded, and return any cautions for the user."""
        total, counter = self._pending(), count()
        report = progress or (lambda *_: None)
        faults = list(self.series.faults)
        for scan in self.scans:
            faults += scan.update(
                afresh=self.afresh, starting=lambda one: report(next(counter), total, one.name)
            )
        report(total, total, "")
        whole = len(self.series.checkpoints) + len(self.series.faults) - len(faults)
        if faults and not (skip_broken and whole >= 2):
            more = f" Nor can {len(faults) - 1:,} more." if faults[1:] else ""
            kept = f" The other embeddings are kept in {self.out}." if whole else ""
            way_out = " To go on without it, add --skip-broken." if whole >= 2 else ""
            raise InputError(f"{faults[0]}.{more}{kept}{way_out}".removesuffix("."))
        return [*(f"Skipped: {fault}." for fault in faults), *self.scans[0].embedder.notes]

    def rankings(self) -> dict[str, Ranking]:
        """The models' ranking on each probe that can measure quality, in order."""
        # A copy of a scan looks at its folder again.
        scans = (scan for scan in self.scans if not replace(scan).pending(afresh=False))
        runs = {scan.series.checkpoints[0].name: Run(scan.out) for scan in scans}
        layers = next(iter(runs.values())).layers
        rankings = {}
        for layer, (name, file) in zip(layers, self.scans[0].probes.items(), strict=True):
            snapshots = {model: run.at(0, layer) for model, run in runs.items()}
            if ranking := rank(snapshots, file.probe):
                rankings[name] = ranking
            elif not rankings:
                raise InputError(f"{file.path} is too small to rank models on; add more examples")
        return rankings

    def _pending(self) -> int:
        return sum(len(scan.pending(afresh=self.afresh)) for scan in self.scans)

    def _obstacle(self) -> str | None:
        """Only a run is ever overwritten, and never files of any other kind."""
        held = self.output.names()
        if held and not (is_run_folder(self.out) if self.series.unit else _MODELS in held):
            return f"{self.out} holds other work; choose a new or empty folder as --out"
        try:
            for scan in self.scans:
                spare(RunFolder(scan.out).own_files(), self.output.inputs)
        except InputError as error:
            return str(error)
        for scan in () if self.afresh else self.scans:
            if what := scan.obstacle():
                return f"{self.out} holds {what}; choose another --out, or add --overwrite"
        return None


def _one_each(whole: Scan) -> tuple[Scan, ...]:
    def alone(model: Checkpoint) -> Scan:
        spelling = re.sub(r"[^\w.-]+", "-", Path(model.location).name)
        tag = hashlib.sha256(ascii(model.location).encode()).hexdigest()[:6]
        out = whole.out / _MODELS / f"{spelling}-{tag}"
        return replace(whole, series=Series((model,), None), out=out)

    return tuple(map(alone, whole.series.checkpoints))
