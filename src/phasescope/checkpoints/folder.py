"""The run folder of a scan: what it holds already, and adding what is new."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from phasescope.checkpoints import pretrained
from phasescope.checkpoints.checkpoints import MODEL_MARKERS, Checkpoint, Series
from phasescope.checkpoints.embedder import BrokenCheckpoint, Embedder
from phasescope.checkpoints.trainer_log import Log
from phasescope.core.errors import InputError, WriteError
from phasescope.recording import Examples, Output, Recorder, Run, is_run_folder

# People delete a trainer's state to save room, and that changes no embedding.
_NOT_THE_MODEL = re.compile(
    r"optimizer|scheduler|scaler|rng_state|train(er_state|ing_args)|global_step|checkpoint-|\."
)


class Origin(NamedTuple):
    """What a snapshot was made from: the checkpoint, the state of its files, and the method."""

    location: str
    files: str
    method: str


@dataclass(frozen=True, eq=False)
class Scan:
    """The checkpoints of one run on some probes, to be kept in the run folder `out`."""

    series: Series
    probes: Mapping[str, Examples]
    embedder: Embedder
    log: Log
    out: Path
    held: Output  # The scan's folder, which is `out` or one above it.

    def obstacle(self) -> str | None:
        """Why what `out` holds cannot be built on, if it cannot."""
        if not is_run_folder(self.out):
            return None
        run = Run(self.out)
        if (stored := (run.config or {}).get("scan")) is None:
            return "a run that scan did not make"
        if not run:
            return None
        if stored["probes"] != self._request["probes"]:
            return "the embeddings of another probe"
        if stored != self._request or run.unit != self._unit:
            return "the embeddings of other checkpoints"
        if self._deleted and not self._is_same_run(run):
            return "the embeddings of deleted checkpoints, which may be of another run or method"
        return None

    def update(self, *, afresh: bool, starting: Callable[[Checkpoint], object]) -> list[str]:
        """Embed the checkpoints that `pending` lists. Return what is wrong with the broken ones."""
        faults, reused = [], set() if afresh else {*self._unchanged, *self._deleted}
        with ExitStack() as stack:
            # If nothing is reused, the old run is replaced only once a checkpoint has worked.
            recorder = stack.enter_context(self._open(resume=True)) if reused else None
            for checkpoint in self.pending(afresh=afresh):
                starting(checkpoint)
                try:
                    embeddings = self.embedder(checkpoint, self.probes)
                except BrokenCheckpoint as error:
                    faults.append(str(error))
                    continue
                recorder = recorder or stack.enter_context(self._open(resume=False))
                if fault := self._insert(recorder, checkpoint, embeddings):
                    faults.append(fault)
        return faults

    def pending(self, *, afresh: bool) -> list[Checkpoint]:
        """The checkpoints that are new, or have changed."""
        return [
            c for c in self.series.checkpoints if afresh or (c.step or 0) not in self._unchanged
        ]

    def _open(self, *, resume: bool) -> Recorder:
        named = {name: file.probe for name, file in self.probes.items()}
        recorder = Recorder(
            self.held if self.held.path == self.out else self.out,
            probe=named if len(named) > 1 else next(iter(named.values())),
            unit=self._unit,
            config={"scan": self._request},
            watch=False,
            resume=resume,
            overwrite=not resume,
        )
        if resume:
            listed = {checkpoint.step or 0 for checkpoint in self.series.checkpoints}
            for step in self._held.keys() - listed - self._deleted:
                recorder.remove(step)
        if self.log.curves:
            recorder.replace_scalars(self.log.curves)
        return recorder

    def _insert(
        self, recorder: Recorder, checkpoint: Checkpoint, embeddings: dict[str, Any]
    ) -> str | None:
        step = checkpoint.step or 0
        snapshot = embeddings if len(embeddings) > 1 else next(iter(embeddings.values()))
        try:
            recorder.insert(step, snapshot, source=json.dumps(self._origins[checkpoint]))
        except WriteError:
            raise
        except InputError as error:
            return f"{checkpoint.name} cannot be used: {str(error).partition(';')[0]}"
        is_local = isinstance(checkpoint.source, Path)
        recorder.note_checkpoint(step, checkpoint.source if is_local else f"hf://{checkpoint.name}")
        return None

    def _is_same_run(self, run: Run) -> bool:
        """Trainers delete old checkpoints as they go, but so do people who start again."""
        if any(self._held[step].method != self.embedder.version for step in self._deleted):
            return False
        if any(step > 0 for step in self._unchanged):  # Other runs start from the same base.
            return True
        old, new = run.scalars.get("loss"), self.log.curves.get("loss")
        return bool(old and new and np.array_equal(old.values, new.values[: len(old.values)]))

    @property
    def _unit(self) -> str:
        return self.series.unit or "step"

    @property
    def _request(self) -> dict[str, Any]:
        last = self.series.checkpoints[-1].location
        return {
            "checkpoints": str(Path(last).parent) if self.series.unit else last,
            "probes": [[name, file.digest] for name, file in self.probes.items()],
        }

    @cached_property
    def _origins(self) -> dict[Checkpoint, Origin]:
        method = self.embedder.version
        return {c: Origin(c.location, _state_of(c), method) for c in self.series.checkpoints}

    @cached_property
    def _held(self) -> dict[float, Origin]:
        if not is_run_folder(self.out):
            return {}
        run = Run(self.out)
        sources = {step: run.source(step) for step in run.steps}
        return {step: Origin(*json.loads(source)) for step, source in sources.items() if source}

    @property
    def _unchanged(self) -> set[float]:
        origins = {checkpoint.step or 0: origin for checkpoint, origin in self._origins.items()}
        return {step for step, origin in origins.items() if self._held.get(step) == origin}

    @property
    def _deleted(self) -> set[float]:
        """Steps whose checkpoint is gone. Their embeddings still show how the run went."""
        listed = {checkpoint.step or 0 for checkpoint in self.series.checkpoints}
        paths = {step: Path(origin.location) for step, origin in self._held.items()}
        gone = {step for step, path in paths.items() if path.is_absolute() and not path.exists()}
        return gone - listed


def _state_of(checkpoint: Checkpoint) -> str:
    """The sizes and times of a checkpoint's files, or the revision of a model on the hub."""
    source = checkpoint.source
    if isinstance(source, str):
        with suppress(InputError):  # Loading it will say what is wrong.
            if marker := pretrained.find_file(source, *MODEL_MARKERS):
                return marker.parent.name
        return ""
    files = [source]
    if source.is_dir():
        parts = [path for path in source.iterdir() if not _NOT_THE_MODEL.match(path.name)]
        files = sorted(file for part in parts for file in (part, *part.glob("*")) if file.is_file())
    states = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(json.dumps(states).encode()).hexdigest()
