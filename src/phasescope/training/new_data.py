"""Applying a trained run to new data, and writing what comes out."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.core.arrays import Floats
from phasescope.core.atomic import write_atomically
from phasescope.core.errors import InputError
from phasescope.core.probe import Labels
from phasescope.readers import read_embeddings
from phasescope.readers.files import listing
from phasescope.recording import Run
from phasescope.recording.embedding import embed_inputs
from phasescope.report.table import as_text
from phasescope.training.config.sections import ImageData, LabelledData
from phasescope.training.data.images import open_images
from phasescope.training.data.images.loading import PlainImages
from phasescope.training.state_encoder import StateEncoder
from phasescope.training.trainer_files import load_encoder, stored_config


@dataclass(frozen=True, eq=False)
class Embedded:
    """New data's embeddings.

    Attributes:
        rows: N×d, in the order of the data.
        array: The same values with the data's own leading axes, such as trajectories×states×d.
        facts: What else is known of each row, by name: its trajectory and time, or its label.
        notes: Sentences on how the data was understood.
    """

    rows: Floats
    array: Floats
    facts: Mapping[str, NDArray[Any]]
    notes: tuple[str, ...]

    def save(self, path: Path) -> None:
        """Write the format that the suffix names. A table's embeddings are z0, z1, ..."""
        content, suffix = io.BytesIO(), path.suffix.lower()
        if suffix == ".npy":
            np.save(content, self.array)
        elif suffix == ".npz":
            arrays: dict[str, Any] = dict(self.facts) if self.array.ndim == 2 else {}
            np.savez(content, embeddings=self.array, **arrays)
        else:
            self._write_table(content, suffix)
        write_atomically(path, content.getvalue())

    def _write_table(self, content: io.BytesIO, suffix: str) -> None:
        import pandas as pd

        coordinates = {f"z{index}": column for index, column in enumerate(self.rows.T)}
        table = pd.DataFrame({**self.facts, **coordinates})
        if suffix == ".parquet":
            table.to_parquet(content, index=False)
            return
        for name, values in self.facts.items():
            if values.dtype.kind == "U":
                table[name] = table[name].map(as_text)
        table.to_csv(content, index=False, sep="\t" if suffix == ".tsv" else ",")


def apply(source: Path, data: Path, epoch: float | None = None) -> Embedded:
    """Embed `data` with a saved encoder, or with the weights that a run kept at `epoch` or last."""
    if not source.is_dir():
        if epoch is not None:
            raise InputError(f"{source} holds one set of weights; leave out the epoch")
        return _states(StateEncoder.open(source), data)
    run = Run(source)
    trained_on = stored_config(run).data
    if isinstance(trained_on, ImageData):
        return _images(run, data, epoch)
    if isinstance(trained_on, LabelledData):
        return _labelled_rows(run, data, epoch)
    return _states(StateEncoder.of_run(run, epoch), data)


def _states(encoder: StateEncoder, data: Path) -> Embedded:
    found = encoder.read(data)
    rows, facts = encoder(found.states), {}
    if len(found.ids) > 1:
        facts["trajectory"] = np.array(found.ids)[found.owners]
    if found.times is not None:
        facts["time"] = found.times if found.stamps is None else found.stamps
    return Embedded(rows, found.laid_out(rows), facts, found.notes)


def _images(run: Run, data: Path, epoch: float | None) -> Embedded:
    channels, size, _ = run.task["input_shape"]
    images = open_images(data, size=size)
    if images.channels != channels:
        raise InputError(
            f"{data} holds images of {images.channels} colour channels, and {run.path} was trained "
            f"on {channels}; convert them"
        )
    inputs = PlainImages(images, np.arange(len(images)), workers=0)
    rows = embed_inputs(load_encoder(run, epoch), inputs)
    return Embedded(rows, rows, _facts(images.ids, images.labels), tuple(images.notes))


def _labelled_rows(run: Run, data: Path, epoch: float | None) -> Embedded:
    trained, found = run.task["description"], read_embeddings(data)
    values, wanted = found.values, trained["columns"]
    if wanted and found.columns:
        if missing := [name for name in wanted if name not in found.columns]:
            raise InputError(f"{data} lacks the columns {listing(missing)}, which the run needs")
        values = values[:, [list(found.columns).index(name) for name in wanted]]
    if values.shape[1] != len(trained["mean"]):
        raise InputError(
            f"{data} has {values.shape[1]} columns, and {run.path} was trained on "
            f"{len(trained['mean'])}; give the same ones"
        )
    inputs = ((values - trained["mean"]) / trained["scale"]).astype(np.float32)
    rows = embed_inputs(load_encoder(run, epoch), inputs)
    return Embedded(rows, rows, _facts(found.probe.ids, found.probe.labels), tuple(found.notes))


def _facts(ids: Any, labels: Labels | None) -> dict[str, NDArray[Any]]:
    facts = {} if ids is None else {"id": np.array(ids)}
    return facts if labels is None else facts | {"labels": np.array(labels.names)[labels.codes]}
