"""A run as it grows: each entry is stored in the order of its step, and then told to a watcher."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from phasescope.core.arrays import Floats
from phasescope.core.probe import Probe
from phasescope.recording import checkpoints, scalars
from phasescope.recording.tensor_file import Arrays, write_tensors
from phasescope.recording.watching import Watching
from phasescope.recording.writer import Writer

Hook = Callable[[Any], object] | None


class Journal:
    """What the `Recorder` of the writing process does to its folder.

    A resumed run keeps its old entries until the first new one, and then drops those from that
    step on. So a job that fails before it trains loses nothing.

    Args:
        hooks: `on_event` and `on_transition`, or None for a run that is not watched.

    Attributes:
        last_step, last_snapshot: The step of the latest entry, and of the latest snapshot.
    """

    def __init__(self, writer: Writer, hooks: tuple[Hook, Hook] | None) -> None:
        self._writer, self._folder = writer, writer.folder
        self.last_step = self.last_snapshot = -math.inf
        self._must_rewind = writer.resumed
        self._early_notes: list[checkpoints.Note] = []
        self._probes: dict[str, Probe] = {}
        self._watching = hooks and Watching(self._folder.path, writer.unit, self._probes, *hooks)

    @property
    def surely_worse(self) -> bool:
        return self._watching is not None and self._watching.surely_worse

    def metrics_at(self, step: float, layer: str) -> dict[str, float] | None:
        return self._watching.metrics_at(step, layer) if self._watching else None

    def add_scalars(self, row: scalars.Row) -> None:
        step = row["step"]
        self._reach(step)
        if len(row) > 1:
            scalars.append_row(self._folder.scalars, row)
            if self._watching:
                self._watching.log(step, scalars.readings(row))

    def add_snapshot(self, step: float, layers: Mapping[str, Floats]) -> None:
        self._reach(step)
        self._writer.write_snapshot(step, layers)
        self.last_snapshot = step
        if self._watching:
            self._probes.update(self._writer.shapes.probe_by_layer)
            # Copies, since a loop may fill the same buffer again.
            self._watching.record(step, {name: layers[name].copy() for name in layers})

    def add_weights(self, step: float, arrays: Arrays) -> None:
        self._reach(step)
        self._writer.output.check(self._folder.weights.at(step))
        write_tensors(self._folder.weights.at(step), arrays)

    def add_epoch_end(self, step: float) -> None:
        self._reach(step)
        scalars.append_row(self._folder.epoch_ends, {"step": step})
        if self._watching:
            self._watching.epoch_end(step)

    def note_checkpoint(self, step: float, path: str | Path) -> None:
        """A checkpoint may be of any step, so its note does not say where a run resumes."""
        note = checkpoints.make_note(step, path, self._folder.path)
        checkpoints.add_note(self._folder.noted_checkpoints, note)
        if self._must_rewind:
            self._early_notes.append(note)

    def insert(self, step: float, layers: Mapping[str, Floats], source: str | None) -> None:
        self._writer.output.remove(self._folder.report)
        self._writer.write_snapshot(step, layers, source)
        self._past_changed()

    def remove(self, step: float) -> None:
        self._writer.drop(step)
        self._past_changed()

    def replace_scalars(self, rows: list[scalars.Row]) -> None:
        scalars.write_rows(self._folder.scalars, sorted(rows, key=lambda row: row["step"]))
        self._past_changed()

    def rewind(self, step: float) -> None:
        self._writer.drop_after(step)
        self.last_step, self._must_rewind = step, False
        self._past_changed()

    def sync(self) -> None:
        scalars.sync(self._folder.scalars)

    def close(self) -> None:
        try:
            if self._watching:
                self._watching.close()
        finally:
            self._writer.close()

    def _reach(self, step: float) -> None:
        if self._must_rewind:
            self.rewind(math.nextafter(step, -math.inf))
            for note in self._early_notes:
                checkpoints.add_note(self._folder.noted_checkpoints, note)
        self.last_step = step

    def _past_changed(self) -> None:
        if not self._must_rewind:
            self.last_snapshot = max(self._folder.snapshots.steps(), default=-math.inf)
            self.last_step = max(self.last_step, self.last_snapshot)
        if self._watching:
            self._watching.rewind()
