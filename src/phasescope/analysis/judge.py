"""What the criterion makes of a run: which series follows it, and what that series may say."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Protocol

from phasescope.analysis.class_courses import ClassCourse
from phasescope.analysis.curves import Quantity, logged_curves, pick_curve
from phasescope.analysis.decline import DeclineTest
from phasescope.analysis.scoring import Score, Scorer, check_criterion, criterion_json
from phasescope.analysis.selection import Selection, select
from phasescope.analysis.series import CurveSeries, ScoreSeries, Series, Span
from phasescope.core.criterion import VECTOR_CHOICES, Criterion, Similarity
from phasescope.core.difference import Difference
from phasescope.core.history import Curve, History
from phasescope.core.schedule import is_restart_setback, learning_rate


class Measured(Protocol):
    """What a judge needs of a run. `Measurements` gives it, and says what each part is."""

    broken_steps: tuple[float, ...]
    is_growing: bool

    @property
    def history(self) -> History: ...
    @property
    def asked(self) -> Criterion: ...
    @property
    def curves(self) -> Mapping[str, Curve]: ...
    @property
    def quantities(self) -> Mapping[str, Quantity]: ...
    @property
    def scorer(self) -> Scorer | None: ...
    @property
    def scores(self) -> Mapping[float, Score]: ...
    @property
    def scores_so_far(self) -> Mapping[float, Score]: ...
    @property
    def classes(self) -> list[ClassCourse]: ...
    def score_at(self, step: float, scorer: Scorer | None = None) -> Score: ...


class Judge:
    """Judges the quality of one layer of a run as it stands, with the second opinions weighed."""

    def __init__(self, run: Measured, looks: dict[str, DeclineTest] | None = None) -> None:
        self._run, self._looks = run, looks or {}

    def afresh(self) -> "Judge":
        """The judge of the same run once it has grown. Only the live test's looks carry over."""
        return Judge(self._run, self._looks)

    @cached_property
    def series(self) -> Series | None:
        """The criterion over time: the probe's scores, unless the user chose a curve."""
        asked, scorer = self._run.asked, self._run.scorer
        insists = asked.chosen_by.get("metric") == "user"
        if scorer and (asked.metric == scorer.name or not insists):
            if asked.chosen_by.get("better") == "user":
                check_criterion(replace(asked, metric=scorer.name), self._run.history.probe)
            return self._series_of(scorer)
        curves = {name: curve for name, _, curve in logged_curves(self._run.history)}
        asked = asked.without(*VECTOR_CHOICES)
        if asked.metric is not None and asked.metric not in curves and not insists:
            asked = asked.without("metric", "better")
        if not (logged := asked.metric is None or asked.metric in curves):
            curves = dict(self._run.curves)
            if (quantity := self._run.quantities.get(asked.metric or "")) and quantity.better:
                better = "higher" if quantity.better > 0 else "lower"
                asked = asked.over(Criterion.by("default", better=better))
            elif quantity is None and self._run.is_growing:
                return None
            elif quantity is None and len(self._run.history.steps):
                check_criterion(asked, self._run.history.probe)
        if (picked := pick_curve(curves, asked, self._run.history.validation)) is None:
            return None
        criterion, peers = picked
        return CurveSeries(criterion, curves[criterion.metric or ""], peers, logged=logged)

    @cached_property
    def companion(self) -> Series | None:
        """A second opinion: the other direction of retrieval, or the other metric of labels."""
        scorer = self.series.scorer if self.series else None
        if scorer is None or scorer.companion is None:
            return None
        return self._series_of(scorer.by(metric=scorer.companion))

    @cached_property
    def better_by(self) -> Similarity | None:
        """A similarity that would clear a run which the cosine, as our mere default, calls worse.

        By it, the run ends above the cosine's best score, and no worse than it was at that step.
        """
        scorer = self.series.scorer if self.series else None
        if scorer is None or scorer.criterion.chosen_by["similarity"] != "default":
            return None
        sign, scores = scorer.criterion.sign, self._run.scores_so_far
        last = float(self._run.history.steps[-1])
        peak, best = min(scores.items(), key=lambda scored: sign * scored[1].value)
        if scorer.change(best, scores[last]).effect != "worse":
            return None
        for other in (scorer.by(similarity="dot"), scorer.by(similarity="euclidean")):
            end = self._run.score_at(last, other)
            ahead = sign * (end.value - best.value) < 0
            if "risk" in end.curves:  # A vote's weights depend on the similarity's own scale.
                ahead = end.curves["risk"] < min(one.curves["risk"] for one in scores.values())
            if ahead and other.change(self._run.score_at(peak, other), end).effect != "worse":
                return other.criterion.similarity
        return None

    def series_by(self, metric: str) -> Series | None:
        """The companion if it goes by this metric, and otherwise the criterion's own series."""
        other = self.companion
        return other if other and other.criterion.metric == metric else self.series

    def change(self, start: float, end: float, *, broken: bool = False) -> Difference | None:
        """What a stretch of the run did to its quality, if that is known; see `Series.change`.

        Where neighbour accuracy cannot tell, the risk speaks, which also sees classes merge.
        """
        change = self.series.change(start, end, broken=broken) if self.series else None
        if change and change.effect == "unknown" and self._risk:
            change = self._risk.change(start, end, broken=broken)
        if change and change.effect == "worse" and self.better_by:
            return change._replace(effect="unknown")
        return change

    def spans(self) -> list[Span]:
        """The lasting gains and losses of the criterion."""
        spans = self.series.spans() if self.series else []
        return [span for span in spans if span.change.effect == "better" or not self.better_by]

    def decline(self) -> tuple[Series, Span] | None:
        """By what and since when a live run is surely worse than its best, if it is."""
        if (series := self.series) is None:
            return None
        span = self._decline_of(series)
        if span is None and self._risk and (rise := self._decline_of(self._risk)):
            since = series.change(rise.start, rise.end, broken=True)
            # Self-supervised training may raise the risk at once, or trade it for neighbours.
            if rise.start > self._run.history.steps[0] and not (since and since.effect == "better"):
                series, span = self._risk, rise
        return None if span is None or self.better_by else (series, span)

    def criterion_json(self) -> dict[str, Any]:
        """The criterion as plain values, with the size of the probe where that was scored."""
        if (series := self.series) is None:
            return criterion_json(Criterion(), None)
        return criterion_json(series.criterion, series.scorer)

    def select(
        self,
        damaged_from: float | None = None,
        ruled_out_from: float | None = None,
        declined: Mapping[str, Series] = {},
    ) -> Selection | None:
        """Which weights to keep; see `selection.select`."""
        run, risk = self._run, self.series_by("risk")
        second = (risk, run.classes) if risk and risk.scorer and risk.scorer.name == "risk" else ()
        found = select(run.history, self.series, damaged_from, ruled_out_from, declined, *second)
        scorer = found.series.scorer if found and found.series else None
        if found is None or found.course is None or scorer is None:
            return found
        if found.trend == "worse" and found.course.loss and self.better_by:
            course = replace(found.course, trend=None)
            return replace(found, course=course, last_is_worse=None, better_by=self.better_by)
        ends = found.course.start, found.course.best
        limits = {scorer.limit(self._run.scores[one.step]) for one in ends}
        is_stuck = len(limits) == 1 and found.trend != "worse"
        return replace(found, limit=limits.pop()) if is_stuck else found

    @property
    def _risk(self) -> Series | None:
        """The risk over time, where it stands beside neighbour accuracy."""
        other = self.companion
        return other if other and other.criterion.metric == "risk" else None

    def _decline_of(self, series: Series) -> Span | None:
        if (span := self._behind(series)) is None:
            return None
        rate = learning_rate(self._run.history.scalars)
        return None if rate and is_restart_setback(rate, span.start, span.at, span.end) else span

    def _behind(self, series: Series) -> Span | None:
        if not isinstance(series, ScoreSeries):
            return series.decline() if isinstance(series, CurveSeries) else None
        test = self._looks.setdefault(series.scorer.name, DeclineTest(series.scorer))
        history = self._run.history
        for step in history.steps[len(test.steps) :].tolist():
            test.update(step, series.score_at(step), history.scalars.get(history.loss_name))
        return test.ongoing if test.ongoing and not series.is_settling(test.ongoing) else None

    def _series_of(self, scorer: Scorer) -> ScoreSeries:
        score_at = partial(self._run.score_at, scorer=scorer)

        def scores() -> dict[float, Score]:
            return {step: score_at(step) for step in self._run.scores}

        return ScoreSeries(scorer, self._run.history, score_at, scores, self._run.broken_steps)
