"""Applying a trained run to new data: states, images or labelled rows. And the saved encoder."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from phasescope.core.arrays import Floats, to_numpy
from phasescope.core.atomic import write_atomically
from phasescope.core.errors import InputError
from phasescope.core.probe import Labels
from phasescope.readers import read_embeddings
from phasescope.readers.files import existing_file, itemize
from phasescope.recording import Run
from phasescope.recording.embedding import embed_inputs
from phasescope.recording.output import check_writable, spare
from phasescope.recording.tensor_file import read_tensors, write_tensors
from phasescope.report.table import as_text
from phasescope.training.config import Config
from phasescope.training.config.sections import ImageData, LabelledData, TrajectoryData
from phasescope.training.data.images import open_images
from phasescope.training.data.trajectories import Features, Trajectories, open_trajectories
from phasescope.training.kinds import load_weights
from phasescope.training.models.encoders import build_encoder
from phasescope.training.tasks.image_batches import PlainImages
from phasescope.training.trainer_files import load_encoder, stored_config

FORMAT, FORMAT_VERSION = "phasescope encoder", 1
_ROWS_AT_A_TIME = 8192
_SUFFIXES = (".npy", ".npz", ".csv", ".tsv", ".parquet")


@dataclass(frozen=True, eq=False)
class StateEncoder:
    """A network, with all that it takes to read new states as its training data was read.

    Attributes:
        config: The settings that it was trained with.
        inputs: The width of the network's input.
        features: The map from states to inputs. Simulated states are fed as they are.
    """

    network: nn.Module
    config: Config
    inputs: int
    features: Features | None

    @classmethod
    def of_run(cls, run: Run, step: float | None = None) -> Self:
        """The encoder that a run had at `step`, or at its end."""
        config, task = stored_config(run), run.task
        fields = task["description"].get("features")
        features = fields and Features.from_json(fields)
        return cls(load_encoder(run, step), config, task["input_shape"][0], features)

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Read what `save` wrote, or take the last encoder of a run folder."""
        if Path(path).is_dir():
            return cls.of_run(Run(path))
        weights, facts = read_tensors(existing_file(path))
        if facts.get("format") != FORMAT:
            raise InputError(
                f"{path} is not a saved encoder; give a run folder, or what save wrote"
            )
        if facts["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {facts['format_version']}, and this phasescope reads "
                f"up to {FORMAT_VERSION}; upgrade phasescope"
            )
        config = Config.from_dict(facts["config"])
        with torch.random.fork_rng(devices=[]):
            network = build_encoder(config, (facts["inputs"],))
        load_weights(network, weights, path)
        features = facts["features"] and Features.from_json(facts["features"])
        return cls(network.eval(), config, facts["inputs"], features)

    def save(self, path: str | Path) -> None:
        """Write one safetensors file: the weights, with the settings and the scaling as JSON."""
        write_tensors(
            Path(path),
            {name: to_numpy(value) for name, value in self.network.state_dict().items()},
            format=FORMAT,
            format_version=FORMAT_VERSION,
            config=self.config.to_dict(),
            inputs=self.inputs,
            features=self.features and self.features.to_json(),
        )

    @property
    def width(self) -> int:
        """The number of columns of a state."""
        return len(self.features.turns) if self.features else self.inputs

    @property
    def has_names(self) -> bool:
        """Whether it knows its columns by name."""
        return bool(self.features and self.features.columns)

    def read(self, source: Any) -> Trajectories:
        """Open new data. A table's columns are matched by name, and an array's by position."""
        trained = self.config.data
        settings = trained if isinstance(trained, TrajectoryData) else TrajectoryData()
        columns = self.features and self.features.columns
        if columns:
            settings = settings.model_copy(update={"columns": columns})
        found = _open_states(source, settings.model_copy(update={"latents": ()}))
        if settings.latents and found.states.shape[1] == self.width + len(settings.latents):
            found = _open_states(source, settings)
        if found.states.shape[1] != self.width:
            raise InputError(
                f"the states have {found.states.shape[1]} columns "
                f"({itemize(found.column_names)}), but the encoder was trained on {self.width}; "
                "give the same columns in the same order"
            )
        return found

    def __call__(self, states: Floats) -> Floats:
        """N×d embeddings of N×c states."""
        inputs = self.features(states) if self.features else states.astype(np.float32)
        return embed_inputs(self.network, inputs, batch_size=_ROWS_AT_A_TIME)


def _open_states(source: Any, settings: TrajectoryData) -> Trajectories:
    try:
        return open_trajectories(source, settings)
    except InputError:
        if settings.trajectory_column is None and settings.time_column is None:
            raise
        # Single states need neither of these columns.
        unset = {"trajectory_column": None, "time_column": None}
        return open_trajectories(source, settings.model_copy(update=unset))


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


def embed_to_file(
    source: Path, data: Path, out: Path, *, epoch: float | None = None, overwrite: bool = False
) -> Embedded:
    """`apply`, and save. A file that cannot or must not be written is refused first."""
    if out.suffix.lower() not in _SUFFIXES:
        raise InputError(f"cannot write {out}; end its name in one of {', '.join(_SUFFIXES)}")
    spare([out], [data, source if source.is_file() else None])
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists; choose another name, or add --overwrite")
    if not source.exists():
        raise InputError(f"{source} does not exist; give a run folder or a saved encoder")
    check_writable(out.parent)
    embedded = apply(source, data, epoch)
    embedded.save(out)
    return embedded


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
            raise InputError(f"{data} lacks the columns {itemize(missing)}, which the run needs")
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
