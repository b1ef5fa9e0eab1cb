"""Finding conserved quantities, as a scikit-learn estimator."""

import tempfile
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from phasescope.core.errors import InputError
from phasescope.training.config import Config, load_config
from phasescope.training.data.persistence import conserved_share
from phasescope.training.data.trajectories.layouts import is_list_of_trajectories
from phasescope.training.launch import train
from phasescope.training.new_data import StateEncoder
from phasescope.training.tasks.trajectories import TrajectoryTask

Columns = Sequence[str | int] | str | int

# Where each parameter goes in the `trajectories` preset.
_KEYS = {
    "n_components": "model.output",
    "hidden": "model.hidden",
    "epochs": "epochs",
    "batch_size": "batch_size",
    "learning_rate": "optimizer.lr",
    "temperature": "method.temperature",
    "straighten": "method.straighten",
    "alpha": "data.alpha",
    "window": "data.window",
    "held_out": "data.held_out",
    "columns": "data.columns",
    "latents": "data.latents",
    "angles": "data.angles",
    "degrees": "data.degrees",
    "trajectory_column": "data.trajectory_column",
    "time_column": "data.time_column",
}


@dataclass(eq=False, repr=False)  # scikit-learn has its own.
class ContrastiveEncoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Maps each state to coordinates that stay constant along its trajectory.

    It trains what `phasescope train trajectories` trains. See docs/reference/trajectories.md.

    Args:
        n_components: How many conserved quantities to look for.
        hidden: The widths of the network's hidden layers.
        epochs: How long to train, in epochs of 20 batches.
        straighten: How hard to keep each trajectory's mean state linear in the embedding.
        alpha: A positive pair is at most this share of its trajectory's duration apart.
        window: Cut recordings into windows of this duration. Fewer than four are always cut.
        held_out: The share of whole trajectories that is kept out of training.
        columns: The columns that make up a state, by name or position. By default, all that vary.
        latents: Columns of known quantities, which the network does not see.
        angles: Columns in radians. By default, those that wrap around.
        degrees: Columns in degrees.
        trajectory_column: What tells a table's trajectories apart. By default it is recognised.
        time_column: A table's time. By default it is recognised.
        out: A new folder in which to keep the run, for `phasescope.analyze`.

    Attributes:
        notes_: Sentences on how the data was understood.
        held_out_: The ids of the held-out trajectories: for an array, their positions as text.
        held_out_score_: `score` on them.
    """

    n_components: int = 3
    _: KW_ONLY
    hidden: Sequence[int] = (64, 64, 64, 64)
    epochs: int = 100
    batch_size: int = 128
    learning_rate: float = 0.04
    temperature: float = 0.5
    straighten: float = 10.0
    alpha: float = 1.0
    window: float | None = None
    held_out: float = 0.2
    columns: Columns | None = None
    latents: Columns = ()
    angles: Columns | None = None
    degrees: Columns = ()
    trajectory_column: Columns | None = None
    time_column: str | None = None
    out: str | Path | None = None
    random_state: int | np.random.RandomState | None = None

    def fit(self, trajectories: Any, y: None = None) -> Self:
        """Train on a 3-D array, a list of 2-D arrays, one long recording, a table or a path."""
        config = self._config()
        task = TrajectoryTask(config, trajectories)
        with tempfile.TemporaryDirectory() as scratch:
            self.encoder_ = StateEncoder.of_run(train(config, self.out or scratch, task=task))
        held_out = task.split.held_out
        self.notes_, self.held_out_ = task.notes, held_out.ids
        self.held_out_score_ = conserved_share(self.encoder_(held_out.states), held_out.owners)
        return self

    def transform(self, states: Any) -> Any:
        """Embed each state. An array keeps its leading axes, and a list gives a list."""
        check_is_fitted(self)
        if is_list_of_trajectories(states):
            return [self.transform(trajectory) for trajectory in states]
        if not isinstance(states, str | Path) and np.ndim(states) == 1:
            is_labelled = hasattr(states, "to_frame") and states.index.inferred_type == "string"
            named = is_labelled and self.encoder_.has_names
            return self.transform(states.to_frame().T.infer_objects() if named else [states])[0]
        found = self.encoder_.read(states)
        return found.laid_out(self.encoder_(found.states))

    def score(self, trajectories: Any, y: None = None) -> float:
        """The share of the embedding's variance that lies between trajectories; 1 is conserved."""
        check_is_fitted(self)
        found = self.encoder_.read(trajectories)
        if len(found.ids) < 2:
            raise InputError("a score compares trajectories, and this is one; give two or more")
        return conserved_share(self.encoder_(found.states), found.owners)

    def save(self, path: str | Path) -> None:
        """Write one safetensors file. It holds no pickle, and `phasescope embed` takes it too."""
        check_is_fitted(self)
        self.encoder_.save(path)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """A fitted encoder, from what `save` wrote or from the folder of a trajectories run."""
        encoder = StateEncoder.open(path)
        if encoder.features is None:
            raise InputError(f"{path} was not trained on trajectories; use `phasescope embed`")
        settings = encoder.config.flat()
        given = {name: settings[key] for name, key in _KEYS.items() if key in settings}
        loaded = cls(**given, random_state=encoder.config.seed)
        loaded.encoder_ = encoder
        return loaded

    @property
    def n_features_in_(self) -> int:
        """The number of columns of a state."""
        return self.encoder_.width

    @property
    def _n_features_out(self) -> int:
        return self.encoder_.config.flat()["model.output"]

    def _config(self) -> Config:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        changes = {key: getattr(self, name) for name, key in _KEYS.items()} | {"seed": int(seed)}
        config = load_config("trajectories", changes)
        # Nobody will look at the snapshots of a run that is thrown away.
        return config if self.out else config.updated({"record.every": config.epochs})
