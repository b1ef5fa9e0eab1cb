"""Analysing a run while it is being recorded."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from phasescope.core.arrays import Floats
from phasescope.core.history import History
from phasescope.core.probe import Probe
from phasescope.recording.run import Run

if TYPE_CHECKING:
    from phasescope.analysis import Event
    from phasescope.analysis.lookout import Lookout
    from phasescope.transitions import Transition

_log = logging.getLogger("phasescope")


class Watching:
    """Hears all that a `Recorder` writes, just after it is written, and announces the events.

    Bad news is logged as a warning. With no hook, only the cheap searches for it are made. A
    failure of the analysis or of `on_event` costs a warning, and never reaches the training loop.

    Args:
        path: The run folder. After a resume it already holds the earlier part of the run.
        unit: What a step is called.
        probes: The probe of each layer. The recorder fills it in before the first `record`.
        on_event: Called once for each event.
        on_transition: Called once for each transition, as soon as it is confirmed. What it raises
            passes through, so that it can end the training.
    """

    def __init__(
        self,
        path: Path,
        unit: str,
        probes: Mapping[str, Probe],
        on_event: "Callable[[Event], object] | None" = None,
        on_transition: "Callable[[Transition], object] | None" = None,
    ) -> None:
        from phasescope.analysis.events import KINDS, Pace, PhaseTransition
        from phasescope.analysis.news import Announcements

        self._path, self._about, self._probes = path, History(path.name, unit), probes
        self._on_event, self._on_transition = on_event, on_transition
        self._kinds = [
            kind
            for kind in KINDS
            if on_event or kind.pace == Pace.AT_ONCE or (on_transition and kind is PhaseTransition)
        ]
        self._announcements = Announcements()
        # The first lookout gets the scalars. It has no layer's name until a snapshot comes.
        self._lookouts: dict[str | None, Lookout] = {}
        self._failed = False

    @property
    def surely_worse(self) -> bool:
        """Whether the first layer has broken, or is surely worse than it was at its best."""
        return bool(self._lookouts) and self._first.surely_worse

    def log(self, step: float, scalars: Mapping[str, float]) -> None:
        """Take one step's scalars. Those that were not finite are NaN."""
        with self._looking() as found:
            found += self._first.log(step, scalars)

    def epoch_end(self, step: float) -> None:
        """Take note that an epoch ended."""
        with self._looking():
            for lookout in self._lookouts.values() or [self._first]:
                lookout.analyzer.end_epoch(step)

    def record(self, step: float, snapshots: Mapping[str, Floats]) -> None:
        """Take one step's snapshot of each layer."""
        with self._looking() as found:
            for layer, z in snapshots.items():
                load = partial(_stored, self._path, step, layer)
                found += self._lookout(layer).update(step, z, load)

    def metrics_at(self, step: float, layer: str) -> dict[str, float] | None:
        """The metrics of a layer's newest snapshot, if that was finite and came at `step`."""
        lookout = self._lookouts.get(layer)
        return lookout.analyzer.metrics_at(step) if lookout else None

    def rewind(self) -> None:
        """Start again from what the folder holds now, without announcing any of that."""
        self._lookouts, self._failed = {}, False
        with self._looking():
            for layer, history in Run(self._path).histories().items():
                self._lookouts[layer if len(history.steps) else None] = self._watch(history)
            earlier = (event for lookout in self._lookouts.values() for event in lookout.found)
            self._announcements.events = list(earlier)

    def close(self) -> None:
        """Announce what was still unconfirmed, so that the hooks hear all that `analyze` finds."""
        with self._looking() as found:
            for lookout in self._lookouts.values():
                found += lookout.finish()

    @property
    def _first(self) -> "Lookout":
        if not self._lookouts:
            self._lookouts[None] = self._watch(self._about)
        return next(iter(self._lookouts.values()))

    def _lookout(self, layer: str) -> "Lookout":
        if layer not in self._lookouts:
            early = self._lookouts.pop(None, None)
            so_far = early.analyzer.history if early else self._about
            about = replace(so_far, layer=layer, probe=self._probes[layer])
            self._lookouts[layer] = self._watch(about)
        return self._lookouts[layer]

    def _watch(self, history: History) -> "Lookout":
        from phasescope.analysis.lookout import Lookout

        return Lookout(history, self._kinds)

    @contextmanager
    def _looking(self) -> Iterator[list["Event"]]:
        """Yield a list for new findings, and then announce them."""
        found: list[Event] = []
        try:
            yield found
        except Exception as error:
            if not self._failed:
                _log.warning("watching %s failed, and may miss events: %r", self._path, error)
            self._failed = True
        if found:
            self._announce(found)

    def _announce(self, found: list["Event"]) -> None:
        from phasescope.analysis.news import transitions_among

        for event in self._announcements.of(found):
            if event.effect == "worse":
                _log.warning("%s: %s", self._path.name, event.words)
            try:
                if self._on_event:
                    self._on_event(event)
            except Exception:
                _log.warning("on_event failed, and training goes on", exc_info=True)
        if self._on_transition:
            first = next(iter(self._lookouts)) or ""
            for transition in transitions_among([e for e in found if e.layer == first]):
                self._on_transition(transition)


def _stored(path: Path, step: float, layer: str) -> Floats:
    return Run(path).at(step, layer)
