"""Each class's risk over time: when it was learnt, and whether it was lost."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from phasescope.analysis.level import Level
from phasescope.analysis.metrics import Reading
from phasescope.analysis.scoring.classes import ClassScorer
from phasescope.analysis.series import TRIMMED
from phasescope.core.arrays import Floats
from phasescope.core.difference import ALPHA, MARGIN, Difference
from phasescope.risk.sample import SMALL_CLASS


@dataclass(frozen=True, eq=False)
class ClassCourse:
    """One class through a run.

    Attributes:
        name: The class.
        rows: How many of its rows were scored. With four or fewer, nothing is claimed of it.
        steps: The steps that have a score.
        risks: Its risk at each.
        errors: The standard error of each risk.
        learnt_at: When it had made most of its gain. None if it never surely gained.
        best_at: The step of its lowest risk.
        lost_at: From when it stayed over half of its loss behind its best. None if not lost.
        loss: From its best to the end. The interval holds for all classes and steps together.
        p_value: At most how often luck alone would give any class so sure a loss.
    """

    name: str
    rows: int
    steps: Floats
    risks: Floats
    errors: Floats
    learnt_at: float | None
    best_at: float
    lost_at: float | None
    loss: Difference
    p_value: float

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "rows": self.rows,
            "start": float(self.risks[0]),
            "best": float(self.risks.min()),
            "end": float(self.risks[-1]),
            "learnt_at": self.learnt_at,
            "best_at": self.best_at,
            "lost_at": self.lost_at,
            "loss": self.loss._asdict(),
        }


def class_courses(readings: Mapping[float, Reading], scorer: ClassScorer) -> list[ClassCourse]:
    """The course of each class that has a risk, given the scorer's readings by step."""
    steps = np.array([*readings])
    risks = np.array([one["by_class"] for one in readings.values()]).T  # classes × steps
    influences = np.array([one["class_influence"] for one in readings.values()])  # steps × rows
    rated = np.flatnonzero(np.isfinite(risks[:, 0]))
    # A Bonferroni correction for every class, and for its best step having been picked.
    ways = len(rated) * max(len(steps) - 1, 2)
    return [
        _course(scorer.classes[code], steps, risks[code], influences[:, scorer.codes == code], ways)
        for code in rated
    ]


def _course(name: str, steps: Floats, risks: Floats, influences: Floats, ways: int) -> ClassCourse:
    rows, best = influences.shape[1], int(risks.argmin())
    widen = rows / (rows - 2) if rows > SMALL_CLASS else None

    def error(before: int, after: int) -> float:
        return float(np.linalg.norm(influences[after] - influences[before]))

    def change(before: int, after: int) -> Difference:
        radius = -stdtrit(rows - 1, ALPHA / ways) * widen * error(before, after) if widen else 1.0
        return Difference.of(risks[after] - risks[before], min(radius, 1.0), 1)

    gain, loss = change(0, best), change(best, -1)
    learnt_at = lost_at = None
    if gain.effect == "better":
        learnt_at = float(steps[np.argmax(risks <= risks[0] + (1 - TRIMMED) * gain.estimate)])
    if loss.effect == "worse" and Level(steps, risks, MARGIN, error(best, -1)).has_sunk():
        lost_at = float(steps[np.flatnonzero(risks < risks[best] + loss.estimate / 2)[-1] + 1])
    elif loss.effect == "worse":
        loss = loss._replace(effect="unknown")
    sureness = loss.estimate / (widen * error(best, -1) or 1e-12) if widen else 0.0
    errors, p_value = np.linalg.norm(influences, axis=1), ways * float(stdtr(rows - 1, -sureness))
    return ClassCourse(
        name, rows, steps, risks, errors, learnt_at, float(steps[best]), lost_at, loss, p_value
    )
