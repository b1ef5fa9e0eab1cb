"""What the callbacks share: taking snapshots, resuming, and keeping failures from the trainer."""

import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from copy import copy
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from torch import nn

from phasescope.analysis.measurements import snapshot_metrics
from phasescope.analysis.scoring import is_probe_metric
from phasescope.core.criterion import Criterion, Direction, Precision, Similarity
from phasescope.core.curve_names import OUR_PREFIX
from phasescope.core.errors import InputError
from phasescope.integrations.conventions import Pooling, declared
from phasescope.integrations.failures import Guard, open_recorder
from phasescope.integrations.goals import Goal
from phasescope.integrations.listening import StepLosses
from phasescope.integrations.trainer_data import TrainersData
from phasescope.integrations.training_rows import TrainingWatch, training_watch
from phasescope.readers.probes import examples_to_embed
from phasescope.recording import Examples, Recorder, Run, distributed, thinning
from phasescope.recording.embedding import Embedders, embed_examples, embed_probes
from phasescope.recording.examples import UNNAMED, without_leaks
from phasescope.recording.layout import CheckedLayers, Criteria, Layout
from phasescope.recording.spacing import Cadence
from phasescope.recording.writer import Hook

Decision = TypeVar("Decision")

logger = logging.getLogger(__name__)


class Callback:
    """Records a probe's embeddings while another library's trainer runs.

    Steps are optimiser steps. The first, the last and each one with a checkpoint get a snapshot.
    When the trainer resumes from a checkpoint, so does the run folder, and what is newer than that
    is dropped. Arguments that do not fit are refused before the first step. From then on, a
    failure costs a snapshot and gives a warning, and training goes on.

    Args:
        path: A new or empty folder.
        probe_inputs: The fixed examples: a tensor, array or list, a mapping of them, or an
            unshuffled DataLoader; or an evaluation set or an evaluator. For several probes, a
            mapping from names to `Examples`.
        labels: Their classes, if known.
        embed: `embed(model, batch)` gives a batch's embeddings, or a mapping of layers.
        every: Steps between snapshots. By default a run gets about 200, and more at its start.
        queries, documents, relevant: A retrieval probe, in place of the inputs; see `Examples`.
        latents, groups, ids: More that is known about the examples; see `Probe`.
        batch_size: Examples embedded at a time.
        weights_every: Keep the weights at every so many snapshots, from the first, and at the end.
        log_metrics: Send each snapshot's metrics to the trainer's loggers.
        on_event: Called on rank 0 with each event, such as a collapse or a divergence.
        on_transition: Called on rank 0 for each transition, as soon as it is confirmed.
        stop_when_worse: End the training once the run is surely worse than it was at its best.
        overwrite: Replace a run that is in `path` when training starts afresh.
        select, select_direction, similarity, truncate_dim, precision: How the run is judged, as
            in `analyze`. By default as the trainer, an evaluator or the model declares.
        pooling: "mean", "cls" or "last", in place of a Hugging Face model's own.
        max_gb: The room for snapshots on the disk; see `Recorder`.
        train: The training data, as a torch `Dataset` or in any form that a probe may have, to
            check for leaks, the gap and wrong rows; see docs/guide/training-data.md. By default a
            Hugging Face trainer's own, if it is a plain table or list. True reads any but a
            stream, and False reads none.
        train_rows: How many of its rows to embed. With 0, only leaks are sought.
    """

    def __init__(
        self,
        path: str | Path,
        probe_inputs: Any = None,
        labels: Any = None,
        embed: Embedders = None,
        every: int | None = None,
        *,
        queries: Any = None,
        documents: Any = None,
        relevant: Any = None,
        latents: Any = None,
        groups: Any = None,
        ids: Any = None,
        batch_size: int = 256,
        weights_every: int | None = None,
        log_metrics: bool = True,
        on_event: Hook = None,
        on_transition: Hook = None,
        stop_when_worse: bool = False,
        overwrite: bool = False,
        select: str | None = None,
        select_direction: Direction | None = None,
        similarity: Similarity | None = None,
        truncate_dim: int | None = None,
        precision: Precision | None = None,
        pooling: Pooling | None = None,
        max_gb: float | None = None,
        train: Any = None,
        train_rows: int | None = None,
    ) -> None:
        counts = {"every": every, "weights_every": weights_every, "batch_size": batch_size}
        for name, count in counts.items():
            if count is not None and not (isinstance(count, Integral) and count > 0):
                raise InputError(f"{name} must be a whole number above 0, not {count!r}")
        thinning.check_room(max_gb)
        self._max_gb, self._train, self._train_rows = max_gb, train, train_rows
        self._training: TrainingWatch | None = None
        self._users = Criterion.by(
            "user",
            metric=select,
            better=select_direction,
            similarity=similarity,
            pooling=pooling,
            truncate_dim=truncate_dim,
            precision=precision,
        )
        retrieval = {"queries": queries, "documents": documents, "relevant": relevant}
        facts = {"labels": labels, "latents": latents, "groups": groups, "ids": ids}
        self._given = examples_to_embed(probe_inputs, retrieval | facts)
        self._examples = {name: copy(examples) for name, examples in self._given.items()}
        self.path, self.probe = Path(path), next(iter(self._examples.values())).probe
        self._embed, self._batch_size = embed, batch_size
        self._every, self._weights_every, self._log_metrics = every, weights_every, log_metrics
        self._on_event, self._on_transition = on_event, on_transition
        self._stop_when_worse, self._overwrite = stop_when_worse, overwrite
        self._guard, self._losses, self._undo = Guard(), StepLosses(), ExitStack()
        self._layout = Layout(self._examples)
        # Other ranks, and the time between attempts, have a recorder that writes nothing.
        self._recorder = self._idle = Recorder(path, writes=False)
        self._prefix, self._prefixes, self._has_written = OUR_PREFIX, [OUR_PREFIX], False
        self._wanted: dict[str, float] = {}  # Those of our metrics that the trainer goes by.
        self._cadence = Cadence(1, dense_start=False)
        self._step = self._snapshot_step = self._weights_step = -1

    # Each callback supplies these in its trainer's own way.

    def _precision(self) -> AbstractContextManager[Any]:
        """The context in which the trainer runs the model, such as autocast."""
        raise NotImplementedError

    def _usual_embed(self, model: nn.Module, examples: Examples) -> Embedders:
        """How to embed a probe where the user has not said. None calls the model."""
        return None

    def _as_saved(self, model: nn.Module) -> AbstractContextManager[Any]:
        """The context in which the model has the weights that a checkpoint of it would load."""
        return nullcontext()

    def _trainers_data(self) -> TrainersData:
        raise NotImplementedError

    def _from_rank_zero(self, decision: Decision) -> Decision:
        raise NotImplementedError

    def _publish(self, metrics: dict[str, float]) -> None:
        raise NotImplementedError

    def _stop(self) -> None:
        raise NotImplementedError

    def _begin(
        self,
        model: nn.Module,
        step: int,
        total_steps: float,
        goals: Sequence[Goal] = (),
        *,
        writes: bool,
    ) -> None:
        """Open the run and take its first snapshot, unless it has one at `step` already."""
        self._step = self._snapshot_step = step
        self._losses, self._weights_step = StepLosses(), -1
        keys = (goal.key_under(self._prefix, self._prefixes) for goal in goals)
        self._wanted = dict.fromkeys(filter(None, keys), math.nan)
        recorded, snapshot, room = [], None, math.inf
        # Inputs that do not fit the model or the labels must fail before the folder is made.
        refuse = InputError if step == 0 and distributed.is_supported(model) else ()
        training = self._training = self._watch_training(model, step, refuse, writes=writes)
        with self._guard.losing("a snapshot", step, refuse=refuse):
            models = self._choose_embedders(model)
            held_out = without_leaks(self._examples, training.facts if training else None)
            self._layout = Layout(held_out, self._users, *self._trainers_choices(goals), models)
            snapshot = self._embedded(model, step)
            room = thinning.capacity(snapshot, self._max_gb, retrieval=self._layout.is_retrieval)
            self._check_wanted(step, snapshot)
        if writes:
            with self._guard.losing("this run", step, refuse=refuse):
                recorded = self._open(step)
        if training:
            with self._guard.losing("the training rows", step):
                training.begin(self._recorder, total_steps)
        cadence = Cadence.of(self._every, total_steps, room)
        if cadence.began_evenly(recorded, step):
            cadence = replace(cadence, dense_start=False)
        self._cadence = self._from_rank_zero(cadence)
        if snapshot is not None and step not in recorded:
            self._write("a snapshot", step, lambda: self._recorder.record(step, snapshot))
            self._measure(step, snapshot)
        self._embed_training_rows(model, step)
        if self._cadence.weights_due(step - 1, step, self._weights_every):
            self._keep_weights(model, step)

    def _watch_training(
        self, model: nn.Module, step: int, refuse: Any, *, writes: bool
    ) -> TrainingWatch | None:
        """One rank reads the data and tells the others, so that all score and embed alike."""
        if self._train is False:
            return None
        found, refuse = None, () if self._train is None else refuse
        if writes:
            with self._guard.losing("the training data", step, refuse=refuse):
                asked = self._train, self._train_rows, self._trainers_data()
                found = training_watch(*asked, self._given, model, self.path, step)
        return self._from_rank_zero(found)

    def _embed_training_rows(self, model: nn.Module, step: int, *, is_last: bool = False) -> None:
        if self._training and (sample := self._training.due(step, is_last=is_last)):
            with self._guard.losing("the training rows", step):
                embed = next(iter(self._examples.values())).embed
                with self._as_saved(model), self._precision():
                    embeddings = embed_examples(model, sample, embed, self._batch_size)
                self._training.record(step, embeddings)

    def _choose_embedders(self, model: nn.Module) -> dict[str, Criterion]:
        """Give each probe its `embed`, and say what the model declares of those embeddings."""
        models = {}
        for name, given in self._given.items():
            usual = None if given.embed or self._embed else self._usual_embed(model, given)
            self._examples[name].embed = given.embed or self._embed or usual
            models[name] = declared(model, self._users, usual=usual is not None)
        return models

    def _trainers_choices(self, goals: Sequence[Goal]) -> list[Criteria]:
        """One of our own metrics comes first, then a probe's evaluator, then the other goals."""
        ours: list[Criteria] = []
        for key in self._wanted:
            layer, _, metric = key.removeprefix(self._prefix).rpartition("/")
            if is_probe_metric(metric):
                next(goal for goal in goals if goal.name.endswith(key)).check_direction(metric)
                choice = Criterion.by("trainer", metric=metric)
                ours.append({layer: choice} if layer else choice)
        probes = self._examples.items()
        others = ({name: goal.criterion(examples) for name, examples in probes} for goal in goals)
        return [*ours, {name: examples.criterion for name, examples in probes}, *others]

    def _after_step(self, model: nn.Module, step: int) -> None:
        last, self._step = self._step, step
        if self._losses.is_full:
            self._write_losses()
        if self._cadence.snapshot_due(last, step):
            self._snapshot(model, step)
        if self._cadence.weights_due(last, step, self._weights_every):
            self._keep_weights(model, step)

    def _after_last_step(self, model: nn.Module, step: int) -> None:
        self._snapshot(model, step)
        self._embed_training_rows(model, step, is_last=True)
        if self._weights_every:
            self._keep_weights(model, step)

    def _snapshot(self, model: nn.Module, step: int) -> None:
        """Every rank embeds, since a forward pass may communicate and all need the metrics."""
        if step <= self._snapshot_step:
            return
        self._snapshot_step = step
        self._write_losses()
        self._wanted = dict.fromkeys(self._wanted, math.nan)
        with self._guard.losing("a snapshot", step):
            snapshot = self._embedded(model, step)
            self._write("a snapshot", step, lambda: self._recorder.record(step, snapshot))
            self._measure(step, snapshot)
        self._embed_training_rows(model, step)
        # Outside the guard, so that a rank whose snapshot failed still takes part.
        if self._stop_when_worse and self._from_rank_zero(self._recorder.surely_worse):
            self._stop()

    def _log(self, step: int, values: Mapping[str, Any]) -> None:
        """Keep those of the trainer's own values that are single numbers."""
        scalars = {
            name: value
            for name, value in values.items()
            if name not in ("step", "self")
            and OUR_PREFIX not in name
            and (isinstance(value, Real) or getattr(value, "ndim", None) == 0)
        }
        self._write("the trainer's log", step, lambda: self._recorder.log(step, **scalars))

    def _note_checkpoint(self, step: int, path: str | Path) -> None:
        self._write("a checkpoint", step, lambda: self._recorder.note_checkpoint(step, path))

    def _note_epoch_end(self, step: int) -> None:
        self._write("an epoch's end", step, lambda: self._recorder.note_epoch_end(step))

    def _end(self) -> None:
        self._undo.close()
        try:
            self._write_losses()
            if training := self._training:
                with self._guard.losing("the suspects' texts", self._step):
                    training.end(self._recorder)
        finally:
            self._training = None
            self._write("the run's end", self._step, self._recorder.close)
            self._recorder = self._idle
        self._guard.sum_up()

    def _take_place_among(self, callbacks: Iterable[Any]) -> None:
        """A trainer's later callbacks put their folder's name in their keys, to keep them apart."""
        ours = [callback for callback in callbacks if isinstance(callback, Callback)] or [self]
        names, self._prefixes = [callback.path.name for callback in ours], [OUR_PREFIX]
        for place, name in enumerate(names[1:], start=1):
            self._prefixes.append(f"{OUR_PREFIX}{name}{f'-{place + 1}' * (name in names[:place])}/")
        self._prefix = self._prefixes[ours.index(self) if self in ours else 0]

    def _open(self, step: int) -> list[float]:
        self._recorder = open_recorder(
            self.path,
            step,
            ours=self._has_written,
            overwrite=self._overwrite,
            probe=self._examples.get(UNNAMED, self._examples),
            criterion=self._layout.criteria,
            max_gb=self._max_gb,
            on_event=self._on_event,
            on_transition=self._guard.passing(self._on_transition),
        )
        self._has_written = True
        return Run(self.path).steps

    def _embedded(self, model: nn.Module, step: int) -> CheckedLayers:
        with self._as_saved(model), self._precision():
            embeddings = embed_probes(model, self._examples, batch_size=self._batch_size)
        return self._layout.checked(embeddings, step, finite=False)

    def _measure(self, step: int, snapshot: CheckedLayers) -> None:
        if self._log_metrics or self._wanted:
            with self._guard.losing("a snapshot's metrics", step):
                metrics = self._metrics(step, snapshot)
                self._wanted = {key: metrics.get(key, math.nan) for key in self._wanted}
                if shown := (metrics if self._log_metrics else {}) | self._wanted:
                    self._publish(shown)

    def _metrics(self, step: int, snapshot: CheckedLayers) -> dict[str, float]:
        """Those of every layer that is finite. The writing rank has measured them already."""
        metrics: dict[str, float] = {}
        for place, (layer, z) in enumerate(snapshot.items()):
            probe, criterion = self._layout.probe_by_layer[layer], self._layout.criteria[layer]
            values = self._recorder.metrics_at(step, layer)
            if values is None and not np.isfinite(z).all():
                continue
            values = values or snapshot_metrics(z, probe, criterion)
            start = f"{self._prefix}{layer}/" if layer else self._prefix
            metrics |= {start + name: values[name] for name in values}
            for key in self._wanted.keys() - metrics.keys():
                name = key.removeprefix(start if place or key.startswith(start) else self._prefix)
                if name not in values and is_probe_metric(name):
                    other = Criterion.by("user", metric=name).over(criterion)
                    values = snapshot_metrics(z, probe, other) | values
                if name in values:
                    metrics[key] = values[name]
        return metrics

    def _check_wanted(self, step: int, snapshot: CheckedLayers) -> None:
        """Or the trainer would fail at its first evaluation, or keep no checkpoint."""
        if self._wanted and (metrics := self._metrics(step, snapshot)):
            if missing := self._wanted.keys() - metrics.keys():
                raise InputError(
                    f"the trainer goes by {min(missing)}, which this probe does not give; "
                    f"choose from {', '.join(metrics)}"
                )
            self._wanted = {key: metrics[key] for key in self._wanted}

    def _keep_weights(self, model: nn.Module, step: int) -> None:
        if step > self._weights_step:
            self._weights_step = step
            with self._as_saved(model):
                self._write("the weights", step, lambda: self._recorder.save_weights(step, model))

    def _write_losses(self) -> None:
        with self._guard.losing("the loss", self._step):
            for step, scalars in self._losses.take():
                self._recorder.log(step, **scalars)

    def _write(self, what: str, step: int, write: Callable[[], object]) -> None:
        """The losses that are waiting go first, since a run's steps must increase."""
        self._write_losses()
        with self._guard.losing(what, step):
            write()
