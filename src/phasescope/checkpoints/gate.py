"""`gate`: whether a candidate may replace the model in production."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from phasescope.analysis.gate import Check, check, check_margin
from phasescope.checkpoints.embedder import Embedder, Options
from phasescope.checkpoints.functions import Function
from phasescope.checkpoints.scan import Progress, check_rankable, notes_on
from phasescope.checkpoints.series import one_model
from phasescope.readers.probes import ColumnNames, ProbeSource
from phasescope.readers.training import read_with_training
from phasescope.recording.examples import without_leaks
from phasescope.report.text import Verdict
from phasescope.report.text.remedies import gate_verdict

_LOG = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Gate:
    """A candidate against a reference, with a `Check` for each probe. It is true if it passed."""

    candidate: str
    against: str
    probes: list[Check]

    @property
    def passed(self) -> bool:
        return all(probe.passed for probe in self.probes)

    @property
    def verdict(self) -> Verdict:
        return gate_verdict(self.candidate, self.against, self.probes)

    def to_json(self) -> dict[str, Any]:
        probes = [probe.to_json() for probe in self.probes]
        return {
            "passed": self.passed,
            "candidate": self.candidate,
            "against": self.against,
            "criterion": probes[0]["criterion"],
            "probes": probes,
            "verdict": self.verdict._asdict(),
        }

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return str(self.verdict)


def gate(
    candidate: str | Path,
    against: str | Path,
    probe: ProbeSource,
    load: Function | str | None = None,
    *,
    margin: float | None = None,
    columns: ColumnNames | None = None,
    train: Any = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Gate:
    """Pass a candidate only if it is surely no worse than another model, on every probe.

    Each model is pooled and compared as it declares itself. See docs/guide/remedies.md.

    Args:
        candidate, against: Each a model's folder, a file of weights or a hub name.
        margin: The largest loss that is allowed, in the metric's own units. By default 0.01.
        train: The training data. The probes' rows that it holds are left out.
        probe, load, columns, progress, options: As for `scan`.
    """
    check_margin(margin)
    models = [one_model(against), one_model(candidate)]
    probes, survey = read_with_training(probe, train, columns)
    probes = without_leaks(probes, survey.facts if survey else None)
    embedder, report = Embedder.of(load, **options), progress or (lambda *_: None)
    check_rankable(probes, embedder.users)
    snapshots = []
    for done, model in enumerate(models):
        report(done, len(models), model.name)
        snapshots.append(embedder.serving([model.source]).load(model).snapshots(probes))
    report(len(models), len(models), "")
    for note in notes_on(probes, survey):
        _LOG.info(note)
    for caution in (*(c for one in probes.values() for c in one.cautions), *embedder.notes):
        _LOG.warning(caution)
    before, after = snapshots
    checks = [check(n, one.probe, before[n], after[n], margin) for n, one in probes.items()]
    return Gate(models[1].name, models[0].name, checks)
