"""The one writer of a run folder: it claims the folder, and keeps what is in it consistent."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from phasescope.core.arrays import Floats
from phasescope.core.criterion import Criterion
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe
from phasescope.recording import checkpoints, scalars
from phasescope.recording.folder import RunFolder
from phasescope.recording.layers import UNNAMED, Layout
from phasescope.recording.output import Output, spare
from phasescope.recording.probe_file import read_probe, same_examples, write_probe
from phasescope.recording.run import Run
from phasescope.recording.shapes import Shapes
from phasescope.recording.snapshot_file import read_stamps, write_snapshot


class Writer:
    """Holds a folder's lock from its creation until `close`.

    Attributes:
        shapes: What every snapshot must look like. After a resume it holds the stored probes.
        resumed: Whether the folder held the run already.
    """

    def __init__(
        self,
        path: Path | Output,
        shapes: Shapes,
        unit: str,
        config: dict[str, Any] | None,
        criterion: Criterion | Mapping[str, Criterion] | None,
        *,
        resume: bool,
        overwrite: bool,
    ) -> None:
        self.unit, self._config, self.shapes = unit, config, shapes
        self._criterion, self._stored_criteria = criterion, dict[str, Criterion]()
        self._stack = ExitStack()
        self.output = self._stack.enter_context(Output.of(path, overwrite=overwrite))
        self.folder = RunFolder(self.output.path.absolute())
        try:
            self.folder.check_free(may_hold_run=resume or overwrite)
            self.resumed = resume and self.folder.manifest.exists()
            if self.resumed:
                self._adopt(Run(self.folder.path))
            else:
                self._clear()
                self._describe(shapes.layout, shapes.probes)
            self.folder.drop_partial_files()
        except BaseException:
            self.close()
            raise

    def write_snapshot(
        self, step: float, layers: Mapping[str, Floats], source: str | None = None
    ) -> None:
        """Store layers that `shapes` has checked. The first snapshot settles what they are."""
        self.output.check(self.folder.snapshots.at(step))
        if not self.shapes.by_layer:
            self._describe(self.shapes.layout, self.shapes.probes)
        write_snapshot(self.folder.snapshots.at(step), layers, source)
        self.shapes.by_layer = {name: layers[name].shape for name in layers}

    def drop_after(self, step: float) -> None:
        folder = self.folder
        self.output.remove(
            folder.report, *folder.snapshots.after(step), *folder.weights.after(step)
        )
        if notes := checkpoints.read_notes(folder.noted_checkpoints):
            checkpoints.write_notes(folder.noted_checkpoints, [n for n in notes if n.step <= step])
        scalars.drop_rows_after(folder.scalars, step)
        if folder.epoch_ends.exists():
            scalars.drop_rows_after(folder.epoch_ends, step)

    def drop(self, step: float) -> None:
        """Remove one step's snapshot and weights, and the notes of its checkpoints."""
        folder = self.folder
        self.output.remove(folder.report, folder.snapshots.at(step), folder.weights.at(step))
        if notes := checkpoints.read_notes(folder.noted_checkpoints):
            checkpoints.write_notes(folder.noted_checkpoints, [n for n in notes if n.step != step])

    def criteria(self, layout: Layout) -> dict[str, Criterion]:
        """For each layer, what was declared for it or its probe, over what the run held."""
        given, criteria = self._criterion or {}, {}
        for layer, probe in (layout.layers or {name: name for name in layout.probes}).items():
            own = given.get(layer, given.get(probe)) if isinstance(given, Mapping) else given
            criteria[layer] = (own or Criterion()).over(
                self._stored_criteria.get(layer, Criterion())
            )
        return criteria

    def close(self) -> None:
        self._stack.close()

    def _clear(self) -> None:
        folder = self.folder
        notes = [folder.scalars, folder.epoch_ends, folder.noted_checkpoints]
        if folder.is_trained():
            notes += [folder.config, folder.task]
        spare(notes[:3], self.output.inputs)
        self.output.remove(*folder.own_files())
        for file in notes:
            file.unlink(missing_ok=True)

    def _describe(self, layout: Layout, probes: Mapping[str, Probe]) -> None:
        self.folder.write_manifest(self.unit, self._config, layout, self.criteria(layout))
        for index, probe in enumerate(probes.values()):
            write_probe(self.folder.probe_file(index), probe)

    def _adopt(self, run: Run) -> None:
        """Take over a run's probes and layers, once sure that they are the caller's."""
        self._stored_criteria = run.criteria
        given, new_config = self.shapes.probes, self._config is not None
        self.unit, self._config = run.unit, self._config if new_config else run.config
        if list(given) != [UNNAMED] and set(given) != set(run.layout.probes):
            raise self._other_probes(f"the probes {list(run.layout.probes)}")
        stored = {}
        for index, name in enumerate(run.layout.probes):
            file, mine = self.folder.probe_file(index), given.get(name, given.get(UNNAMED, Probe()))
            if not file.exists():
                write_probe(file, mine)
            stored[name] = read_probe(file)
            if not _agrees(mine, stored[name]):
                raise self._other_probes("other labels, latents, ids or relevant documents")
        self.shapes.layout, self.shapes.probes = run.layout, stored
        if run:
            stamps = read_stamps(self.folder.snapshots.at(run.steps[0]))
            self.shapes.by_layer = {name: stamp.shape for name, stamp in stamps.items()}
        if new_config or self.criteria(run.layout) != run.criteria:
            self.folder.write_manifest(
                self.unit, self._config, run.layout, self.criteria(run.layout)
            )

    def _other_probes(self, what: str) -> InputError:
        return InputError(
            f"{self.folder.path} was recorded with {what}; "
            "resume with the same probe, or choose another folder"
        )


def _agrees(given: Probe, stored: Probe) -> bool:
    """A caller may say nothing of the rows, or name rows that the run left unnamed."""
    if stored.ids is None:
        given = replace(given, ids=None)
    if same_examples(given, Probe()):
        return True
    # Queries and documents that are not texts are counted, and compared, at the first snapshot.
    return same_examples(replace(given, retrieval=given.retrieval or stored.retrieval), stored)
