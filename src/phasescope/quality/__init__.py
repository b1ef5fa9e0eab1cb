"""How good each snapshot of a run is, and which weights to keep. See docs/choosing.md."""

from phasescope.quality import words
from phasescope.quality.basis import basis_for
from phasescope.quality.choosing import advise, advise_from_curve, advise_without_measure
from phasescope.quality.classes import ClassCourse, class_courses, classes_sentence
from phasescope.quality.curve_names import direction_of, pick_curve
from phasescope.quality.decline import Decline, DeclineTest
from phasescope.quality.differences import Difference, paired_change
from phasescope.quality.keep import Keep
from phasescope.quality.likeness import Likeness, likenesses
from phasescope.quality.opening import opening_end
from phasescope.quality.ranking import Ranking, Standing, rank
from phasescope.quality.rows import RowChange, quoted, rows_sentence, worse_rows
from phasescope.quality.schedule import worth_scoring
from phasescope.quality.score import Basis, Measure, Score
from phasescope.quality.spans import Span, lasting_changes, lasting_changes_in_curve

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
    "direction_of",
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
