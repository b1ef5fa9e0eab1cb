"""Reading a run folder, also while it is being written."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, overload

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.criterion import Criterion
from phasescope.core.errors import InputError
from phasescope.core.history import Curve, History, LazySnapshots, Store, Training
from phasescope.core.probe import Probe
from phasescope.core.schedule import rate_jumps
from phasescope.core.training_set import TrainingSet
from phasescope.recording.examples import UNNAMED
from phasescope.recording.folder import Manifest, RunFolder, is_run_folder
from phasescope.recording.lock import Lock
from phasescope.recording.logs import read_curves, read_rows, surviving_checkpoints
from phasescope.recording.probe_file import read_probe_file
from phasescope.recording.tensor_file import (
    Arrays,
    Checksum,
    read_checksums,
    read_facts,
    read_layer,
    read_tensors,
)
from phasescope.recording.training_file import read_training_set

_THINNED = (
    "To save room, the run kept the embeddings of {:,} of its {:,} snapshots: the first, the last, "
    "the best, the worst, those with weights, and those that best trace its curves. The step to "
    "keep is chosen among those. The curves under phasescope/ show them all. "
    "To keep more, record with a larger max_gb."
)


class Run(Sequence[Floats]):
    """A lazy, read-only sequence of snapshots: `run[i]` is the N×d array at `run.steps[i]`.

    It holds the snapshots that were whole when it was opened. `refresh` takes in newer ones.
    Of a run with several layers it gives the first, or the one that `layer` names.

    Attributes:
        path: The run folder.
        unit: What a step is, such as "epoch".
        config: The settings that the run was recorded with, if any.
        steps: The time of each snapshot.
        dropped_steps: The times of those that were dropped to save room.
        layers: The layers' names, in order. A run of one unnamed array has the one name "".
        criteria: For each layer, what it was declared to be judged by.
    """

    def __init__(self, path: str | Path, layer: str | None = None) -> None:
        self.path, self._layer = Path(path), layer
        Manifest.read(RunFolder(self.path))  # An error names the path as it was given.
        self.folder = RunFolder(self.path.absolute())
        self.refresh()

    def refresh(self) -> None:
        """Take in what has been written since the run was opened."""
        # The steps come first, since a writer names the layers before its first snapshot.
        self.steps: list[float] = self.folder.snapshots.steps()
        self._manifest = manifest = Manifest.read(self.folder)
        self.unit, self.config, self.layers = manifest.unit, manifest.config, list(manifest.layers)
        self.dropped_steps = sorted({*manifest.dropped} - {*self.steps})
        self.criteria = {name: manifest.criteria.get(name, Criterion()) for name in self.layers}
        if self.steps:
            self._named(None)

    def __len__(self) -> int:
        return len(self.steps)

    @overload
    def __getitem__(self, index: int) -> Floats: ...
    @overload
    def __getitem__(self, index: slice) -> list[Floats]: ...
    def __getitem__(self, index: int | slice) -> Floats | list[Floats]:
        if isinstance(index, slice):
            return [self._load(step) for step in self.steps[index]]
        return self._load(self.steps[index])

    def __iter__(self) -> Iterator[Floats]:
        return map(self._load, self.steps)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, {len(self)} snapshots)"

    @property
    def is_being_written(self) -> bool:
        """Whether a live `Recorder` has the folder open."""
        return Lock(self.folder.path).is_held

    def at(self, step: float, layer: str | None = None) -> Floats:
        """The snapshot that was recorded at `step`."""
        return self._load(self._existing(step, self.steps, "snapshot"), layer)

    def source(self, step: float) -> str | None:
        """What `Recorder.insert` was told of the snapshot at `step`."""
        file = self.folder.snapshots.at(self._existing(step, self.steps, "snapshot"))
        return read_facts(file).get("source")

    @property
    def probe(self) -> Probe:
        """What is known about the rows."""
        return self._probe(self._manifest.layers[self._named(None)])

    @property
    def training_set(self) -> TrainingSet | None:
        """What was found by reading the training data, if that was done."""
        file = self.folder.training_set
        return read_training_set(file) if file.exists() else None

    @property
    def scalars(self) -> dict[str, Curve]:
        """Each logged scalar over time."""
        return read_curves(self.folder.scalars)

    @property
    def task(self) -> dict[str, Any]:
        """The "input_shape" and "description" of the data, in a run of our own trainer."""
        try:
            return json.loads(self.folder.task.read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"{self.folder.task} cannot be read: {error}") from error

    @property
    def weight_steps(self) -> list[float]:
        """The steps whose weights were kept."""
        return self.folder.weights.steps()

    def weights(self, step: float | None = None) -> Arrays:
        """The state dict that was kept at `step`, or the last one, as NumPy arrays."""
        kept = self._existing(step, self.weight_steps, "weights")
        return read_tensors(self.folder.weights.at(kept))[0]

    @property
    def checkpoints(self) -> dict[float, str]:
        """Where the weights of each step lie: in a checkpoint that was noted, or in this folder."""
        own = {step: str(self.folder.weights.at(step)) for step in self.weight_steps}
        return dict(sorted((own | surviving_checkpoints(self.folder.noted_checkpoints)).items()))

    @property
    def epoch_ends(self) -> list[float]:
        """The steps at which an epoch is known to have ended."""
        return sorted({row["step"] for row in read_rows(self.folder.epoch_ends)})

    def history(self, layer: str | None = None) -> History:
        """One layer as the analysis takes it."""
        name = self._named(layer)
        return self._histories([name])[name]

    def histories(self) -> dict[str, History]:
        """Every layer by its name, in order. Layers of one probe share one `Probe`."""
        return self._histories(self.layers)

    def _histories(self, layers: list[str]) -> dict[str, History]:
        # Snapshots load on demand, and must be those that the folder holds at this moment.
        held = [(step, self._checksums(step)) for step in self.steps]
        scalars, weights, owners = self.scalars, self.checkpoints, self._manifest.layers
        probes = {name: self._probe(name) for name in {owners[layer] for layer in layers}}
        dropped, facts = len(self.dropped_steps), self.training_set
        run = History(
            name=self.folder.path.resolve().name,
            unit=self.unit,
            steps=np.array(self.steps, dtype=np.float64),
            scalars=scalars,
            rate_changes=rate_jumps(scalars),
            weight_steps=tuple(weights),
            checkpoints=weights,
            epoch_ends=tuple(self.epoch_ends),
            trainers_best=self._manifest.trainers_best,
            notes=(_THINNED.format(len(self), len(self) + dropped),) if dropped else (),
        )
        # A writer drops snapshots from the last one back, so that one tells of all.
        if held and self._checksums(self.steps[-1]) != held[-1][1]:
            raise self._changed(self.steps[-1])

        def history(layer: str) -> History:
            def load(index: int) -> Floats:
                return self._load_same(*held[index], layer)

            def fingerprint(index: int) -> str:
                step, checksums = held[index]
                if layer not in checksums:
                    load(index)  # Raises, and names the cause.
                return f"{step} {checksums[layer]}"

            return replace(
                run,
                layer=layer,
                snapshots=LazySnapshots(len(held), load),
                probe=probes[owners[layer]],
                store=Store(self.folder.derived_for(layer), fingerprint),
                criterion=self._manifest.asked.get(layer, Criterion()).over(self.criteria[layer]),
                training=self._training(layer, facts),
            )

        return {layer: history(layer) for layer in layers}

    def _training(self, layer: str, facts: TrainingSet | None) -> Training | None:
        """The training rows' own run folders name their layers as the first probe does."""
        probe, embedded = self._manifest.layers[layer], list[History | None]()
        own = layer.removeprefix(probe).removeprefix("/")
        for path in (self.folder.training_sample, self.folder.training_checked):
            run = Run(path) if probe == self._manifest.probes[0] and is_run_folder(path) else None
            embedded.append(run.history(own) if run and own in run.layers else None)
        return Training(facts, embedded[0], embedded[1], probe) if facts or any(embedded) else None

    def _checksums(self, step: float) -> dict[str, Checksum]:
        try:
            return read_checksums(self.folder.snapshots.at(step))
        except InputError:
            return {}  # The damage is reported if that snapshot is asked for.

    def _load_same(self, step: float, checksums: dict[str, Checksum], layer: str) -> Floats:
        file = self.folder.snapshots.at(step)
        if file.exists() and layer in read_checksums(file):
            snapshot, checksum = read_layer(file, layer)
            if checksum == checksums.get(layer):
                return snapshot
        raise self._changed(step)

    def _changed(self, step: float) -> InputError:
        return InputError(
            f"{self.folder.path} has changed since it was opened: its snapshot at {step:g} was "
            "replaced or removed; open or analyse the run again"
        )

    def _probe(self, name: str) -> Probe:
        file = self.folder.probe_file(self._manifest.probes.index(name))
        if not self.steps and not file.exists():
            return Probe()  # The writer has only just begun.
        probe, facts = read_probe_file(file), self.training_set
        if facts and (leak := facts.leaks.get(name)):
            probe = probe.with_leaks(leak)
        if probe.groups is None or not self.config or not self.folder.task.exists():
            return probe
        # Our own trainer says in its config how it compares views.
        method = self.config.get("method", {})
        return replace(probe, distance=method.get("distance", probe.distance))

    def _load(self, step: float, layer: str | None = None) -> Floats:
        return read_layer(self.folder.snapshots.at(step), self._named(layer))[0]

    def _named(self, layer: str | None) -> str:
        name = self._layer if layer is None else layer
        if name is not None and name not in self.layers:
            held = "no named layers" if self.layers == [UNNAMED] else f"the layers {self.layers}"
            raise InputError(f"{self.path} has no layer {name!r}; it has {held}")
        return self.layers[0] if name is None else name

    def _existing(self, step: float | None, steps: list[float], what: str) -> float:
        if not steps:
            raise InputError(f"{self.path} holds no {what}")
        if step is None:
            return steps[-1]
        if step not in steps:
            nearest = min(steps, key=lambda other: abs(other - step))
            raise InputError(
                f"{self.path} has no {what} at {self.unit} {step:g}; the nearest is {nearest:g}"
            )
        return step
