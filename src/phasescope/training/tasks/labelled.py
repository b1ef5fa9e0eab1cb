"""Labelled rows: batches of rows with their classes, or of tuples that were drawn once."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from phasescope.core.arrays import Floats, Ints
from phasescope.core.errors import InputError
from phasescope.core.probe import Labels, Probe
from phasescope.readers import Embeddings, read_embeddings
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
from phasescope.training.data.images.idx import is_idx_folder, read_idx_folder
from phasescope.training.interfaces import Batch, Shard, Task, generator, shuffled_batches

logger = logging.getLogger(__name__)

# A posterior needs thousands of steps to settle, however few the rows are.
PAC_BAYES_STEPS_PER_EPOCH = 100
MOST_HELD_OUT = 10_000  # Every snapshot stores them all.
PROBE_ROWS = 2048


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """Inputs in float32 with their classes, and held-out inputs with their probe.

    `description` holds JSON values from which new rows can be prepared in the same way.
    """

    inputs: Floats
    labels: Labels
    held_out: Floats
    probe: Probe
    description: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def digest(self) -> str:
        digest = hashlib.sha256()
        for array in (self.inputs, self.labels.codes, self.held_out):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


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
        rows = _read_unsplit(Path(data.path), data.labels)
    elif not data.held_out:
        raise InputError(f"{config.method.kind} needs held-out rows; set data.held_out above 0")
    else:
        rows = _read_split(Path(data.path), data.labels, data.held_out, data.standardize)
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


def _holds_idx_images(path: Path, labels: str | None) -> bool:
    """Whether `path` is a folder of IDX files, beside which a file of labels is refused."""
    is_idx = path.is_dir() and is_idx_folder(path)
    if is_idx and labels is not None:
        raise InputError(f"the IDX files in {path} have their own labels; leave out data.labels")
    return is_idx


def _read_with_classes(path: Path, labels: str | None) -> tuple[Embeddings, Labels]:
    """The rows of a table or an array file, which must have labels."""
    found = read_embeddings(path, labels)
    if found.probe.labels is None:
        raise InputError(
            f"{path} has no labels; name a column or array 'label', or add `--set data.labels=FILE`"
        )
    return found, found.probe.labels


def _read_split(path: Path, labels: str | None, held_out: float, standardize: bool) -> LabelledRows:
    """Read a table, an array file or an IDX folder. The split is the same for every seed."""
    if _holds_idx_images(path, labels):
        return _split_images(path)
    found, classes = _read_with_classes(path, labels)
    owners = found.probe.owners(len(classes))
    things = owners.max() + 1
    share = min(held_out, MOST_HELD_OUT / len(classes))
    is_held = np.isin(owners, np.random.default_rng(0).permutation(things)[: round(share * things)])
    held, kept = np.flatnonzero(is_held), np.flatnonzero(~is_held)
    if not 2 <= len(held) < len(classes):
        raise InputError(
            f"holding out {held_out:.0%} of the {len(classes)} rows of {path} leaves too few on "
            "one side; add rows or change data.held_out"
        )
    mean, scale = _scaling(found.values[kept], standardize)
    values = ((found.values - mean) / scale).astype(np.float32)
    ids = found.probe.ids or tuple(map(str, range(len(values))))
    groups = owners[held] if things < len(classes) else None
    probe = Probe(tuple(ids[row] for row in held), classes.take(held), groups)
    description = _described(found.columns, mean, scale) | {"scaled_by_data": standardize}
    split = f"Training on {len(kept):,} rows; {len(held):,} are held out at random as the probe."
    split += "" if groups is None else " Rows of one group or id stay on one side."
    return LabelledRows(
        values[kept], classes.take(kept), values[held], probe, description, (*found.notes, split)
    )


def _described(columns: Sequence[str], mean: Floats, scale: Floats) -> dict[str, Any]:
    return {"columns": list(columns), "mean": mean.tolist(), "scale": scale.tolist()}


def _scaling(rows: Floats, standardize: bool) -> tuple[Floats, Floats]:
    """What to take from each column and divide it by, for a mean squared row length of 1."""
    width = rows.shape[1]
    if not standardize:
        return np.zeros(width), np.ones(width)
    varies = np.ptp(rows, axis=0) > 0
    spread = np.where(varies, rows.std(axis=0, dtype=np.float64), 1.0)
    return rows.mean(axis=0, dtype=np.float64), spread * np.sqrt(max(varies.sum(), 1))


def _split_images(folder: Path) -> LabelledRows:
    """Pixels are scaled by a constant, so that mid-grey has length 1 and nothing is fitted."""
    (images, labels), (tests, test_labels) = (read_idx_folder(folder, s) for s in ("train", "t10k"))
    width = images[0].size
    scale = np.float32(255 / 2 * np.sqrt(width))
    inputs, held_out = (x.reshape(len(x), -1) / scale for x in (images, tests))
    description = _described((), np.zeros(width), np.full(width, scale))
    split = f"Training on {len(inputs):,} images; the {len(tests):,} test images are the probe."
    probe = Probe.of(labels=test_labels)
    return LabelledRows(inputs, Labels.of(labels), held_out, probe, description, (split,))


def _read_unsplit(path: Path, labels: str | None) -> LabelledRows:
    """Read a table, an array file or an IDX folder, and fit nothing to it.

    Rows of one group or id are dependent, so only the first of each is kept. The probe is a sample
    of the training rows, or an IDX folder's test images. Images keep their height and width.
    """
    values: NDArray[Any]
    probed: NDArray[Any]
    columns: Sequence[str] = ()
    notes: tuple[str, ...] = ()
    if is_idx := _holds_idx_images(path, labels):
        values, codes = read_idx_folder(path)
        classes = Labels.of(codes)
    else:
        found, classes = _read_with_classes(path, labels)
        kept = np.sort(np.unique(found.probe.owners(len(classes)), return_index=True)[1])
        columns, notes = found.columns, found.notes
        if len(kept) < len(classes):
            notes += ("Rows of one group or id are dependent, so the first of each is used.",)
        values, classes = found.values[kept], classes.take(kept)
    if is_idx and any(path.glob("t10k-images*")):
        probed, codes = read_idx_folder(path, "t10k")
        probe, which = Probe.of(labels=codes), f"images; the {len(probed):,} test images are"
    else:
        rows = np.sort(np.random.default_rng(0).permutation(len(values))[:PROBE_ROWS])
        probed, probe = values[rows], Probe(labels=classes.take(rows), trained_on=True)
        which = f"rows; {len(rows):,} of them are also"
    notes += (f"Training on all {len(values):,} {which} the probe.",)
    unscaled = _described(columns, np.zeros(values[0].size), np.ones(values[0].size))
    inputs, probed = values.astype(np.float32), probed.astype(np.float32)
    return LabelledRows(inputs, classes, probed, probe, unscaled, notes)
