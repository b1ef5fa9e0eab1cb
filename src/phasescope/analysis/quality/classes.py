"""Each class's risk over time: when it was learnt, and whether it was lost."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from phasescope.analysis.quality.differences import (
    ALPHA,
    MARGIN,
    Difference,
    Levels,
    normal_quantile,
)
from phasescope.analysis.quality.score import Basis, Score
from phasescope.core.arrays import Floats
from phasescope.core.wording import listing, readings, step
from phasescope.risk.sample import SMALL_CLASS

LEARNT = 0.8  # A class is learnt once it has made this share of its whole gain.


@dataclass(frozen=True, eq=False)
class ClassCourse:
    """One class through a run.

    Attributes:
        name: The class.
        rows: How many of its rows were scored. With four or fewer, nothing is claimed of it.
        steps: The steps that have a score.
        risks: Its risk at each.
        learnt_at: When it had made most of its gain. None if it never surely gained.
        best_at: The step of its lowest risk.
        lost_at: From when it stayed over half of its loss behind its best. None if not lost.
        loss: From its best to the end, each an average of three readings in a long run. The
            interval holds for all classes and steps together.
    """

    name: str
    rows: int
    steps: Floats
    risks: Floats
    learnt_at: float | None
    best_at: float
    lost_at: float | None
    loss: Difference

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


def class_courses(
    steps: Sequence[float] | Floats, scores: Sequence[Score | None], basis: Basis
) -> list[ClassCourse]:
    """The course of each class that has a risk, in the order of `basis.classes`."""
    finite = [score for score in scores if score is not None]
    if basis.codes is None or not finite:
        return []
    times = np.asarray(steps, float)[[score is not None for score in scores]]
    risks = np.array([score.by_class for score in finite]).T  # classes × steps
    influences = np.array([score.class_influence for score in finite])  # steps × rows
    rated = np.flatnonzero(np.isfinite(risks[:, 0]))
    # A Bonferroni correction for every class, and for its best step having been picked.
    critical = normal_quantile(ALPHA / (len(rated) * max(len(finite) - 1, 2)))
    return [
        _course(
            basis.classes[code], times, risks[code], influences[:, basis.codes == code], critical
        )
        for code in rated
    ]


def classes_sentence(courses: Sequence[ClassCourse], unit: str) -> str:
    """Which classes were lost, or else which was learnt first and last; "" with nothing to say."""
    lost = [course for course in courses if course.lost_at is not None]
    if lost:
        lost.sort(key=lambda course: -course.loss.estimate)
        named = [
            "“{}” (risk {} to {}, from {} {})".format(
                one.name, *readings(one.risks.min(), one.risks[-1]), unit, step(one.lost_at or 0)
            )
            for one in lost[:3]
        ]
        # Other classes may have lost too, with too few rows to show it.
        count = "All" if len(lost) == len(courses) else f"At least {len(lost):,} of the"
        most = ", most of all" if len(lost) > len(named) else ":"
        return f"{count} {len(courses):,} classes lost ground{most} {listing(named)}."
    learnt = {one.name: one.learnt_at for one in courses if one.learnt_at is not None}
    if len(set(learnt.values())) < 2:
        return ""
    first, last = min(learnt.values()), max(learnt.values())
    early, late = (
        listing([f"“{name}”" for name, at in learnt.items() if at == time], 3)
        for time in (first, last)
    )
    return (
        f"Most of the gain came first for {early}, by {unit} {step(first)}, "
        f"and last for {late}, by {unit} {step(last)}."
    )


def _course(
    name: str, steps: Floats, risks: Floats, influences: Floats, critical: float
) -> ClassCourse:
    rows, levels = influences.shape[1], Levels.of(risks)
    width = _student(critical, rows - 1) * (rows / max(rows - 2, 1))
    margin, peak, window = MARGIN + levels.wavering, int(levels.means.argmin()), levels.window
    start, best, end = slice(1), slice(peak, peak + window), slice(-window, None)

    def change(before: slice, after: slice) -> Difference:
        error = np.linalg.norm(influences[after].mean(axis=0) - influences[before].mean(axis=0))
        radius = min(width * float(error), 1.0) if rows > SMALL_CLASS else 1.0
        return Difference.of(float(risks[after].mean() - risks[before].mean()), radius, 1, margin)

    gain, loss = change(start, best), change(best, end)
    learnt_at = lost_at = None
    if gain.effect == "better":
        learnt_at = float(steps[np.argmax(risks <= risks[0] + LEARNT * gain.estimate)])
    last_good = np.flatnonzero(risks < risks[best].mean() + abs(loss.estimate) / 2 + 1e-12)[-1]
    if loss.effect == "worse" and last_good + 1 < len(steps):
        lost_at = float(steps[last_good + 1])
    best_at = float(steps[risks.argmin()])
    return ClassCourse(name, rows, steps, risks, learnt_at, best_at, lost_at, loss)


def _student(normal: float, freedom: int) -> float:
    """Student's quantile for the same tail as a normal one, by Wallace's approximation (1959)."""
    scaled = normal * (8 * freedom + 3) / (8 * freedom + 1)
    return float(np.sqrt(freedom * np.expm1(scaled**2 / freedom)))
