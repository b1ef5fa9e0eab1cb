"""How good each snapshot of a run is, and which weights to keep. See docs/guide/choosing.md."""

from phasescope.analysis.quality import words
from phasescope.analysis.quality.basis import basis_for
from phasescope.analysis.quality.choosing import advise, advise_from_curve, advise_without_measure
from phasescope.analysis.quality.classes import ClassCourse, class_courses, classes_sentence
from phasescope.analysis.quality.curve_names import pick_curve
from phasescope.analysis.quality.decline import Decline, DeclineTest
from phasescope.analysis.quality.differences import Difference, paired_change
from phasescope.analysis.quality.keep import Keep
from phasescope.analysis.quality.likeness import Likeness, likenesses
from phasescope.analysis.quality.opening import opening_end
from phasescope.analysis.quality.ranking import Ranking, Standing, rank
from phasescope.analysis.quality.rows import RowChange, quoted, rows_sentence, worse_rows
from phasescope.analysis.quality.schedule import worth_scoring
from phasescope.analysis.quality.score import Basis, Measure, Score
from phasescope.analysis.quality.spans import Span, lasting_changes, lasting_changes_in_curve

__all__ = [
    "Basis",
    "ClassCourse",
    "Decline",
    "DeclineTest",
    "Difference",
    "Keep",
    "Likeness",
    "Measure",
    "Ranking",
    "RowChange",
    "Score",
    "Span",
    "Standing",
    "advise",
    "advise_from_curve",
    "advise_without_measure",
    "basis_for",
    "class_courses",
    "classes_sentence",
    "lasting_changes",
    "lasting_changes_in_curve",
    "likenesses",
    "opening_end",
    "paired_change",
    "pick_curve",
    "quoted",
    "rank",
    "rows_sentence",
    "words",
    "worse_rows",
    "worth_scoring",
]
