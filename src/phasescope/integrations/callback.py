"""What the callbacks share: taking snapshots, resuming, and keeping failures from the trainer."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from itertools import takewhile
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from phasescope.analysis.measurements import snapshot_metrics
from phasescope.core.curve_names import OUR_PREFIX
from phasescope.core.errors import InputError
from phasescope.integrations.failures import Guard, open_recorder
from phasescope.integrations.listening import StepLosses
from phasescope.readers.probes import examples_to_embed
from phasescope.recording import Recorder, Run, distributed
from phasescope.recording.embedding import Embedders, embed_probes
from phasescope.recording.examples import UNNAMED
from phasescope.recording.layout import Layout
from phasescope.recording.spacing import Cadence
from phasescope.recording.writer import Hook


class Callback:
    """Records a probe's embeddings while another library's trainer runs.

    Steps are optimiser steps. The first, the last and each one with a checkpoint get a snapshot.
    When the trainer resumes from a checkpoint, so does the run folder, and what is newer than that
    is dropped. Arguments that do not fit are refused before the first step. From then on, a
    failure costs a snapshot and gives a warning, and training goes on.

    Args:
        path: A new or empty folder.
        probe_inputs: The fixed examples: a tensor, array or list, a mapping of them, or an
            unshuffled DataLoader. For several probes, a mapping from names to `Examples`.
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
    ) -> None:
        counts = {"every": every, "weights_every": weights_every, "batch_size": batch_size}
        for name, count in counts.items():
            if count is not None and not (isinstance(count, Integral) and count > 0):
                raise InputError(f"{name} must be a whole number above 0, not {count!r}")
        retrieval = {"queries": queries, "documents": documents, "relevant": relevant}
        facts = {"labels": labels, "latents": latents, "groups": groups, "ids": ids}
        self._examples = examples_to_embed(probe_inputs, retrieval | facts)
        self.path, self.probe = Path(path), next(iter(self._examples.values())).probe
        self._embed, self._batch_size = embed, batch_size
        self._every, self._weights_every, self._log_metrics = every, weights_every, log_metrics
        self._on_event, self._on_transition = on_event, on_transition
        self._stop_when_worse, self._overwrite = stop_when_worse, overwrite
        self._guard, self._losses, self._undo = Guard(), StepLosses(), ExitStack()
        self._layout = Layout(self._examples)
        # Other ranks, and the time between attempts, have a recorder that writes nothing.
        self._recorder = self._idle = Recorder(path, writes=False)
        self._prefix, self._has_written = OUR_PREFIX, False
        self._cadence = Cadence(1, dense_start=False)
        self._step = self._snapshot_step = self._weights_step = -1

    # Each callback supplies these four in its trainer's own way.

    def _precision(self) -> AbstractContextManager[Any]:
        """The context in which the trainer runs the model, such as autocast."""
        raise NotImplementedError

    def _from_rank_zero(self, decision: bool) -> bool:
        raise NotImplementedError

    def _publish(self, metrics: dict[str, float]) -> None:
        raise NotImplementedError

    def _stop(self) -> None:
        raise NotImplementedError

    def _begin(self, model: nn.Module, step: int, total_steps: float, *, writes: bool) -> None:
        """Open the run and take its first snapshot, unless it has one at `step` already."""
        self._step = self._snapshot_step = step
        self._cadence, self._weights_step = Cadence.of(self._every, total_steps), -1
        self._losses, recorded, embeddings = StepLosses(), [], None
        # Inputs that do not fit the model or the labels must fail before the folder is made.
        refuse = InputError if step == 0 and distributed.is_supported(model) else ()
        with self._guard.losing("a snapshot", step, refuse=refuse):
            embeddings = self._embeddings(model, step)
        if writes:
            with self._guard.losing("this run", step, refuse=refuse):
                recorded = self._open(step)
        if step > 0 and self._from_rank_zero(self._cadence.began_evenly(recorded, step)):
            self._cadence = replace(self._cadence, dense_start=False)
        if embeddings is not None and step not in recorded:
            self._store(step, embeddings)
        if self._cadence.weights_due(step - 1, step, self._weights_every):
            self._keep_weights(model, step)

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
        if self._weights_every:
            self._keep_weights(model, step)

    def _snapshot(self, model: nn.Module, step: int) -> None:
        """Every rank embeds, since a forward pass may communicate and all need the metrics."""
        if step <= self._snapshot_step:
            return
        self._snapshot_step = step
        self._write_losses()
        with self._guard.losing("a snapshot", step):
            self._store(step, self._embeddings(model, step))
        # Outside the guard, so that a rank whose snapshot failed still takes part.
        if self._stop_when_worse and self._from_rank_zero(self._recorder.surely_worse):
            self._stop()

    def _log(self, step: int, values: Mapping[str, Any]) -> None:
        """Keep those of the trainer's own values that are single numbers."""
        scalars = {
            name: value
            for name, value in values.items()
            if name not in ("step", "self")
            and not name.startswith(OUR_PREFIX)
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
        finally:
            self._write("the run's end", self._step, self._recorder.close)
            self._recorder = self._idle
        self._guard.sum_up()

    def _take_place_among(self, callbacks: Iterable[Any]) -> None:
        """A trainer's later callbacks put their folder's name in their keys, to keep them apart."""
        earlier = takewhile(lambda callback: callback is not self, callbacks)
        names = [other.path.name for other in earlier if isinstance(other, Callback)]
        number = f"-{len(names) + 1}" if self.path.name in names else ""
        self._prefix = f"{OUR_PREFIX}{self.path.name}{number}/" if names else OUR_PREFIX

    def _open(self, step: int) -> list[float]:
        self._recorder = open_recorder(
            self.path,
            step,
            ours=self._has_written,
            overwrite=self._overwrite,
            probe=self._examples.get(UNNAMED, self._examples),
            on_event=self._on_event,
            on_transition=self._guard.passing(self._on_transition),
        )
        self._has_written = True
        return Run(self.path).steps

    def _embeddings(self, model: nn.Module, step: int) -> Any:
        with self._precision():
            embeddings = embed_probes(model, self._examples, self._embed, self._batch_size)
        self._layout.checked(embeddings, step, finite=False)
        return embeddings

    def _store(self, step: int, embeddings: Any) -> None:
        self._write("a snapshot", step, lambda: self._recorder.record(step, embeddings))
        if self._log_metrics:
            with self._guard.losing("a snapshot's metrics", step):
                if metrics := self._metrics(step, embeddings):
                    self._publish(metrics)

    def _metrics(self, step: int, embeddings: Any) -> dict[str, float]:
        """Those of every layer that is finite. The writing rank has measured them already."""
        metrics: dict[str, float] = {}
        for layer, z in self._layout.checked(embeddings, step, finite=False).items():
            if np.isfinite(z).all():
                probe, start = self._layout.probe_by_layer[layer], f"{layer}/" if layer else ""
                values = self._recorder.metrics_at(step, layer) or snapshot_metrics(z, probe)
                metrics |= {self._prefix + start + name: values[name] for name in values}
        return metrics

    def _keep_weights(self, model: nn.Module, step: int) -> None:
        if step > self._weights_step:
            self._weights_step = step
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
