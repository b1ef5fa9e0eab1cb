"""The run folder of a scan: what it holds already, and adding what is new."""

import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from phasescope.analysis.scoring import can_score
from phasescope.checkpoints import pretrained
from phasescope.checkpoints.embedder import BrokenCheckpoint, Embedder
from phasescope.checkpoints.series import Checkpoint, Series
from phasescope.core.checkpoint import Fingerprint, fingerprint, has_same_files
from phasescope.core.criterion import Criterion
from phasescope.core.errors import InputError, WriteError
from phasescope.recording import Examples, Output, Recorder, Run, is_run_folder
from phasescope.recording.examples import UNNAMED
from phasescope.recording.folder import RunFolder


class Origin(NamedTuple):
    """What a snapshot was made from. It is stored with the snapshot, so no kill can part them.

    Attributes:
        location: Where the checkpoint lay.
        files: Its fingerprint, or a text such as its revision on the hub.
        method: The embedder's version.
    """

    location: str
    files: Fingerprint | str
    method: str


@dataclass(frozen=True, eq=False)
class ScanFolder:
    """The embeddings of one series on some probes, in the run folder `out`.

    With `afresh`, nothing that it holds is reused.
    """

    series: Series
    probes: Mapping[str, Examples]
    embedder: Embedder
    out: Output | Path
    afresh: bool

    def obstacle(self) -> str | None:
        """Why what the folder holds cannot be built on, if it cannot."""
        if (run := self._run) is None:
            return None
        if (stored := (run.config or {}).get("scan")) is None:
            return "a run that scan did not make"
        if not run:
            return None
        if stored["probes"] != self._request["probes"]:
            return "the embeddings of another probe"
        places = {Path(request["checkpoints"]).resolve() for request in (stored, self._request)}
        if run.unit != self._unit or (len(places) > 1 and not self._shares_a_checkpoint):
            return "the embeddings of other checkpoints"
        if self._deleted and not self._is_same_run(run):
            return "the embeddings of deleted checkpoints, which may be of another run or method"
        return None

    @property
    def pending(self) -> list[Checkpoint]:
        """The checkpoints that are new, or have changed."""
        return [one for one in self.series.checkpoints if one not in self._unchanged]

    def update(self, starting: Callable[[str], object]) -> dict[Checkpoint, str]:
        """Embed the pending checkpoints, and return what is wrong with each broken one."""
        faults, first = {}, None
        with ExitStack() as stack:
            # If nothing is reused, the old run is replaced only once a checkpoint has worked.
            recorder = self._open(stack, resume=True) if self._unchanged or self._deleted else None
            for checkpoint in self.pending:
                starting(checkpoint.name)
                origin = Origin(checkpoint.location, _files_of(checkpoint), self.embedder.version)
                try:
                    embeddings, declared = self._embedded(checkpoint)
                    if declared != (first := first or (checkpoint, declared))[1]:
                        raise InputError(
                            f"{first[0].name} and {checkpoint.name} are models of different kinds, "
                            "so they are not one run; name them one by one to rank them"
                        )
                    recorder = recorder or self._open(stack, resume=False, declared=declared)
                    _insert(recorder, checkpoint, _one_or_all(embeddings), origin)
                except BrokenCheckpoint as error:
                    faults[checkpoint] = str(error)
        return faults

    def _embedded(self, checkpoint: Checkpoint) -> tuple[dict[str, Any], Criterion]:
        """The model is freed on return, before the next one is loaded."""
        encoder = self.embedder.load(checkpoint)
        return {name: encoder.embed(one) for name, one in self.probes.items()}, encoder.criterion

    def _open(
        self, stack: ExitStack, *, resume: bool, declared: Criterion | None = None
    ) -> Recorder:
        """A run that is resumed keeps the criterion that it has."""
        log, criteria = self.series.log, {}
        if declared is not None:
            weaker = declared.over(log.criterion) if log else declared
            criteria = {name: one.criterion.over(weaker) for name, one in self.probes.items()}
        outdated = self._held.keys() - self._deleted - {one.step for one in self._unchanged}
        if resume and outdated:  # The model was trained again, and perhaps on other data.
            with Output.of(self.out) as output:
                output.remove(*RunFolder(output.path.absolute()).training_files())
        recorder = Recorder(
            self.out,
            probe=_one_or_all({name: examples.probe for name, examples in self.probes.items()}),
            unit=self._unit,
            config={"scan": self._request},
            criterion=_one_or_all(criteria) if criteria else None,
            watch=False,
            resume=resume,
            overwrite=not resume,
        )
        stack.enter_context(recorder)
        if resume:
            for step in outdated:
                recorder.remove(step)
            for checkpoint in self._unchanged:  # It may have moved, or a kill came before its note.
                if checkpoint.step not in self._noted:
                    _note(recorder, checkpoint)
        if log:
            recorder.replace_scalars(log.scalars)
        recorder.note_choices(self._asked, log.trainers_best if log else None)
        return recorder

    @property
    def _asked(self) -> dict[str, Criterion]:
        """The user's choices by layer. A further probe takes the metric only if it gives that."""
        (first, _), *others = self.probes.items()
        users = self.embedder.users
        return {first if others else UNNAMED: users} | {
            name: users if can_score(one.probe, users.metric) else users.without("metric", "better")
            for name, one in others
        }

    def _is_same_run(self, run: Run) -> bool:
        """Trainers delete old checkpoints as they go, but so do people who start again."""
        if any(self._held[step].method != self.embedder.version for step in self._deleted):
            return False
        old, new = run.scalars.get("loss"), self.series.log and self.series.log.scalars.get("loss")
        goes_on = old and new and np.array_equal(old.values, new.values[: len(old.values)])
        return bool(goes_on) or self._shares_a_checkpoint

    @property
    def _shares_a_checkpoint(self) -> bool:
        """The start does not count, since other runs have it too."""
        return any(
            one in self._unchanged or self._noted.get(one.step) == one.location
            for one in self.series.checkpoints
            if one.step > 0
        )

    @property
    def _unit(self) -> str:
        return self.series.unit or "step"

    @property
    def _request(self) -> dict[str, Any]:
        series = self.series
        return {
            "checkpoints": str(series.home) if series.unit else series.checkpoints[0].location,
            "probes": [[name, one.digest, *_choices(one)] for name, one in self.probes.items()],
        }

    # The rest is the folder as it was found, before `update`.

    @cached_property
    def _run(self) -> Run | None:
        return Run(Path(self.out)) if is_run_folder(Path(self.out)) and not self.afresh else None

    @cached_property
    def _noted(self) -> dict[float, str]:
        return self._run.checkpoints if self._run else {}

    @cached_property
    def _held(self) -> dict[float, Origin]:
        sources = {step: self._run.source(step) for step in self._run.steps} if self._run else {}
        return {step: Origin(*json.loads(source)) for step, source in sources.items() if source}

    @cached_property
    def _unchanged(self) -> list[Checkpoint]:
        def is_unchanged(checkpoint: Checkpoint, origin: Origin | None) -> bool:
            if origin is None or origin.method != self.embedder.version:
                return False
            if isinstance(checkpoint.source, Path):
                files = origin.files
                return not isinstance(files, str) and has_same_files(checkpoint.source, files)
            return origin[:2] == (checkpoint.location, _files_of(checkpoint))

        return [c for c in self.series.checkpoints if is_unchanged(c, self._held.get(c.step))]

    @cached_property
    def _deleted(self) -> set[float]:
        """Steps whose checkpoint is gone. Their embeddings still show how the run went."""
        paths = {step: Path(origin.location) for step, origin in self._held.items()}
        gone = {step for step, path in paths.items() if path.is_absolute() and not path.exists()}
        return gone - {checkpoint.step for checkpoint in self.series.checkpoints}


def _files_of(checkpoint: Checkpoint) -> Fingerprint | str:
    source = checkpoint.source
    return fingerprint(source) if isinstance(source, Path) else pretrained.revision_of(source)


def _choices(examples: Examples) -> list[str]:
    """An evaluator's own, which are stored with the run and so belong to the probe."""
    return sorted(str(getattr(examples.criterion, name)) for name in examples.criterion.chosen_by)


def _one_or_all(by_probe: dict[str, Any]) -> Any:
    """A run's only probe has no name."""
    return by_probe if len(by_probe) > 1 else next(iter(by_probe.values()))


def _insert(recorder: Recorder, checkpoint: Checkpoint, snapshot: Any, origin: Origin) -> None:
    try:
        recorder.insert(checkpoint.step, snapshot, source=json.dumps(origin))
    except WriteError:
        raise
    except InputError as error:
        cause = str(error).partition(";")[0]
        raise BrokenCheckpoint(f"{checkpoint.name} cannot be used: {cause}") from error
    _note(recorder, checkpoint)


def _note(recorder: Recorder, checkpoint: Checkpoint) -> None:
    scheme = "" if isinstance(checkpoint.source, Path) else "hf://"
    recorder.note_checkpoint(checkpoint.step, scheme + checkpoint.location)
