"""Reading a run folder, also while it is being written."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, overload

import numpy as np

from phasescope.arrays import Floats
from phasescope.errors import InputError
from phasescope.history import Curve, History, LazySnapshots, rate_jumps
from phasescope.probe import Probe
from phasescope.runs.folder import RunFolder
from phasescope.runs.probe_file import read_probe
from phasescope.runs.scalars import read_curves
from phasescope.runs.tensor_file import Arrays, read_tensors


class Run(Sequence[Floats]):
    """A lazy, read-only sequence of snapshots: `run[i]` is the N×d array at `run.steps[i]`.

    It holds the snapshots that were whole when it was opened. `refresh` takes in newer ones.

    Attributes:
        path: The run folder.
        unit: What a step is, such as "epoch".
        config: The settings that the run was recorded with, if any.
        steps: The time of each snapshot.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.folder = RunFolder(self.path)
        self.refresh()

    def refresh(self) -> None:
        """Take in what has been written since the run was opened."""
        manifest = self.folder.read_manifest()
        self.unit: str = manifest["unit"]
        self.config: dict[str, Any] | None = manifest.get("config")
        self.steps: list[float] = self.folder.snapshots.steps()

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

    def at(self, step: float) -> Floats:
        """The snapshot that was recorded at `step`."""
        return self._load(self._existing(step, self.steps, "snapshot"))

    @property
    def probe(self) -> Probe:
        """What is known about the rows."""
        if not self.steps and not self.folder.probe.exists():
            return Probe()  # The writer has only just begun.
        return read_probe(self.folder.probe)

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

    def history(self) -> History:
        """The run as the analysis takes it."""
        steps, scalars = list(self.steps), self.scalars
        return History(
            name=self.path.resolve().name,
            unit=self.unit,
            steps=np.array(steps, dtype=np.float64),
            snapshots=LazySnapshots(len(steps), lambda index: self._load(steps[index])),
            probe=self.probe,
            scalars=scalars,
            rate_changes=rate_jumps(scalars),
            weight_steps=tuple(self.weight_steps),
        )

    def _load(self, step: float) -> Floats:
        return read_tensors(self.folder.snapshots.at(step))[0]["embeddings"]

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
