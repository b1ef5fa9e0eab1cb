"""The quality of a run's snapshots, by the measure that its probe allows."""

from collections.abc import Iterable
from dataclasses import fields
from functools import partial

import numpy as np

from phasescope.analysis.meter import Meter
from phasescope.analysis.metrics import Metric, Reading
from phasescope.analysis.quality import Basis, Score, opening_end, worth_scoring
from phasescope.analysis.quantities import Quantity, Role
from phasescope.analysis.snapshot import Snapshot
from phasescope.core.history import Curve, History

_GRID = 64  # A run with no more snapshots than this is scored in full.
_CURVE = "curve/"

_RIVALS = "How often one of 5 rows from other {} is as close as {}. Lower is better. "
_MEANINGS = {
    "risk": _RIVALS.format("classes", "a row of the same class") + "It is not downstream accuracy.",
    "pair_risk": _RIVALS.format("groups", "another view of the same thing")
    + "It is the training objective, and no downstream score.",
    "mrr": "The mean of 1 / the rank of the first right document. 1 is perfect.",
}
_BAND = {"low": "lower limit", "high": "upper limit", "chance": "chance"}
_OTHER_MEANING = "Recall is the share of right documents found; nDCG also weighs their order."


class Scores:
    """Scores snapshots on demand, and keeps the scores with the meter's other readings."""

    def __init__(self, meter: Meter, basis: Basis) -> None:
        self.basis, self._meter = basis, meter
        self.metric = Metric(
            name="quality",
            measure=partial(_as_reading, basis),
            curves=lambda sample: {},
            most_readings=lambda sample: _GRID,
        )

    def at(self, index: int) -> Score:
        """The score of one snapshot."""
        values = dict(self._meter.reading(self.metric, index))
        curves = {
            name.removeprefix(_CURVE): float(values.pop(name))
            for name in list(values)
            if name.startswith(_CURVE)
        }
        return Score(**values, curves=curves)

    def opening_end(self, history: History) -> float:
        """The step up to which a loss of quality is no bad sign; see `quality.opening_end`."""
        return opening_end(history, self.basis, self.at(0))

    def over_time(self, history: History, also: Iterable[int]) -> dict[int, Score]:
        """Scores by index, in order: on a grid, at `also`, where weights are, and near the best."""
        scored: dict[int, Score] = {}
        wanted = [*self._meter.grid(self.metric), *also]
        while wanted:
            scored |= {index: self.at(index) for index in wanted}
            wanted = worth_scoring(history.steps, scored, self.basis, history.weight_steps)
        return dict(sorted(scored.items()))

    def curves(
        self, history: History, scored: dict[int, Score]
    ) -> Iterable[tuple[str, Quantity, Curve]]:
        """Each curve that the scores give, with its words."""
        steps = history.steps[list(scored)]
        for name in scored[0].curves:
            values = np.array([score.curves[name] for score in scored.values()])
            yield name, self._words(name, history.probe.trained_on), Curve(steps, values)

    def _words(self, name: str, trained_on: bool) -> Quantity:
        basis = self.basis
        title = basis.title[0].upper() + basis.title[1:]
        family, meaning = title, _MEANINGS[basis.name]
        if trained_on:
            family += " on training data"
            meaning += " The probe is training data, so this says nothing of unseen data."
        if name == basis.name:
            return Quantity(title, meaning, family, name, -basis.sign, Role.SCORE, watched=True)
        if edge := _BAND.get(name.removeprefix(f"{basis.name}_")):
            return Quantity(f"{title}, {edge}", meaning, family, edge, role=Role.CONTEXT)
        title = name.capitalize().replace("Ndcg", "nDCG")
        return Quantity(title, _OTHER_MEANING, "Retrieval", title, better=1, role=Role.SCORE)


def _as_reading(basis: Basis, snapshot: Snapshot) -> Reading:
    score = basis.score(snapshot.raw)
    assert score is not None  # Only a snapshot that is not finite has none.
    values = {field.name: getattr(score, field.name) for field in fields(score)}
    curves = values.pop("curves")
    return values | {_CURVE + name: value for name, value in curves.items()}
