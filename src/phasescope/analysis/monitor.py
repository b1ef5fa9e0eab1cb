"""The monitor: the analysis of a run that is still going, which tells each event once."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from phasescope.analysis.events import KINDS, Damage, Event, Kind, Pace, find, timeline
from phasescope.analysis.events.damage import HELD, LOOKBACK, looks_wrong
from phasescope.analysis.events.gradual import decline
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.metrics import DETECTOR_METRICS, LATENTS
from phasescope.core.arrays import Floats
from phasescope.core.history import History
from phasescope.transitions import MIN_READINGS, Transition
from phasescope.transitions.findings import CLEAR, overlap

# The share by which a run grows between two searches, so that their total cost stays in proportion.
_GROWTH = {Pace.OFTEN: 0.06, Pace.SELDOM: 0.5}
LIVE_KINDS = (*KINDS, Kind("gradual", decline, Pace.AT_ONCE))


class Monitor:
    """Follows all layers of a run. Each method that takes more of it returns the new events.

    It asks what the full analysis asks, so it finds the same events. It adds only when to look, and
    when a finding is sure enough to tell. The run comes as its folder now stands, through
    `follow`, or piece by piece, through `log` and `record`.

    Args:
        about: The run's name and unit.
        kinds: The kinds of event to look for.

    Attributes:
        layers: The measurements of each layer.
        transitions: The finished transitions of the first layer's shape, as they were confirmed.
        surely_worse: Whether the first layer has broken, or is surely behind its best.
    """

    def __init__(self, about: History, kinds: Sequence[Kind] = LIVE_KINDS) -> None:
        self._loss_name, self._kinds = about.loss_name, kinds
        self.layers = [_measurements(about)]
        self.transitions: list[Transition] = []
        self.surely_worse = False
        self._next_search = {Pace.OFTEN: MIN_READINGS, Pace.SELDOM: 2 * MIN_READINGS}
        self._found: list[Event] = []
        self._told: list[Event] = []
        self._losses = deque[float](maxlen=LOOKBACK + HELD)
        self._was_wrong = False
        self._firsts: list[tuple[str, str]] = []

    @property
    def is_empty(self) -> bool:
        """Whether no snapshot has come yet. The first must come through `follow`."""
        return not self.layers[0].cache.steps and not self.layers[0].broken_steps

    def log(self, step: float, values: Mapping[str, float]) -> list[Event]:
        """Take one step's scalars. Only a loss that starts to look wrong sets off a search."""
        for layer in self.layers:
            layer.log(step, values)
        if (loss := values.get(self._loss_name)) is None:
            return []
        self._losses.append(loss)
        was, self._was_wrong = self._was_wrong, looks_wrong(np.array(self._losses))
        is_broken = loss == 0 or not np.isfinite(loss)
        if not self._was_wrong or (was and is_broken):
            return []
        kinds = [kind for kind in self._kinds if kind.pace == Pace.AT_ONCE]
        return self._news(_sure_findings(self.layers[0], kinds))

    def record(
        self, step: float, snapshots: Mapping[str, Floats], load: Callable[[float, str], Floats]
    ) -> list[Event]:
        """Take one more snapshot of each layer. `load(step, layer)` fetches one again."""
        for layer in self.layers:
            name = layer.history.layer
            layer.update(step, snapshots[name], partial(load, step, name))
        return self._look()

    def end_epoch(self, step: float) -> None:
        """Take note that an epoch ended."""
        for layer in self.layers:
            layer.end_epoch(step)

    def metrics_at(self, step: float, layer: str) -> dict[str, float] | None:
        """The metrics of a layer's newest snapshot, if that was finite and came at `step`."""
        found = (one.metrics_at(step) for one in self.layers if one.history.layer == layer)
        return next(found, None)

    def follow(self, histories: Sequence[History]) -> list[Event]:
        """Take the layers as they now stand, paying only for the snapshots that are new."""
        # A folder may have been overwritten with another run, of other layers or another probe.
        firsts = [
            (one.layer, one.store.fingerprint(0) if one.store and len(one.steps) else "")
            for one in histories
        ]
        if self.is_empty or firsts != self._firsts:
            self._firsts = firsts
            self.layers = [_measurements(history) for history in histories]
        for layer, history in zip(self.layers, histories, strict=True):
            layer.catch_up(history, thorough=False)
        return self._look()

    def finish(self) -> list[Event]:
        """The run is over, so whatever else the analysis finds in it needs no confirming."""
        found = []
        for layer in self.layers:
            if len(layer.history.steps) or layer.history.scalars:
                own = find(layer, self._kinds)
                gradual = [one for one in timeline(own, [layer]) if one.kind == "gradual"]
                found += [one for one in own if one.kind != "gradual"]
                found += [one for one in gradual if not _is_stale(one, layer)]
        return self._news(found)

    def _look(self) -> list[Event]:
        """Make the searches that are due."""
        count, due = len(self.layers[0].history.steps), [Pace.AT_ONCE]
        for pace, growth in _GROWTH.items():
            if count >= self._next_search[pace]:
                self._next_search[pace] = int(count * (1 + growth))
                due.append(pace)
        kinds, found = [kind for kind in self._kinds if kind.pace in due], []
        for layer in self.layers:
            # Explaining a transition costs more than finding it.
            wanted = [one for one in kinds if one.name != "transition" or self._has_new(layer)]
            own = _sure_findings(layer, wanted)
            if layer is self.layers[0]:
                self.surely_worse = any(_is_surely_bad(one, layer.history.steps) for one in own)
            found += own
        return self._news(found)

    def _transitions_in(self, layer: Measurements) -> list[Transition]:
        own = (one for one in self._found if one.layer == layer.history.layer and not one.logged)
        found = (one.transition for one in own if one.kind == "transition")
        return [one for one in found if one and not one.unfinished]

    def _has_new(self, layer: Measurements) -> bool:
        known = self._transitions_in(layer)
        held = (one for one in layer.detection.transitions if _has_held(one, layer.history.steps))
        return any(not any(overlap(one, old) for old in known) for one in held)

    def _news(self, findings: list[Event]) -> list[Event]:
        """The happenings among these findings that nothing told so far covers."""
        new = [
            event
            for event in findings
            if not _follows_ruin(event, findings)
            and not any(
                (old.kind, old.layer) == (event.kind, event.layer) and _repeats(event, old)
                for old in self._found
            )
        ]
        self._found += new
        self.transitions = self._transitions_in(self.layers[0])
        news = timeline(new, self.layers)
        news = [event for event in news if not any(_repeats(event, old) for old in self._told)]
        self._told += news
        return news


def _measurements(about: History) -> Measurements:
    layer = Measurements(about, (*DETECTOR_METRICS, LATENTS))
    layer.is_growing = True
    return layer


def _sure_findings(layer: Measurements, kinds: list[Kind]) -> list[Event]:
    """A live run is searched many times, so a finding needs more than it does in a finished one."""
    steps = layer.history.steps
    return [
        event
        for event in find(layer, kinds)
        if (event.transition is None or _has_held(event.transition, steps))
        and (event.kind != "spike" or event.end < steps.max(initial=-np.inf))
        and event.sign != "climb"  # A loss that has only climbed so far may turn, as MoCo's does.
    ]


def _has_held(found: Transition, steps: Floats) -> bool:
    """Whether a change is clear, and three snapshots have followed it."""
    held = np.count_nonzero(steps > found.end) >= 3 and not found.unfinished
    return bool(held) and found.evidence >= CLEAR


def _is_surely_bad(event: Event, steps: Floats) -> bool:
    """One batch can make the loss NaN, so a logged break must outlast a snapshot."""
    lasted = not event.logged or np.count_nonzero(steps >= event.at) > 1
    return event.sign == "decline" or (event.damage == Damage.CERTAIN and bool(lasted))


def _follows_ruin(event: Event, findings: list[Event]) -> bool:
    """Whether it comes after a break that is still found. One that has passed silences nothing."""
    others = (other for other in findings if other is not event)
    return any(event.is_ruined_by(other) and event.start >= other.end for other in others)


def _is_stale(event: Event, layer: Measurements) -> bool:
    """Whether it is a loss that the live test has told of, or that the run has recovered from."""
    if any(part.sign == "decline" for part in event.findings()):
        return True
    steps = layer.history.steps
    since = layer.judge.change(event.start, steps[-1]) if len(steps) else None
    return event.effect == "worse" and since is not None and since.effect != "worse"


def _repeats(event: Event, old: Event) -> bool:
    """Whether an event says nothing new after `old`. Worse news about the same time is new."""
    if event.damage == Damage.CERTAIN > old.damage:
        return False
    if event.kind == "collapse" and not old.findings("collapse"):
        return False
    if event.effect != old.effect and (event.effect == "worse" or event.kind == "gradual"):
        return False
    return event.overlaps(old)
