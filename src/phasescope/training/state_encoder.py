"""A trained map from states to embeddings, and the file that keeps it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from phasescope.core.arrays import Floats, to_numpy
from phasescope.core.errors import InputError
from phasescope.readers.files import existing_file, listing
from phasescope.recording import Run
from phasescope.recording.embedding import embed_inputs
from phasescope.recording.tensor_file import read_tensors, write_tensors
from phasescope.training.config import Config
from phasescope.training.config.sections import TrajectoryData
from phasescope.training.data.trajectories import Features, Trajectories, open_trajectories
from phasescope.training.kinds import load_weights
from phasescope.training.models.encoders import build_encoder
from phasescope.training.trainer_files import load_encoder, stored_config

FORMAT, FORMAT_VERSION = "phasescope encoder", 1
_ROWS_AT_A_TIME = 8192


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
                f"({listing(found.column_names)}), but the encoder was trained on {self.width}; "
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
