"""The picture of the classes over time."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from phasescope.analysis import Analysis
from phasescope.analysis.series import ClassCourse
from phasescope.core import wording
from phasescope.report.names import shortened
from phasescope.report.packing import StepLists, packed

# With more classes than this, rows are too thin for a name, and hovering names them.
MOST_LABELLED = 40
LABEL_WIDTH = 30
_ROW_PIXELS, _MOST_PIXELS = 18, 460


@dataclass(frozen=True, eq=False)
class ClassPicture:
    """The classes in the order in which they were learnt, with their codes in the probe."""

    courses: list[ClassCourse]
    codes: list[int]
    unit: str

    @classmethod
    def of(cls, analysis: Analysis) -> Self | None:
        """None if the run has no classes with a risk at two steps."""
        labels = analysis.history.probe.labels
        if labels is None or not analysis.classes or len(analysis.classes[0].steps) < 2:
            return None
        courses = sorted(analysis.classes, key=_when_learnt)
        code_of = {name: code for code, name in enumerate(labels.names)}
        return cls(courses, [code_of[course.name] for course in courses], analysis.unit)

    @property
    def labelled(self) -> bool:
        return len(self.courses) <= MOST_LABELLED

    @property
    def labels(self) -> list[str]:
        return shortened([course.name for course in self.courses], LABEL_WIDTH)

    @property
    def height(self) -> int:
        """In pixels."""
        return _ROW_PIXELS * len(self.courses) if self.labelled else _MOST_PIXELS

    @property
    def highest(self) -> float:
        """The risk that gets the strongest colour."""
        return max(float(course.risks.max()) for course in self.courses) or 1.0

    def packed(self, step_lists: StepLists) -> dict[str, Any]:
        """All that classes.js needs."""
        return {
            "codes": self.codes,
            "steps": step_lists.place_of(self.courses[0].steps),
            "risks": packed(np.array([course.risks for course in self.courses]), "<f4"),
            "highest": self.highest,
            "learnt": [course.learnt_at for course in self.courses],
            "lost": [course.lost_at for course in self.courses],
            "fates": [self._fate(course) for course in self.courses],
        }

    def _fate(self, course: ClassCourse) -> str:
        sentences = ["It showed no sure gain."]
        if course.learnt_at is not None:
            sentences = [f"It was learnt by {self.unit} {wording.step(course.learnt_at)}."]
        if course.lost_at is not None:
            sentences.append(f"It was lost from {self.unit} {wording.step(course.lost_at)} on.")
        return " ".join([*sentences, f"This rests on {course.rows:,} of its examples."])


def _when_learnt(course: ClassCourse) -> tuple[float, float]:
    """Classes that were never learnt come last. Among equals, the easier comes first."""
    return np.inf if course.learnt_at is None else course.learnt_at, float(course.risks.mean())
