"""What a page shows of the training data: the gap over time, suspects, leaks and duplicates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from phasescope.analysis.scoring import row_name
from phasescope.analysis.series import ScoreSeries
from phasescope.analysis.training_data import TrainingData
from phasescope.core.history import Curve
from phasescope.core.wording import listing
from phasescope.report.charts import Chart, Line
from phasescope.report.lists import Item, Listing
from phasescope.report.panels import MOST_PICTURED
from phasescope.report.shown import Shown, line_style


@dataclass(eq=False)
class TrainingCard:
    """One run's training data."""

    run: Shown
    data: TrainingData

    @cached_property
    def gap(self) -> Chart | None:
        if (gap := self.data.gap) is None:
            return None
        lines = [self._line(gap.held_out, "held out", 0), self._line(gap.training, "training", 1)]
        scorer = gap.training.scorer
        title = f"{scorer.quantity(scorer.name).title} on training and held-out rows"
        meaning = f"{scorer.criterion.better} is better.".capitalize()
        last = gap.steps[-1]
        if not np.isclose(
            gap.held_out.score_at(last).value, self.data.measured.score_at(last).value
        ):
            meaning += " The probe is cut to a smaller pool here, so its values differ."
        return Chart(title, meaning, (0, 0), lines)

    @cached_property
    def suspects(self) -> Listing | None:
        if (found := self.data.suspects) is None or not found.listed:
            return None
        items = [
            Item(one.name, (one.given, one.fits_better), (f"{one.row}", _percent(one.score)))
            for one in found.listed
        ]
        labels = "Its document" if found.are_pairs else "Its label", "Fits better"
        subject = "Query" if found.are_pairs else "Example"
        return Listing(
            subject,
            labels,
            ("Row (from\N{NO-BREAK SPACE}0)", "Likely wrong"),
            items,
            self._pictures(items),
        )

    @cached_property
    def duplicates(self) -> Listing | None:
        items = []
        for one in self.data.duplicates:
            rows = ", ".join(map(str, one.rows)) + " and more" * (one.copies > len(one.rows))
            labelled = one.kind == "labels"
            notes = (listing(one.labels), rows, None) if labelled else (None, None, rows)
            items.append(Item(one.name or f"row {one.rows[0]}", notes, (f"{one.copies:,}",)))
        labels = "Labelled as", "In rows", "The document of rows"
        found = Listing("Example or document", labels, ("Copies",), items, self._pictures(items))
        return found if items else None

    @cached_property
    def leaks(self) -> Listing | None:
        probe = self.run.analysis.history.probe
        rows, images = probe.left_out.tolist(), probe.thumbnails
        if not rows or probe.pairs:
            return None
        items = [Item(row_name(row, probe), (), ()) for row in rows]
        pictures = [] if images is None else [*images[rows]]
        return Listing("Query" if probe.retrieval else "Example", (), (), items, pictures)

    @property
    def listings(self) -> list[Listing]:
        return [one for one in (self.suspects, self.leaks, self.duplicates) if one]

    def _line(self, series: ScoreSeries, label: str, place: int) -> Line:
        scores, kept = series.scores(), self.data.kept
        values, low, high = np.array([(x.value, x.low, x.high) for x in scores.values()]).T
        return Line(
            name=label,
            run=self.run.index,
            label=label,
            unit=self.run.analysis.unit,
            curve=Curve(np.array([*scores]), values),
            style=line_style(place),
            band=(low, high),
            kept=kept if kept in scores and not place else None,
        )

    def _pictures(self, items: list[Item]) -> list[NDArray[np.uint8]]:
        known = self.data.thumbnails
        return [known[name] for name in takewhile(known.__contains__, (x.name for x in items))]


def training_cards(runs: Sequence[Shown]) -> list[TrainingCard]:
    """One for each run that holds anything to show, unless the runs are too many."""
    known = [(run, run.analysis.training_data) for run in runs if len(runs) <= MOST_PICTURED]
    cards = [TrainingCard(run, data) for run, data in known if data]
    return [card for card in cards if card.gap or card.listings or card.data.suspects]


def _percent(chance: float) -> str:
    """No row is wrong for certain."""
    return f"{chance:.0%}" if chance < 0.995 else ">99%"
