"""The one writer of a run folder, which keeps what is in it consistent and in the order of time."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from phasescope.core.arrays import Floats
from phasescope.core.atomic import writing
from phasescope.core.criterion import Criterion
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.core.probe import Probe
from phasescope.core.training_set import TrainingSet
from phasescope.recording import logs, thinning
from phasescope.recording.examples import UNNAMED
from phasescope.recording.folder import FORMAT_VERSION, Manifest, RunFolder
from phasescope.recording.layout import Layout
from phasescope.recording.output import Output, spare
from phasescope.recording.probe_file import read_probe_file, write_probe_file
from phasescope.recording.run import Run
from phasescope.recording.tensor_file import Arrays, read_checksums, write_snapshot, write_tensors
from phasescope.recording.training_file import read_training_set, write_training_set

_log = logging.getLogger("phasescope")

Hook = Callable[[Any], object] | None


class Writer:
    """What the `Recorder` of the writing process does to its folder, which it holds until `close`.

    A resumed run keeps its old entries until the first new one, and then drops those from that
    step on. So a job that fails before it trains loses nothing.

    Args:
        layout: What every snapshot must look like. A resume settles it as the stored run has it.
        hooks: `on_event` and `on_transition`, or None for a run that is not watched.

    Attributes:
        last_step, last_snapshot: The step of the latest entry, and of the latest snapshot.
        alarms: Is told of each entry once that is stored.
    """

    def __init__(
        self,
        path: Path | Output,
        layout: Layout,
        manifest: Manifest,
        hooks: tuple[Hook, Hook] | None,
        *,
        max_gb: float | None,
        resume: bool,
        overwrite: bool,
    ) -> None:
        self._layout, self._manifest, self._max_gb = layout, manifest, max_gb
        self.last_step = self.last_snapshot = -math.inf
        self._early_notes: list[logs.Row] = []
        with ExitStack() as stack:
            self._output = stack.enter_context(Output.of(path, overwrite=overwrite))
            self._folder = folder = RunFolder(self._output.path.absolute())
            folder.check_free(may_hold_run=resume or overwrite)
            self._must_rewind = resume and folder.manifest.exists()
            self._adopt() if self._must_rewind else self._begin()
            self._output.remove(*folder.partial_files())
            unit = self._manifest.unit
            self.alarms = None
            if hooks:
                from phasescope.recording.alarms import Alarms  # It loads the whole analysis.

                self.alarms = Alarms(folder.path, History(folder.path.name, unit), *hooks)
            self._release = stack.pop_all().close

    def add_scalars(self, row: logs.Row) -> None:
        self._reach(row["step"])
        if len(row) > 1:
            logs.append_row(self._folder.scalars, row)
            if self.alarms:
                self.alarms.log(row["step"], logs.readings(row))

    def free_memory(self) -> None:
        """Call before the next snapshot is copied."""
        for layer in self.alarms.monitor.layers if self.alarms else ():
            layer.cache.let_go()

    def add_snapshot(self, step: float, layers: Mapping[str, Floats]) -> None:
        self._reach(step)
        self._write_snapshot(step, layers)
        self.last_snapshot = step
        if self.alarms:
            self.alarms.record(step, layers)
        room = thinning.capacity(layers, self._max_gb, retrieval=self._manifest.retrieval)
        if room < math.inf and len(self._folder.snapshots.steps()) > room:
            self._thin(room)

    def add_weights(self, step: float, arrays: Arrays) -> None:
        self._reach(step)
        self._output.check(file := self._folder.weights.at(step))
        write_tensors(file, arrays)

    def add_epoch_end(self, step: float) -> None:
        self._reach(step)
        logs.append_row(self._folder.epoch_ends, {"step": step})
        if self.alarms:
            self.alarms.monitor.end_epoch(step)

    def note_checkpoint(self, step: float, path: str | Path) -> None:
        """A checkpoint may be of any step, so its note does not say where a run resumes."""
        note = logs.checkpoint_note(step, path, self._folder.path)
        self._note_checkpoints([note])
        if self._must_rewind:
            self._early_notes.append(note)

    def note_choices(self, asked: Mapping[str, Criterion], trainers_best: float | None) -> None:
        self._manifest = replace(self._manifest, asked=_stated(asked), trainers_best=trainers_best)
        self._manifest.write(self._folder)

    def note_training_set(self, facts: TrainingSet) -> None:
        self._output.check(file := self._folder.training_set)
        leaks = read_training_set(file).leaks if file.exists() else {}
        write_training_set(file, facts)
        if leaks != facts.leaks:  # They change the scores that the alarms go by.
            self._past_changed()

    def insert(self, step: float, layers: Mapping[str, Floats], source: str | None) -> None:
        self._output.remove(self._folder.report)
        self._write_snapshot(step, layers, source)
        self._past_changed()

    def remove(self, step: float) -> None:
        self._drop(lambda other: other == step)
        self._past_changed()

    def replace_scalars(self, rows: list[logs.Row]) -> None:
        logs.write_rows(self._folder.scalars, sorted(rows, key=lambda row: row["step"]))
        self._past_changed()

    def rewind(self, step: float) -> None:
        """Samples of training rows go back too, though this attempt may not record them."""
        for sample in (self._folder.training_sample, self._folder.training_checked):
            self._output.remove(*RunFolder(sample).snapshots.after(step))
        self._rewind(step)

    def metrics_at(self, step: float, layer: str) -> dict[str, float] | None:
        return self.alarms.monitor.metrics_at(step, layer) if self.alarms else None

    def sync(self) -> None:
        """Rows are not synced one by one, as loops may log every step."""
        with writing(self._folder.scalars), self._folder.scalars.open("ab") as file:
            os.fsync(file.fileno())

    def close(self) -> None:
        try:
            if self.alarms:
                self.alarms.close()
        finally:
            self._release()

    def _begin(self) -> None:
        """The manifest is only replaced, so that the folder is a run at every moment. The cache
        stays, as it is keyed by the snapshots' content."""
        folder = self._folder
        notes = [folder.scalars, folder.epoch_ends, folder.noted_checkpoints]
        spare(notes, filter(Path.is_file, self._output.inputs))
        self._output.remove(*folder.own_files())
        for file in [*notes, folder.config, folder.task] if folder.is_trained() else notes:
            file.unlink(missing_ok=True)
        self._describe()

    def _adopt(self) -> None:
        """Take over the stored run's probes and layers, once sure that they are the caller's."""
        folder, given = self._folder, self._layout.probes
        stored, probes = Manifest.read(folder), {}
        for index, name in enumerate(stored.probes):
            if not (file := folder.probe_file(index)).exists():
                write_probe_file(file, given.get(name, given.get(UNNAMED, Probe())))
            probes[name] = read_probe_file(file)
        firsts = (read_checksums(folder.snapshots.at(step)) for step in folder.snapshots.steps())
        shapes = {layer: shape for layer, (_, shape) in next(firsts, {}).items()}
        if difference := self._layout.adopt(probes, stored.layers, shapes):
            raise InputError(
                f"{folder.path} was recorded with {difference}; "
                "resume with the same probe, or choose another folder"
            )
        criteria = _stated(self._layout.criteria) or stored.criteria
        config = stored.config if self._manifest.config is None else self._manifest.config
        # What is added from now on is of today's format, which an older release would misread.
        self._manifest = replace(
            stored, config=config, criteria=criteria, format_version=FORMAT_VERSION
        )
        if self._manifest != stored:
            self._manifest.write(folder)

    def _describe(self) -> None:
        layout = self._layout
        self._manifest = replace(
            self._manifest,
            probes=tuple(layout.probes),
            layers=layout.layers,
            retrieval=layout.is_retrieval,
            criteria=_stated(layout.criteria),
        )
        self._manifest.write(self._folder)
        for index, probe in enumerate(layout.probes.values()):
            write_probe_file(self._folder.probe_file(index), probe)

    def _write_snapshot(
        self, step: float, layers: Mapping[str, Floats], source: str | None = None
    ) -> None:
        """Store layers that the layout has checked. The first snapshot settles what they are."""
        self._output.check(file := self._folder.snapshots.at(step))
        if not self._layout.shapes:
            self._describe()
        write_snapshot(file, layers, source)
        self._layout.shapes = {name: layers[name].shape for name in layers}

    def _thin(self, room: float) -> None:
        run = Run(self._folder.path)
        dropped = thinning.steps_to_drop(run, room, self.metrics_at)
        if dropped and not run.dropped_steps:
            _log.warning(
                "%s has room for %d snapshots, so from now on it drops those that are needed "
                "least. To keep more, record with a larger max_gb.",
                self._folder.path.name,
                room,
            )
        self._note_dropped([*run.dropped_steps, *dropped])
        self._output.remove(*map(self._folder.snapshots.at, dropped))

    def _note_dropped(self, steps: Iterable[float]) -> None:
        if (dropped := tuple(sorted(steps))) != self._manifest.dropped:
            self._manifest = replace(self._manifest, dropped=dropped)
            self._manifest.write(self._folder)

    def _drop(self, goes: Callable[[float], bool]) -> None:
        """Remove some steps' snapshots and weights, the newest first, and forget checkpoints."""
        folder = self._folder
        kinds = (folder.snapshots, folder.weights)
        files = [kind.at(step) for kind in kinds for step in reversed(kind.steps()) if goes(step)]
        self._output.remove(folder.report, *files)
        if notes := logs.read_notes(folder.noted_checkpoints):
            logs.write_notes(folder.noted_checkpoints, [n for n in notes if not goes(n["step"])])

    def _note_checkpoints(self, notes: list[logs.Row]) -> None:
        if notes:
            file = self._folder.noted_checkpoints
            logs.write_notes(file, logs.read_notes(file) + notes)

    def _rewind(self, step: float) -> None:
        self._drop(lambda other: other > step)
        for log in filter(Path.exists, (self._folder.scalars, self._folder.epoch_ends)):
            logs.write_rows(log, [row for row in logs.read_rows(log) if row["step"] <= step])
        self._note_dropped(other for other in self._manifest.dropped if other <= step)
        self.last_step, self._must_rewind = step, False
        self._past_changed()

    def _reach(self, step: float) -> None:
        if self._must_rewind:
            self._rewind(math.nextafter(step, -math.inf))
            self._note_checkpoints(self._early_notes)
        self.last_step = step

    def _past_changed(self) -> None:
        if not self._must_rewind:
            self.last_snapshot = max(self._folder.snapshots.steps(), default=-math.inf)
            self.last_step = max(self.last_step, self.last_snapshot)
        if self.alarms:
            self.alarms.rewind()


def _stated(criteria: Mapping[str, Criterion]) -> dict[str, Criterion]:
    return {layer: criterion for layer, criterion in criteria.items() if criterion.chosen_by}
