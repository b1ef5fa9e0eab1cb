"""Writing a run folder from any training loop."""

import math
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

from phasescope.core.arrays import to_numpy
from phasescope.core.criterion import Criterion, Direction, Precision, Similarity
from phasescope.core.errors import InputError
from phasescope.core.history import Curve
from phasescope.core.probe import Probe
from phasescope.core.training_set import TrainingSet
from phasescope.recording import distributed, logs, thinning
from phasescope.recording.examples import UNNAMED, Embed, Examples, named_examples
from phasescope.recording.folder import Manifest, RunFolder, plain_step
from phasescope.recording.layout import Criteria, Layout
from phasescope.recording.output import Output
from phasescope.recording.writer import Hook, Writer


class Recorder:
    """Record the embeddings of a fixed set of examples as training goes on.

        with Recorder("runs/mine", labels=y) as recorder:
            for step in ...:
                recorder.record(step, embeddings, loss=loss)

    In distributed training, make the same calls on every rank. Only rank 0 writes.

    Args:
        path: A new or empty folder.
        labels, latents, groups, ids, angles: What is known about the rows; see `Probe`.
        queries, documents, relevant: A retrieval probe; see `Examples`.
        probe: A ready `Probe` or `Examples` in place of those, or a mapping of several by name.
        model, inputs: With these, `record` needs no embeddings: it computes them itself.
        embed: `embed(model, batch)`, where `model(batch)` does not give the embeddings. It may
            return a mapping of layers.
        batch_size: Inputs embedded at a time.
        every: Take a snapshot at most once in this many steps. Scalars are always logged.
        unit: What a step is called in reports.
        config: Settings to keep with the run, as JSON values.
        select, select_direction, similarity, truncate_dim, precision: How the run is judged, as
            in `analyze`. The alarms follow these choices, and the run keeps them.
        criterion: The choices that a trainer or a model has made: one `Criterion` for all layers,
            or a mapping by the name of a layer or a probe.
        max_gb: The room for snapshots. Beyond it, `record` drops those that are needed least. By
            default it is 3 for a run with queries and documents, and others have no limit.
        on_event: Called with each event, such as a collapse or a divergence, as it is found.
        on_transition: Called once for each transition, as soon as it is confirmed.
        watch: Analyse the run as it is recorded, and log bad news as warnings.
        writes: Whether this process writes. By default rank 0 does, or a process that is alone.
        resume: Go on with the run in `path`. What it holds from the first new step on is dropped.
        overwrite: Replace the run in `path`.
    """

    def __init__(
        self,
        path: str | Path | Output,
        labels: Any = None,
        latents: Any = None,
        *,
        groups: Any = None,
        ids: Any = None,
        angles: tuple[str, ...] = (),
        queries: Any = None,
        documents: Any = None,
        relevant: Any = None,
        probe: Probe | Examples | Mapping[str, Probe | Examples] | None = None,
        model: Any = None,
        inputs: Any = None,
        embed: Embed | Mapping[str, Embed] | None = None,
        batch_size: int = 256,
        every: float = 0,
        unit: str = "step",
        config: dict[str, Any] | None = None,
        select: str | None = None,
        select_direction: Direction | None = None,
        similarity: Similarity | None = None,
        truncate_dim: int | None = None,
        precision: Precision | None = None,
        criterion: Criteria | None = None,
        max_gb: float | None = None,
        on_event: Hook = None,
        on_transition: Hook = None,
        watch: bool = True,
        writes: bool | None = None,
        resume: bool = False,
        overwrite: bool = False,
    ) -> None:
        if resume and overwrite:
            raise InputError("a run can be resumed or overwritten, not both")
        if not watch and (on_event or on_transition):
            raise InputError("with watch=False no hook is ever called; leave out one of them")
        retrieval = {"queries": queries, "documents": documents, "relevant": relevant}
        if probe is None:
            facts = {"latents": latents, "groups": groups, "ids": ids, "angles": angles}
            self._examples = named_examples(Examples(inputs, labels, **retrieval, **facts))
        elif any(part is not None for part in retrieval.values()):
            raise InputError("give queries and documents inside `probe`, as Examples(queries=...)")
        else:
            self._examples = named_examples(probe, inputs)
        has_inputs = all(examples.parts for examples in self._examples.values())
        if (model is None and inputs is not None) or (model is not None and not has_inputs):
            raise InputError("give both model and inputs, or neither")
        distributed.check_supported(model)
        thinning.check_room(max_gb)

        self.path, self.writes = Path(path), distributed.is_writer() if writes is None else writes
        self._undecided = writes is None and distributed.is_undecided()
        self._model, self._embed, self._batch_size, self._every = model, embed, batch_size, every
        vectors = {"similarity": similarity, "truncate_dim": truncate_dim, "precision": precision}
        self._layout = Layout(
            self._examples,
            Criterion.by("user", metric=select, better=select_direction, **vectors),
            criterion,
            {name: examples.criterion for name, examples in self._examples.items()},
            None
            if similarity
            else Criterion.by("model", similarity=getattr(model, "similarity_fn_name", None)),
        )
        hooks = (on_event, on_transition) if watch else None
        self._last_embedded, self._closed = -math.inf, False
        home = path if isinstance(path, Output) else self.path.absolute()
        modes: dict[str, Any] = {"max_gb": max_gb, "resume": resume, "overwrite": overwrite}
        self._open = partial(Writer, home, self._layout, Manifest(unit, config), hooks, **modes)
        self._samples: list[Recorder] = []
        self._inherited: dict[str, Any] = modes | {"unit": unit, "every": every}
        if self.writes:
            self._writer = self._open()

    @property
    def probe(self) -> Probe:
        """What is known about the rows of the first probe."""
        return next(iter(self._layout.probes.values()))

    @property
    def surely_worse(self) -> bool:
        """Whether the run is surely worse than it was at its best. Only rank 0 knows."""
        alarms = self._writer.alarms if self.writes else None
        return alarms is not None and alarms.monitor.surely_worse

    def record(self, step: float, embeddings: Any = None, **values: Any) -> Any:
        """Store embeddings and any scalars at `step`. Return the snapshot, if one was due.

        The embeddings are an N×d array, or a mapping of them by layer or by probe. Those of a
        retrieval probe are `{"queries": q, "documents": d}`. Named layers come back as a mapping.
        """
        if not self._is_writer() and not self._is_sharded:
            return None
        step = self._next(step)
        row = logs.make_row(step, values)
        # The ranks of a sharded model must agree on when to embed, and only one sees the folder.
        gap = step - (self._last_embedded if self._is_sharded else self._writer.last_snapshot)
        if gap == 0:
            raise InputError(f"step {step} has a snapshot already; steps must increase")
        if due := gap >= self._every or math.isclose(gap, self._every):
            embeddings, self._last_embedded = self._embedded(embeddings), step
        if not self.writes:  # It only lent its shard of the weights.
            return None
        layers = None
        if due:
            self._writer.free_memory()
            layers = self._layout.checked(embeddings, step)
        self._writer.add_scalars(row)
        if layers is None:
            return None
        self._writer.add_snapshot(step, layers)
        return layers.get(UNNAMED, dict(layers))

    def metrics_at(self, step: float, layer: str = UNNAMED) -> dict[str, float] | None:
        """The metrics of the snapshot just recorded at `step`, reusing what watching measured.

        It gives None if that snapshot is not finite, is not the newest, or was not watched here.
        """
        return self._writer.metrics_at(step, layer) if self.writes else None

    def log(self, step: float, **values: Any) -> None:
        """Store scalars without a snapshot. A rate logged as `lr` has its jumps marked."""
        if self._is_writer():
            self._writer.add_scalars(logs.make_row(self._next(step), values))

    def save_weights(self, step: float, weights: Any = None) -> None:
        """Keep a module's weights or a state dict; by default, those of the recorder's model.

        Of a PEFT model only the adapters are kept, without the frozen base.
        """
        weights = self._model if weights is None else weights
        if self._is_writer():
            self._writer.add_weights(self._next(step), distributed.weight_arrays(weights))
        elif distributed.is_sharded(weights):
            distributed.weight_arrays(weights, wanted=False)

    def note_checkpoint(self, step: float, path: str | Path) -> None:
        """Say that the weights of `step` have been saved at `path`, so that advice can name it."""
        if self._is_writer():
            self._writer.note_checkpoint(self._checked(step), path)

    def note_choices(self, asked: Mapping[str, Criterion], trainers_best: float | None) -> None:
        """Say what a user asked each layer to be judged by, and which step the trainer kept.

        These replace the last such note, and leave what the run declares as it is.
        """
        if self._is_writer():
            self._writer.note_choices(asked, trainers_best)

    def note_training_set(self, facts: TrainingSet) -> None:
        """Keep what was found in the training data. Its leaks are left out of every score."""
        if self._is_writer():
            self._writer.note_training_set(facts)

    def training_sample(
        self, examples: Examples | Probe, rows: Any = None, *, checked: bool = False
    ) -> "Recorder":
        """A recorder for a fixed sample of training rows, which gives the gap and the suspects.

            sample = recorder.training_sample(Examples(x[:1000], y[:1000]))
            sample.record(step)

        Record it at all or some of this recorder's steps. It is closed with this one.

        Args:
            examples: The sample, with the labels or pairs that training sees.
            rows: Each labelled row's or relevant pair's number in the whole set, if not its own.
            checked: It is a second, larger sample, for suspects alone. A few early steps will do.
        """
        (sample,), folder = named_examples(examples).values(), RunFolder(self.path)
        sample = sample.as_training(rows)
        recorder = Recorder(
            folder.training_checked if checked else folder.training_sample,
            probe=sample,
            model=self._model if sample.parts else None,
            embed=self._embed,
            batch_size=self._batch_size,
            watch=False,
            writes=self._is_writer(),
            **self._inherited,
        )
        self._samples.append(recorder)
        return recorder

    def note_epoch_end(self, step: float) -> None:
        """Say that an epoch ended at `step`, so that a jump in a curve there is explained."""
        if self._is_writer():
            self._writer.add_epoch_end(self._next(step))

    def insert(self, step: float, embeddings: Any = None, *, source: str | None = None) -> None:
        """Store a snapshot at any step, in place of one that is there, and drop nothing else.

        `source` is any text that says what was embedded. `Run.source` gives it back.
        """
        if self._is_writer():
            step = self._checked(step)
            layers = self._layout.checked(self._embedded(embeddings), step)
            self._writer.insert(step, layers, source)

    def remove(self, step: float) -> None:
        """Drop the snapshot and the weights of one step, and forget its checkpoints."""
        if self._is_writer():
            self._writer.remove(self._checked(step))

    def replace_scalars(self, curves: Mapping[str, Curve]) -> None:
        """Store whole curves, such as a trainer's own log, in place of all logged scalars."""
        if self._is_writer():
            rows = [
                logs.make_row(self._checked(step), {name: value})
                for name, curve in curves.items()
                for step, value in zip(*curve, strict=True)
            ]
            self._writer.replace_scalars(rows)

    def rewind(self, step: float) -> None:
        """Drop everything after `step`, as when training restarts from a checkpoint there."""
        for sample in self._samples:
            sample.rewind(step)
        if self._last_embedded > step:
            self._last_embedded = -math.inf
        if self._is_writer():
            self._writer.rewind(step)

    def sync(self) -> None:
        """Make all that was recorded safe from a power cut."""
        if self.writes:
            self._writer.sync()

    def close(self) -> None:
        """Free the folder for another writer."""
        self._undecided = False
        for sample in self._samples:
            sample.close()
        if self.writes and not self._closed:
            self._closed = True
            self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _is_writer(self) -> bool:
        """A scheduler's task that is in no group by its first call trains a model of its own."""
        if self._undecided:
            if distributed.is_undecided() or distributed.is_writer():
                self._writer = self._open()
                self.writes = True
            self._undecided = False
        return self.writes

    @cached_property
    def _is_sharded(self) -> bool:
        return distributed.is_sharded(self._model)

    def _checked(self, step: Any) -> float:
        if self._closed:
            raise InputError(f"the recorder of {self.path} is closed")
        number = to_numpy(step, "the steps")
        if number.size != 1 or number.dtype.kind not in "fiu" or not abs(number.item()) < 2**53:
            raise InputError(f"a step must be one finite number below 2⁵³, not {step!r}")
        return plain_step(number.item())

    def _next(self, step: Any) -> float:
        checked = self._checked(step)
        if self.writes and checked < (last := self._writer.last_step):
            raise InputError(f"step {checked} comes after {last}; steps must increase")
        return checked

    def _embedded(self, embeddings: Any) -> Any:
        if embeddings is not None:
            return embeddings
        if self._model is None:
            raise InputError("record needs embeddings, or a Recorder with a model and inputs")
        from phasescope.recording.embedding import embed_probes  # Only this needs torch.

        return embed_probes(self._model, self._examples, self._embed, self._batch_size)
