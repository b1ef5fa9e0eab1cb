"""From trajectories as they were read to those that are trained on: cut, split and scaled."""

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from phasescope.core.arrays import Bools, Floats, Ints
from phasescope.core.errors import InputError
from phasescope.readers import names
from phasescope.readers.files import itemize
from phasescope.training.config.sections import TrajectoryData
from phasescope.training.data.trajectories.collection import Trajectories

# Training needs two trajectories to contrast, and so does the probe.
MIN_TRAJECTORIES = 4
# Fewer recordings are cut into this many windows, as long as each keeps a few states.
DEFAULT_WINDOWS, MIN_WINDOW_STATES = 64, 4
# A column is constant along trajectories if it varies this little there, against its whole spread.
CONSTANT = 1e-3
# In shuffled rows, time rises for two rows on average; in joined trials, for far longer.
MIN_TRIAL_STATES = 4
RADIANS, DEGREES = 2 * np.pi, 360.0
# A wrapped angle comes within this share of a turn of both ends of its range, and passes neither
# by more than rounding does.
_NEAR, _ROUNDING = 0.02, 1e-3
# A spread below this share of a column's size is rounding error, which must not be magnified.
_NEGLIGIBLE = 1e-12


class Split(NamedTuple):
    """Both parts are sorted by trajectory and time, and share no trajectory."""

    train: Trajectories
    held_out: Trajectories


def prepare(found: Trajectories, settings: TrajectoryData, rng: np.random.Generator) -> Split:
    """Order, cut and split the trajectories, and note each choice that was made for the user."""
    found = _in_time_order(found)
    if settings.columns is None and found.columns:
        found = _without_constants(found)
    if settings.window is not None or len(found.ids) < MIN_TRAJECTORIES:
        found = _in_windows(found, settings.window)
    found = _without_lone_states(found)
    count = len(found.ids)
    if count < MIN_TRAJECTORIES:
        raise InputError(
            f"the data gives {count} trajectories of two or more states, and training needs "
            f"{MIN_TRAJECTORIES}; record more, or cut them with a shorter window"
        )
    held = int(np.clip(round(settings.held_out * count), 2, count - 2))
    found = found.noting(f"{count - held} trajectories are trained on, and {held} are held out.")
    is_held = (rng.permutation(count) < held)[found.owners]
    return Split(found.take(~is_held), found.take(is_held))


def _in_time_order(found: Trajectories) -> Trajectories:
    """Sort, and give every state a time: its place in its trajectory, if it has no other."""
    found = found.take(np.argsort(found.owners, kind="stable"))
    if found.times is None:
        return replace(found, times=_since_start(found, np.arange(len(found.owners), dtype=float)))
    times = found.times
    restarts = np.cumsum(_restarts(_since_start(found, times), found.owners))
    if restarts[-1]:
        found = found.divided(_since_start(found, restarts))
        found = found.noting(f"Time starts again {restarts[-1]} times; each begins a trajectory.")
    order = np.lexsort((times, found.owners))
    if len(found.ids) == 1 and 2 * len(np.unique(times)) <= len(times):
        raise InputError(
            "most times occur twice or more, but no column tells the trajectories apart; name "
            'it as trajectory_column, or set time_column to "" for one recording in row order'
        )
    return found.take(order)


def _restarts(times: Floats, owners: Ints) -> Bools:
    """Where trials were joined, given each row's time since its trajectory's first row."""
    begins = np.diff(owners, prepend=-1) != 0
    falls = (np.diff(times, prepend=0) < 0) & ~begins
    if (falls | begins).sum() * MIN_TRIAL_STATES > len(times):
        return np.zeros_like(falls)
    # A fall that goes away without the row before it, or the row after, is one row out of place.
    leaps = np.roll(begins, 1) | (np.roll(times, 2) < times)
    dips = np.roll(begins, -1) | (np.roll(times, 1) < np.roll(times, -1))
    return falls & ((times == 0) | ~(leaps | dips))


def _since_start(found: Trajectories, values: NDArray[Any]) -> NDArray[Any]:
    """Each value less the first of its trajectory, for rows that are sorted by trajectory."""
    return values - values[np.searchsorted(found.owners, found.owners)]


def _without_constants(found: Trajectories) -> Trajectories:
    """A constant column, such as a mass, identifies its trajectory and leaves nothing to learn."""
    within = (found.states - found.means(found.states)[found.owners]).std(axis=0)
    constant = within < CONSTANT * found.states.std(axis=0)
    if not constant.any() or constant.all():
        return found
    aside = np.flatnonzero(constant).tolist()
    return found.with_columns(np.flatnonzero(~constant).tolist(), aside).noting(
        f"Constant along every trajectory, so compared with the embedding and not fed to it: "
        f"{itemize(found.column_names[index] for index in aside)}. Set columns to override this."
    )


def _in_windows(found: Trajectories, window: float | None) -> Trajectories:
    assert found.times is not None
    elapsed = _since_start(found, found.times)
    ends = np.cumsum(found.lengths) - 1
    if window is None:
        count = np.clip(len(elapsed) // MIN_WINDOW_STATES, 1, DEFAULT_WINDOWS)
        window = float(elapsed[ends].sum() / count) or 1.0
    if window * len(elapsed) < elapsed[ends].max():
        raise InputError(f"a window of {window:g} holds less than one state; choose a longer one")
    # A recording's very last moment belongs to its last window, not to one of its own.
    last = np.maximum(np.ceil(elapsed[ends] / window - 1e-9) - 1, 0)[found.owners]
    cut = found.divided(np.minimum(elapsed // window, last).astype(int))
    return replace(cut, latents={**cut.latents, "time": found.times}).noting(
        f"The recordings are cut into {len(cut.ids)} windows of {window:.4g} in time. A window "
        "should span a whole cycle of the motion; set window to change it."
    )


def _without_lone_states(found: Trajectories) -> Trajectories:
    lone = found.lengths < 2
    if not lone.any():
        return found
    kept = found.take(~lone[found.owners])
    return kept.noting(f"{lone.sum()} trajectories of a single state are left out.")


@dataclass(frozen=True)
class Features:
    """A fitted map from N×c states to inputs on one scale, with each angle as a point on a circle.

    Attributes:
        columns: The names of the c columns, if the training data had any.
        turns: For each column, the size of a full turn if it is an angle, and otherwise 0.
        centres: The mean of each input: first the plain columns, then cosines, then sines.
        scales: Their standard deviations.
    """

    columns: tuple[str, ...] | None
    turns: tuple[float, ...]
    centres: tuple[float, ...] = ()
    scales: tuple[float, ...] = ()

    @classmethod
    def fit(cls, found: Trajectories, settings: TrajectoryData) -> Self:
        """Take the angles from the settings, or else find those that wrap around."""
        turns = np.zeros(found.states.shape[1])
        if settings.angles is None:
            turns[:] = [_turn(found, column) for column in range(len(turns))]
        turns[found.positions(settings.angles or ())] = RADIANS
        turns[found.positions(settings.degrees)] = DEGREES
        unscaled = cls(found.columns, tuple(turns.tolist()))
        values = unscaled._on_circles(found.states)
        centres, scales = values.mean(axis=0), values.std(axis=0)
        scales[scales <= _NEGLIGIBLE * np.abs(centres)] = 1
        return replace(unscaled, centres=tuple(centres.tolist()), scales=tuple(scales.tolist()))

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """The inverse of `to_json`."""
        return cls(**{name: values and tuple(values) for name, values in fields.items()})

    def to_json(self) -> dict[str, Any]:
        """The fields as plain values."""
        return asdict(self)

    def standardised(self, states: Floats) -> Floats:
        """Columns of mean 0 and variance 1 over the training data."""
        return (self._on_circles(states) - self.centres) / self.scales

    def __call__(self, states: Floats) -> NDArray[np.float32]:
        """The inputs. asinh leaves ordinary values be and draws in rare ones, such as the speed
        at a close approach."""
        return np.arcsinh(self.standardised(states)).astype(np.float32)

    def _on_circles(self, states: Floats) -> Floats:
        turns = np.array(self.turns)
        angles = states[:, turns > 0] * (RADIANS / turns[turns > 0])
        return np.hstack([states[:, turns == 0], np.cos(angles), np.sin(angles)])


def _turn(found: Trajectories, column: int) -> float:
    """The turn that a column wraps around at, or 0.

    It stays within one turn, from 0 or about 0, and leaps from one end to the other. Unless it is
    named as an angle, it must also fill that turn.
    """
    values = found.states[:, column]
    low, high = values.min(), values.max()
    leap = np.abs(np.diff(values)[np.diff(found.owners) == 0]).max()
    named = names.is_angle(found.column_names[column])
    for turn in (RADIANS, DEGREES):
        for start in (0, -turn / 2):
            gaps = np.array([low - start, start + turn - high]) / turn
            reaches = named or gaps.max() < _NEAR
            if gaps.min() > -_ROUNDING and reaches and leap > 0.75 * turn:
                return turn
    return 0.0
