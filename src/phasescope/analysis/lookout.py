"""Announces the events of a run while it is going on, each once, as soon as it is sure."""

from collections import deque
from collections.abc import Collection, Mapping
from typing import Any, NoReturn

import numpy as np

from phasescope.analysis.cache import Loader
from phasescope.analysis.events import (
    KINDS,
    Damage,
    Effect,
    Event,
    Pace,
    PhaseTransition,
    find_all,
    in_layer,
    timeline_of,
)
from phasescope.analysis.events.detected import has_held
from phasescope.analysis.events.gradual import Gradual
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.metrics import DETECTOR_METRICS, LATENTS
from phasescope.analysis.news import repeats, transitions_among
from phasescope.analysis.rises import HELD, LOOKBACK, just_jumped
from phasescope.analysis.words import decline_sentence
from phasescope.core.arrays import Floats
from phasescope.core.history import History
from phasescope.transitions import MIN_READINGS, Transition
from phasescope.transitions.findings import overlap

# The share by which a run grows between two searches, so that their total cost stays in proportion.
_GROWTH = {Pace.AT_ONCE: 0.0, Pace.OFTEN: 0.06, Pace.SELDOM: 0.5}


class _Looks:
    """When the next search of each pace is due."""

    def __init__(self) -> None:
        self._next = {Pace.AT_ONCE: 0, Pace.OFTEN: MIN_READINGS, Pace.SELDOM: 2 * MIN_READINGS}

    def due(self, snapshots: int) -> list[Pace]:
        """The paces at which to search now. Their next searches are set."""
        paces = [pace for pace, count in self._next.items() if snapshots >= count]
        self._next |= {pace: int(snapshots * (1 + _GROWTH[pace])) for pace in paces}
        return paces


class ShapeLookout:
    """Watches only for transitions of the shape, for which no snapshot needs to be kept."""

    def __init__(self, about: History) -> None:
        self._analyzer, self._looks = Measurements(about, DETECTOR_METRICS), _Looks()
        self._found: list[Transition] = []

    def update(self, step: float, embeddings: Any) -> list[Transition]:
        """Take the next snapshot, and return the transitions that it confirms."""
        self._analyzer.update(step, embeddings, _not_kept)
        seen = self._analyzer
        if Pace.OFTEN not in self._looks.due(len(seen.history.steps)):
            return []
        new = _newly_held(seen, self._found)
        self._found += new
        return new


def _newly_held(seen: Measurements, known: list[Transition]) -> list[Transition]:
    held = [found for found in seen.detection.transitions if has_held(found, seen.history.steps)]
    return [found for found in held if not any(overlap(found, old) for old in known)]


def _confirmed(seen: Measurements, kinds: list[type[Event]]) -> list[Event]:
    return [event for event in find_all(seen, kinds) if event.is_confirmed(seen.history.steps)]


def _follows_ruin(event: Event, findings: list[Event]) -> bool:
    """Whether it comes after a break that is still found. One that has passed silences nothing."""
    others = (other for other in findings if other is not event)
    return any(event.is_ruined_by(other) and event.start >= other.end for other in others)


def _was_made_good(event: Gradual, steps: Floats) -> bool:
    """Whether it is a loss that the run has recovered from, so that a warning would be stale."""
    since = event.change_over(event.start, steps[-1]) if len(steps) else None
    return event.effect == Effect.WORSE and since is not None and since.effect != "worse"


def _not_kept() -> NoReturn:
    raise AssertionError("the detector reads each snapshot only as it arrives")


class Lookout:
    """Watches one layer of a live run. Each method returns the findings that are new.

    It asks the analyzer what the full analysis asks, so it finds the same events, and adds only a
    rule for when each is sure enough to announce.

    Args:
        about: The run so far, which may be nothing but its name, unit and probe.
        kinds: The kinds of event to look for. A decline of quality is always looked for.

    Attributes:
        surely_worse: Whether the run has broken, or is surely behind its best, at the last look.
        found: All its findings so far.
        analyzer: What it asks.
    """

    def __init__(self, about: History, kinds: Collection[type[Event]] = KINDS) -> None:
        self.surely_worse = False
        self.analyzer = Measurements(about, (*DETECTOR_METRICS, LATENTS))
        self.analyzer.catch_up(about, thorough=False)
        self._kinds, self._loss_name = kinds, about.loss_name
        self.found: list[Event] = []
        self._losses = deque[float](maxlen=LOOKBACK + HELD)
        self._suspicious = False
        self._looks = _Looks()
        self._declining: list[Event] = []
        if len(about.steps):
            self._look()  # What happened before a resume has been announced already.

    def log(self, step: float, values: Mapping[str, float]) -> list[Event]:
        """Take one step's scalars. Only a loss that starts to look wrong sets off a search."""
        self.analyzer.log(step, values)
        if self._loss_name not in values:
            return []
        self._losses.append(values[self._loss_name])
        recent = np.array(self._losses)
        stuck = len(recent) > HELD and not recent[-HELD:].any()
        was, self._suspicious = self._suspicious, stuck or not np.isfinite(recent[-1])
        if (self._suspicious and not was) or just_jumped(recent):
            seen = self.analyzer
            return self._new(_confirmed(seen, self._kinds_of([Pace.AT_ONCE])))
        return []

    def update(self, step: float, embeddings: Any, load: Loader | None = None) -> list[Event]:
        """Take the next snapshot; see `Measurements.update`."""
        self.analyzer.update(step, embeddings, load)
        return self._look()

    def finish(self) -> list[Event]:
        """The run is over, so whatever else the analysis finds in it needs no confirming."""
        seen = self.analyzer
        if not len(seen.history.steps) and not seen.history.scalars:
            return []
        found = find_all(seen, self._kinds)
        gradual = [event for event in timeline_of(found) if isinstance(event, Gradual)]
        told = [event for event in gradual if not _was_made_good(event, seen.history.steps)]
        untold = [e for e in told if not any(repeats(e, old) for old in self._declining)]
        return self._new([event for event in found if not isinstance(event, Gradual)] + untold)

    def _look(self) -> list[Event]:
        seen = self.analyzer
        steps = seen.history.steps
        kinds = self._kinds_of(self._looks.due(len(steps)))
        if PhaseTransition in kinds and not _newly_held(seen, transitions_among(self.found)):
            kinds.remove(PhaseTransition)  # Explaining a transition costs more than finding it.
        found = _confirmed(seen, kinds)
        self._declining = self._test_decline(seen)
        # One batch can make the loss NaN, so a logged break must outlast a snapshot.
        broken = [e for e in found if e.damage == Damage.CERTAIN]
        sure = any(not e.logged or np.count_nonzero(steps >= e.at) > 1 for e in broken)
        self.surely_worse = sure or bool(self._declining)
        return self._new(found + self._declining)

    def _kinds_of(self, paces: list[Pace]) -> list[type[Event]]:
        return [kind for kind in self._kinds if kind.pace in paces]

    def _test_decline(self, seen: Measurements) -> list[Event]:
        decline, scorer, history = seen.decline(), seen.scorer, seen.history
        if decline is None or scorer is None:
            return []
        event = Gradual(
            at=decline.since,
            start=decline.best_step,
            end=decline.step,
            words=decline_sentence(decline, scorer, history.unit),
            effect=Effect.WORSE,
            curves=(scorer.name,),
        )
        return [in_layer(event, history.layer)]

    def _new(self, findings: list[Event]) -> list[Event]:
        new = [
            event
            for event in findings
            if not _follows_ruin(event, findings)
            and not any(type(old) is type(event) and repeats(event, old) for old in self.found)
        ]
        self.found += new
        return new
