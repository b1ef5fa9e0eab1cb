"""Labelled rows: batches of rows with their classes, or of tuples that were drawn once."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from phasescope.core.arrays import Floats, Ints
from phasescope.core.errors import InputError
from phasescope.recording import Run
from phasescope.risk.sample import Classes
from phasescope.risk.tuples import draw_tuples
from phasescope.training.config import Config
from phasescope.training.config.sections import (
    LabelledData,
    PacBayesMethod,
    SubSampledMethod,
    TupleMethod,
)
from phasescope.training.data.labelled_rows import LabelledRows, read_labelled, read_unsplit
from phasescope.training.interfaces import Batch, Shard, Task, generator, shuffled_batches

logger = logging.getLogger(__name__)

# A posterior needs thousands of steps to settle, however few the rows are.
PAC_BAYES_STEPS_PER_EPOCH = 100


class LabelledTask(Task):
    """An epoch is one pass over the rows or, given `tuples`, over those. For pac-bayes it is fixed.

    `weights` multiply the losses of the tuples.
    """

    def __init__(
        self,
        config: Config,
        rows: LabelledRows,
        tuples: Ints | None = None,
        weights: Floats | None = None,
    ) -> None:
        self.rows, self.tuples = rows, tuples
        self._seed, self._inputs = config.seed, torch.from_numpy(rows.inputs)
        labels = rows.labels.codes if tuples is None else weights
        self._labels = None if labels is None else torch.from_numpy(labels)
        # An example is one row of this table: the rows of its views.
        self._examples = np.arange(len(rows.inputs))[:, None] if tuples is None else tuples
        self._batch_size = min(config.batch_size, len(self._examples))
        self.steps_per_epoch = self._steps_per_pass = len(self._examples) // self._batch_size
        if isinstance(config.method, PacBayesMethod):
            self.steps_per_epoch = PAC_BAYES_STEPS_PER_EPOCH
        self.input_shape = rows.inputs.shape[1:]
        self.probe, self.probe_inputs = rows.probe, torch.from_numpy(rows.held_out)
        counts = dict(zip(rows.labels.names, np.bincount(rows.labels.codes).tolist(), strict=True))
        self.description = {**rows.description, "class_counts": counts, "digest": rows.digest()}

    def batches(self, start: int, shard: Shard) -> Iterator[Batch]:
        size = self._batch_size
        if size == len(self._examples) >= shard.world:  # Not the user's choice, so never refused.
            size -= size % shard.world
        sizes = len(self._examples), size, self._steps_per_pass
        for batch in shuffled_batches(self._seed, *sizes, start):
            chosen = batch[shard.rows(size)]
            views = self._inputs[torch.from_numpy(self._examples[chosen].T)].unbind()
            yield Batch(views, None if self._labels is None else self._labels[chosen])


def task_of_rows(config: Config, rows: LabelledRows) -> LabelledTask:
    """The task that the config's method needs."""
    method = config.method
    if not isinstance(method, TupleMethod):
        return LabelledTask(config, rows)
    classes = Classes.of(rows.labels, method.k)
    if dropped := len(classes) - len(classes.anchors):
        logger.warning("%d rows are in classes too small for a tuple: only negatives.", dropped)
    if not isinstance(method, SubSampledMethod):
        return LabelledTask(config, rows)
    tuples = draw_tuples(classes, method.tuples, generator(config.seed, "tuples"))
    return LabelledTask(config, rows, tuples)


def labelled_task(config: Config, data: LabelledData) -> LabelledTask:
    if data.path is None:
        raise InputError("there is no data to train on; add --data with a labelled table or array")
    if isinstance(config.method, PacBayesMethod):
        if data.held_out or data.standardize:
            raise InputError(
                "pac-bayes trains on all rows, and its bound allows no scaling that is fitted to "
                "them; set data.held_out=0 and data.standardize=false"
            )
        rows = read_unsplit(Path(data.path), data.labels)
    elif not data.held_out:
        raise InputError(f"{config.method.kind} needs held-out rows; set data.held_out above 0")
    else:
        rows = read_labelled(Path(data.path), data.labels, data.held_out, data.standardize)
    for note in rows.notes:
        logger.info("%s", note)
    return task_of_rows(config, rows)


def task_of_run(config: Config, run: Run) -> LabelledTask:
    """The rows that a run was trained on, read again."""
    assert isinstance(config.data, LabelledData)
    task = labelled_task(config, config.data)
    if task.description["digest"] != run.task["description"]["digest"]:
        raise InputError(f"the data of {run.path} has changed since training; restore it")
    return task
