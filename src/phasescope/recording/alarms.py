"""The recorder's alarms: what the monitor finds goes to the user's hooks and to the log."""

import logging
import math
from collections.abc import Callable, Mapping
from pathlib import Path

from phasescope.analysis.events import Event, Pace
from phasescope.analysis.monitor import LIVE_KINDS, Monitor
from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.recording.run import Run
from phasescope.report.text import told
from phasescope.transitions import Transition

_log = logging.getLogger("phasescope")


class Alarms:
    """Hears all that a `Recorder` writes, just after it is written, and announces the events.

    Bad news is logged as a warning. With no hook, only the cheap searches for it are made. A
    failure of the analysis or of `on_event` costs a warning, and never reaches the training loop.

    Args:
        path: The run folder. After a resume it already holds the earlier part of the run.
        about: The run's name and unit.
        on_event: Called once for each event.
        on_transition: Called once for each transition, as soon as it is confirmed. What it raises
            passes through, so that it can end the training.
    """

    def __init__(
        self,
        path: Path,
        about: History,
        on_event: Callable[[Event], object] | None = None,
        on_transition: Callable[[Transition], object] | None = None,
    ) -> None:
        self._path, self._about = path, about
        self._on_event, self._on_transition = on_event, on_transition
        self._kinds = [
            kind
            for kind in LIVE_KINDS
            if on_event
            or kind.pace == Pace.AT_ONCE
            or (on_transition and kind.name == "transition")
        ]
        self.monitor, self._failed = Monitor(about, self._kinds), False

    def log(self, step: float, scalars: Mapping[str, float]) -> None:
        """Take one step's scalars."""
        self._announce(lambda: self.monitor.log(step, scalars))

    def record(self, step: float, snapshots: Mapping[str, Floats]) -> None:
        """Take one step's snapshot of each layer. With the first, the folder says what they are."""
        if self.monitor.is_empty:
            self._announce(lambda: self._follow(before=step))
        self._announce(lambda: self.monitor.record(step, snapshots, self._stored))

    def rewind(self) -> None:
        """Start again from what the folder holds now, without announcing any of that."""
        self.monitor, self._failed = Monitor(self._about, self._kinds), False
        self._safely(self._follow)

    def close(self) -> None:
        """Announce what was still unconfirmed, so that the hooks hear all that `analyze` finds."""
        self._announce(self.monitor.finish)
        first = self.monitor.layers[0]
        chosen = first.history.criterion
        if chosen.chosen_by.get("metric") == "user" and not self._failed and not first.judge.series:
            _log.warning(
                "%s: no alarm went by %r, as it has no such curve", self._path.name, chosen.metric
            )

    def _announce(self, look: Callable[[], list[Event]]) -> None:
        known = len(self.monitor.transitions)
        for event in self._safely(look):
            if event.effect == "worse":
                _log.warning("%s: %s", self._path.name, event.words)
            try:
                if self._on_event:
                    self._on_event(event)
            except Exception:
                _log.warning("on_event failed, and training goes on", exc_info=True)
        if self._on_transition:
            for transition in self.monitor.transitions[known:]:
                self._on_transition(transition)

    def _safely(self, look: Callable[[], list[Event]]) -> list[Event]:
        try:
            return [told(event, self.monitor.layers) for event in self._despite_thinning(look)]
        except Exception as error:
            if not self._failed:
                _log.warning("watching %s failed, and may miss events: %r", self._path, error)
            self._failed = True
            return []

    def _follow(self, before: float = math.inf) -> list[Event]:
        run = Run(self._path)
        run.steps = [step for step in run.steps if step < before]
        return self.monitor.follow([*run.histories().values()])

    def _despite_thinning(self, look: Callable[[], list[Event]]) -> list[Event]:
        """A look may ask for a snapshot that has been dropped. It then goes by those that stay."""
        try:
            return look()
        except InputError:
            if not Run(self._path).dropped_steps:
                raise
        return self._follow() + (look() if look == self.monitor.finish else [])

    def _stored(self, step: float, layer: str) -> Floats:
        return Run(self._path).at(step, layer)
