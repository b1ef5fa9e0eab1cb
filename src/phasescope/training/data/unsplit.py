"""Labelled rows that are all trained on, exactly as they were given."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.core.probe import Labels, Probe
from phasescope.training.data.images.idx import read_idx_folder
from phasescope.training.data.labelled import LabelledRows, holds_idx_images, read_with_classes

PROBE_ROWS = 2048


def read_unsplit(path: Path, labels: str | None) -> LabelledRows:
    """Read a table, an array file or an IDX folder, and fit nothing to it.

    Rows of one group or id are dependent, so only the first of each is kept. The probe is a sample
    of the training rows, or an IDX folder's test images. Images keep their height and width.
    """
    if holds_idx_images(path, labels):
        return _images(path)
    found, classes = read_with_classes(path, labels)
    kept = np.sort(np.unique(found.probe.owners(len(classes)), return_index=True)[1])
    notes = found.notes
    if len(kept) < len(classes):
        notes = (*notes, "Rows of one group or id are dependent, so the first of each is used.")
    return _probed_by_a_sample(found.values[kept], classes.take(kept), list(found.columns), notes)


def _images(folder: Path) -> LabelledRows:
    images, labels = read_idx_folder(folder)
    if not any(folder.glob("t10k-images*")):
        return _probed_by_a_sample(images, Labels.of(labels), [], ())
    tests, test_labels = read_idx_folder(folder, "t10k")
    note = f"Training on all {len(images):,} images; the {len(tests):,} test images are the probe."
    return _rows(images, Labels.of(labels), tests, Probe.of(labels=test_labels), [], (note,))


def _probed_by_a_sample(
    values: NDArray[Any], labels: Labels, columns: list[str], notes: tuple[str, ...]
) -> LabelledRows:
    rows = np.sort(np.random.default_rng(0).permutation(len(values))[:PROBE_ROWS])
    probe = Probe(labels=labels.take(rows), trained_on=True)
    note = f"Training on all {len(values):,} rows; {len(rows):,} of them are also the probe."
    return _rows(values, labels, values[rows], probe, columns, (*notes, note))


def _rows(
    values: NDArray[Any],
    labels: Labels,
    probed: NDArray[Any],
    probe: Probe,
    columns: list[str],
    notes: tuple[str, ...],
) -> LabelledRows:
    width = values[0].size
    unscaled = {"columns": columns, "mean": [0.0] * width, "scale": [1.0] * width}
    inputs, probed = values.astype(np.float32), probed.astype(np.float32)
    return LabelledRows(inputs, labels, probed, probe, unscaled, notes)
