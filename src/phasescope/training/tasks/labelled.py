"""Labelled rows: batches of rows with their classes, or of tuples that were drawn once."""

import logging
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
import torch

from phasescope.arrays import Floats, Ints
from phasescope.config import Config
from phasescope.config.risk import LabelledData, SubSampledMethod, TupleMethod
from phasescope.data.labelled import LabelledRows, read_labelled
from phasescope.errors import InputError
from phasescope.risk.sample import Classes
from phasescope.risk.tuples import draw_tuples
from phasescope.training.parts import Batch, Shard, Task, generator

logger = logging.getLogger(__name__)


class LabelledTask(Task):
    """An epoch is one pass over the rows or, given `tuples`, over those.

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
        self.steps_per_epoch = len(self._examples) // self._batch_size
        self.input_shape = rows.inputs.shape[1:]
        self.probe, self.probe_inputs = rows.probe, torch.from_numpy(rows.held_out)
        counts = dict(zip(rows.labels.names, np.bincount(rows.labels.codes).tolist(), strict=True))
        self.description = {**rows.description, "class_counts": counts, "digest": rows.digest()}

    def batches(self, start: int, shard: Shard) -> Iterator[Batch]:
        size = self._batch_size
        if size == len(self._examples) >= shard.world:  # Not the user's choice, so never refused.
            size -= size % shard.world
        first_epoch, skipped = divmod(start, self.steps_per_epoch)
        for epoch in count(first_epoch):
            order = generator(self._seed, "batches", epoch).permutation(len(self._examples))
            for step in range(skipped if epoch == first_epoch else 0, self.steps_per_epoch):
                chosen = order[step * size : (step + 1) * size][shard.rows(size)]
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


def build(config: Config) -> LabelledTask:
    data = config.data
    assert isinstance(data, LabelledData)
    if data.path is None:
        raise InputError("there is no data to train on; add --data with a labelled table or array")
    rows = read_labelled(Path(data.path), data.labels, data.held_out, data.standardize)
    for note in rows.notes:
        logger.info("%s", note)
    return task_of_rows(config, rows)
