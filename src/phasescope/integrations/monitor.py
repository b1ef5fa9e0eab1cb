"""What the callbacks share: when to take a snapshot, how to resume, and what to log."""

import math
import warnings
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from torch import nn

from phasescope.analysis import snapshot_metrics
from phasescope.arrays import Floats
from phasescope.errors import InputError
from phasescope.probe import Probe
from phasescope.runs import Recorder, Run
from phasescope.runs.embedding import Embed, embed_inputs
from phasescope.transitions import Transition

METRIC_PREFIX = "phasescope/"
_SNAPSHOTS = 200
_EVERY_WHEN_ENDLESS = 100

# Hugging Face's trainer tells no callback that it was interrupted. In a notebook, the recorder
# that it leaves behind would lock the folder against the next attempt.
_OPEN: WeakValueDictionary[Path, Recorder] = WeakValueDictionary()


class Monitor:
    """Records a probe's embeddings while another library's trainer runs.

    Steps are optimiser steps. The first and the last always get a snapshot. When the trainer
    resumes from a checkpoint, so does the run folder, and what is newer than that is dropped.

    Args:
        path: A new or empty folder.
        probe_inputs: The fixed examples: a tensor, array or list, a mapping of them, or an
            unshuffled DataLoader.
        labels: Their classes, if known.
        embed: `embed(model, batch)` gives a batch's embeddings.
        every: Steps between snapshots. By default a run gets about 200.
        latents, groups, ids: More that is known about the examples; see `Probe`.
        batch_size: Examples embedded at a time.
        weights_every: Keep the weights at every so many snapshots, from the first, and at the end.
        log_metrics: Send each snapshot's metrics to the trainer's loggers.
        on_transition: Called on rank 0 for each transition, as soon as it is confirmed.
        overwrite: Replace a run that is in `path` when training starts afresh.
    """

    def __init__(
        self,
        path: str | Path,
        probe_inputs: Any,
        labels: Any = None,
        embed: Embed | None = None,
        every: int | None = None,
        *,
        latents: Any = None,
        groups: Any = None,
        ids: Any = None,
        batch_size: int = 256,
        weights_every: int | None = None,
        log_metrics: bool = True,
        on_transition: Callable[[Transition], object] | None = None,
        overwrite: bool = False,
    ) -> None:
        counts = {"every": every, "weights_every": weights_every, "batch_size": batch_size}
        for name, count in counts.items():
            if count is not None and not (isinstance(count, Integral) and count > 0):
                raise InputError(f"{name} must be a whole number above 0, not {count!r}")
        self.path = Path(path)
        self.probe = Probe.of(ids=ids, labels=labels, groups=groups, latents=latents)
        self._inputs, self._embed, self._batch_size = probe_inputs, embed, batch_size
        self._every, self._weights_every = every, weights_every
        self._log_metrics, self._on_transition = log_metrics, on_transition
        self._overwrite = overwrite
        self._recorder: Recorder | None = None
        self._interval = self._last_step = 0

    def _begin(
        self, model: nn.Module, step: int, total_steps: float, *, writes: bool
    ) -> dict[str, float]:
        """Open the run and take its first snapshot, unless it has one at `step` already."""
        known = 0 < total_steps < math.inf
        usual = math.ceil(total_steps / _SNAPSHOTS) if known else _EVERY_WHEN_ENDLESS
        self._interval, self._last_step = self._every or usual, step
        # Inputs that do not fit the model or the labels must fail before the folder is made.
        snapshot = self._embeddings(model)
        self.probe.check_rows(len(snapshot))
        if writes:
            self._open(resume=step > 0).rewind(step)
            if step in Run(self.path).steps:
                return {}
        return self._store(model, step, snapshot)

    def _is_due(self, step: int, *, last: bool = False) -> bool:
        interval = 1 if last else self._interval
        return step // interval > self._last_step // interval

    def _observe(self, model: nn.Module, step: int, *, last: bool = False) -> dict[str, float]:
        """Take a snapshot if one is due, and return the metrics to log."""
        metrics = {}
        if self._is_due(step, last=last):
            self._last_step = step
            metrics = self._store(model, step, self._embeddings(model))
        if last and self._recorder and self._weights_every:
            self._recorder.save_weights(step, model)
        return metrics

    def _log(self, step: int, values: Mapping[str, Any]) -> None:
        """Keep those of the trainer's own values that are single numbers."""
        if self._recorder:
            scalars = {
                name: value
                for name, value in values.items()
                if name != "step"
                and not name.startswith(METRIC_PREFIX)
                and (isinstance(value, Real) or getattr(value, "ndim", None) == 0)
            }
            self._recorder.log(step, **scalars)

    def _end(self) -> None:
        if self._recorder:
            self._recorder.close()
        self._recorder = None

    def _embeddings(self, model: nn.Module) -> Floats:
        # Every rank embeds: a forward pass may communicate, and the others would only wait.
        return embed_inputs(model, self._inputs, self._embed, self._batch_size)

    def _open(self, *, resume: bool) -> Recorder:
        if abandoned := _OPEN.get(self.path.resolve()):
            abandoned.close()
        self._recorder = _OPEN[self.path.resolve()] = Recorder(
            self.path,
            probe=self.probe,
            on_transition=self._on_transition,
            resume=resume,
            overwrite=self._overwrite and not resume,
        )
        return self._recorder

    def _store(self, model: nn.Module, step: int, snapshot: Floats) -> dict[str, float]:
        if not np.isfinite(snapshot).all():
            # Whether a run can recover is for its trainer to decide.
            warnings.warn(
                f"no snapshot at step {step}: the embeddings are not finite", stacklevel=2
            )
            return {}
        if self._recorder:
            self._recorder.record(step, snapshot)
            if self._weights_every and step // self._interval % self._weights_every == 0:
                self._recorder.save_weights(step, model)
        metrics = snapshot_metrics(snapshot, self.probe) if self._log_metrics else {}
        return {METRIC_PREFIX + name: value for name, value in metrics.items()}
