"""Writing a run folder from any training loop."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from phasescope.arrays import Floats, to_matrix, to_numpy
from phasescope.errors import InputError
from phasescope.probe import Probe
from phasescope.runs import claim, scalars
from phasescope.runs.folder import RunFolder, plain_step
from phasescope.runs.probe_file import read_probe, same_examples, write_probe
from phasescope.runs.run import Run
from phasescope.runs.tensor_file import write_tensors

if TYPE_CHECKING:
    from phasescope.transitions import Transition, Watcher


class Recorder:
    """Record the embeddings of a fixed set of examples as training goes on.

        with Recorder("runs/mine", labels=y) as recorder:
            for step in ...:
                recorder.record(step, embeddings, loss=loss)

    In distributed training only rank 0 writes; on other ranks every call does nothing.

    Args:
        path: A new or empty folder.
        labels, latents, groups, ids, angles: What is known about the rows; see `Probe`.
        probe: A ready `Probe`, in place of those five.
        model, inputs: With these, `record` needs no embeddings: it computes them itself.
        embed: `embed(model, batch)`, where `model(batch)` does not give the embeddings.
        batch_size: Inputs embedded at a time.
        every: Take a snapshot at most once in this many steps. Scalars are always logged.
        unit: What a step is called in reports.
        config: Settings to keep with the run, as JSON values.
        on_transition: Called once for each transition, as soon as it is confirmed.
        resume: Go on with the run in `path`. What it holds from the first new step on is dropped.
        overwrite: Replace the run in `path`.
    """

    def __init__(
        self,
        path: str | Path,
        labels: Any = None,
        latents: Any = None,
        *,
        groups: Any = None,
        ids: Any = None,
        angles: tuple[str, ...] = (),
        probe: Probe | None = None,
        model: Any = None,
        inputs: Any = None,
        embed: Callable[[Any, Any], Any] | None = None,
        batch_size: int = 256,
        every: float = 0,
        unit: str = "step",
        config: dict[str, Any] | None = None,
        on_transition: "Callable[[Transition], object] | None" = None,
        resume: bool = False,
        overwrite: bool = False,
    ) -> None:
        if (model is None) != (inputs is None):
            raise InputError("give both model and inputs, or neither")
        if resume and overwrite:
            raise InputError("a run can be resumed or overwritten, not both")
        self.path = Path(path)
        self.probe = probe or Probe.of(
            ids=ids, labels=labels, groups=groups, latents=latents, angles=angles
        )
        self.writes = claim.is_writer()
        self._folder = RunFolder(self.path)
        self._model, self._inputs, self._embed, self._batch_size = model, inputs, embed, batch_size
        self._every, self._on_transition = every, on_transition
        self._watcher: Watcher | None = None
        self._shape: tuple[int, ...] | None = None
        self._last_snapshot = self._last_logged = -math.inf
        self._must_rewind = False
        if self.writes:
            self._open(unit, config, resume=resume, overwrite=overwrite)

    def record(self, step: float, embeddings: Any = None, **values: Any) -> Floats | None:
        """Store N×d embeddings and any scalars at `step`. Return the snapshot, if one was due."""
        if not self.writes:
            return None
        step = self._checked(step)
        row = scalars.make_row(step, values)
        previous = -math.inf if self._must_rewind else self._last_snapshot
        if step == previous:
            raise InputError(f"step {step} has a snapshot already; steps must increase")
        due = step - previous >= self._every or math.isclose(step - previous, self._every)
        snapshot = self._snapshot(step, embeddings) if due else None
        self._append(row)
        if snapshot is not None:
            write_tensors(self._folder.snapshots.at(step), {"embeddings": snapshot})
            self._last_snapshot, self._shape = step, snapshot.shape
            self._watch(step, snapshot)
        return snapshot

    def log(self, step: float, **values: Any) -> None:
        """Store scalars without a snapshot. A rate logged as `lr` has its jumps marked."""
        if self.writes:
            self._append(scalars.make_row(self._checked(step), values))

    def save_weights(self, step: float, weights: Any = None) -> None:
        """Keep a module's weights or a state dict; by default, those of the recorder's model."""
        if not self.writes:
            return
        step = self._checked(step)
        weights = self._model if weights is None else weights
        state = weights.state_dict() if hasattr(weights, "state_dict") else weights
        if not isinstance(state, Mapping):
            raise InputError("save_weights needs a module or a state dict")
        arrays = {name: to_numpy(value) for name, value in state.items()}
        if odd := [name for name in arrays if arrays[name].dtype.kind not in "fiubc"]:
            raise InputError(f"{odd[0]!r} is not a tensor; give save_weights a flat state dict")
        self._append({"step": step})
        write_tensors(self._folder.weights.at(step), arrays)

    def rewind(self, step: float) -> None:
        """Drop everything after `step`, as when training restarts from a checkpoint there."""
        if not self.writes:
            return
        self._folder.drop_derived()
        self._folder.snapshots.drop_after(step)
        self._folder.weights.drop_after(step)
        scalars.drop_rows_after(self._folder.scalars, step)
        self._last_snapshot = max(self._folder.snapshots.steps(), default=-math.inf)
        self._last_logged, self._must_rewind, self._watcher = step, False, None

    def sync(self) -> None:
        """Make all that was recorded safe from a power cut."""
        if self.writes:
            scalars.sync(self._folder.scalars)

    def close(self) -> None:
        """Free the folder for another writer."""
        if self.writes:
            self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(
        self, unit: str, config: dict[str, Any] | None, *, resume: bool, overwrite: bool
    ) -> None:
        claim.check_free(self._folder, may_hold_run=resume or overwrite)
        self._lock = claim.lock(self._folder)
        try:
            # Another writer may have come and gone between the check and the lock.
            claim.check_free(self._folder, may_hold_run=resume or overwrite)
            if resume and self._folder.manifest.exists():
                self._adopt(Run(self.path), config)
            else:
                self._folder.clear()
                self._folder.write_manifest(unit, config)
                write_probe(self._folder.probe, self.probe)
            self._folder.drop_partial_files()
        except BaseException:
            self.close()
            raise

    def _adopt(self, run: Run, config: dict[str, Any] | None) -> None:
        if not self._folder.probe.exists():
            write_probe(self._folder.probe, self.probe)
        stored = read_probe(self._folder.probe)
        if not same_examples(self.probe, Probe()) and not same_examples(self.probe, stored):
            raise InputError(
                f"{self.path} was recorded with other labels, latents or ids; "
                "resume with the same probe, or choose another folder"
            )
        self.probe, self._must_rewind = stored, True
        self._shape = run[0].shape if run else None
        if config is not None:
            self._folder.write_manifest(run.unit, config)

    def _checked(self, step: Any) -> float:
        if not self._lock.is_locked:
            raise InputError(f"the recorder of {self.path} is closed")
        number = to_numpy(step, "the steps")
        if number.size != 1 or number.dtype.kind not in "fiu" or not abs(number.item()) < 2**53:
            raise InputError(f"a step must be one finite number below 2⁵³, not {step!r}")
        step = plain_step(number.item())
        if step < self._last_logged:
            raise InputError(f"step {step} comes after {self._last_logged}; steps must increase")
        return step

    def _snapshot(self, step: float, embeddings: Any) -> Floats:
        if embeddings is None:
            if self._model is None:
                raise InputError("record needs embeddings, or a Recorder with a model and inputs")
            from phasescope.runs.embedding import embed_inputs  # Only this needs torch.

            embeddings = embed_inputs(self._model, self._inputs, self._embed, self._batch_size)
        snapshot = to_matrix(embeddings, f"the embeddings at step {step}")
        if self._shape not in (None, snapshot.shape):
            raise InputError(
                f"the embeddings at step {step} have shape {snapshot.shape}, and earlier ones "
                f"{self._shape}; record the same examples at every step"
            )
        self.probe.check_rows(len(snapshot))
        return snapshot

    def _append(self, row: scalars.Row) -> None:
        if self._must_rewind:
            self.rewind(np.nextafter(row["step"], -math.inf))
        if len(row) > 1:
            scalars.append_row(self._folder.scalars, row)
        self._last_logged = row["step"]

    def _watch(self, step: float, snapshot: Floats) -> None:
        if self._on_transition is None:
            return
        if self._watcher is None:
            from phasescope.transitions import Watcher

            # After a resume, catch up in silence: earlier transitions have been announced.
            self._watcher, run = Watcher(), Run(self.path)
            for earlier in run.steps[:-1]:
                self._watcher.update(earlier, run.at(earlier))
        for transition in self._watcher.update(step, snapshot):
            self._on_transition(transition)
