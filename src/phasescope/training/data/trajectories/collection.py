"""Trajectories of any lengths, laid end to end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from phasescope.core.arrays import Bools, Floats, Ints
from phasescope.core.errors import InputError
from phasescope.readers import names
from phasescope.readers.files import itemize


@dataclass(frozen=True, eq=False)
class Trajectories:
    """N states, each of which knows its trajectory and its time. Rows may be in any order.

    Attributes:
        states: N×c finite values.
        owners: Row i belongs to the trajectory `ids[owners[i]]`.
        ids: A name for each trajectory.
        times: When each state was taken, if the source says.
        stamps: Those times as the source wrote them, if they are dates or times of day.
        columns: The names of the c columns, if the source has any.
        latents: Known quantities by name, one value a row. They never enter training.
        shape: How the source laid the rows out, such as (trajectories, times), if it was an array.
        notes: Sentences on how the source was understood.
    """

    states: Floats
    owners: Ints
    ids: tuple[str, ...]
    times: Floats | None = None
    stamps: NDArray[np.str_] | None = None
    columns: tuple[str, ...] | None = None
    latents: Mapping[str, Floats] = field(default_factory=dict)
    shape: tuple[int, ...] | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def join(cls, parts: Mapping[str, Self]) -> Self:
        """Put named collections with the same columns one after another."""
        first_name, first = next(iter(parts.items()))
        for name, part in parts.items():
            if part.column_names != first.column_names:
                raise InputError(
                    f"{name} has the columns {itemize(part.column_names)}, but {first_name} has "
                    f"{itemize(first.column_names)}; give every trajectory the same ones"
                )
        ids: list[str] = []
        owners = []
        for name, part in parts.items():
            owners.append(part.owners + len(ids))
            ids += [name] if len(part.ids) == 1 else [f"{name}/{inner}" for inner in part.ids]
        times = [part.times for part in parts.values() if part.times is not None]
        stamps = [part.stamps for part in parts.values() if part.stamps is not None]
        known = [key for key in first.latents if all(key in p.latents for p in parts.values())]
        return cls(
            states=np.concatenate([part.states for part in parts.values()]),
            owners=np.concatenate(owners),
            ids=tuple(ids),
            times=np.concatenate(times) if len(times) == len(parts) else None,
            stamps=np.concatenate(stamps) if len(stamps) == len(parts) else None,
            columns=first.columns,
            latents={k: np.concatenate([p.latents[k] for p in parts.values()]) for k in known},
            notes=tuple(dict.fromkeys(note for part in parts.values() for note in part.notes)),
        )

    @property
    def column_names(self) -> tuple[str, ...]:
        """`columns`, or "column 0", "column 1", ... where the source has no names."""
        return self.columns or tuple(f"column {index}" for index in range(self.states.shape[1]))

    @property
    def lengths(self) -> Ints:
        """The number of states of each trajectory."""
        return np.bincount(self.owners, minlength=len(self.ids))

    def means(self, values: Floats) -> Floats:
        """The mean of N×m values over each trajectory."""
        sums = [np.bincount(self.owners, column, len(self.ids)) for column in values.T]
        return np.column_stack(sums) / self.lengths[:, None]

    def laid_out(self, values: Floats) -> Floats:
        """N×m values with the leading axes of the source. Where it was padded, they are NaN."""
        if self.shape is None or len(self.shape) == 1:
            return values
        grid = np.full((*self.shape, values.shape[1]), np.nan, values.dtype)
        grid[np.arange(self.shape[1]) < self.lengths[:, None]] = values
        return grid

    def positions(self, wanted: Sequence[int | str]) -> list[int]:
        """Where the columns are that a user gave by name or by position."""
        known = self.column_names

        def position(column: int | str) -> int:
            if isinstance(column, int) and column < len(known):
                return column
            if name := column if column in known else names.find(known, [str(column)]):
                return known.index(str(name))
            raise InputError(f"there is no column {column!r}; the states have {itemize(known, 12)}")

        return [position(column) for column in wanted]

    def with_columns(self, kept: Sequence[int], latents: Sequence[int] = ()) -> Self:
        """Keep some columns as the state, and make latents of others."""
        if not kept:
            raise InputError("no column is left for the state; name fewer as latents")
        known = self.column_names
        return replace(
            self,
            states=self.states[:, list(kept)],
            columns=self.columns and tuple(known[index] for index in kept),
            latents={**self.latents, **{known[i]: self.states[:, i] for i in latents}},
        )

    def take(self, rows: Ints | Bools) -> Self:
        """Keep these rows, and the trajectories that still have any."""
        present, owners = np.unique(self.owners[rows], return_inverse=True)
        return replace(
            self,
            states=self.states[rows],
            owners=owners,
            ids=tuple(self.ids[index] for index in present),
            times=None if self.times is None else self.times[rows],
            stamps=None if self.stamps is None else self.stamps[rows],
            latents={name: values[rows] for name, values in self.latents.items()},
            shape=None,
        )

    def divided(self, parts: Ints) -> Self:
        """Make a trajectory of each part of each trajectory. `parts` numbers them, row by row."""
        pairs, owners = np.unique(
            np.column_stack([self.owners, parts]), axis=0, return_inverse=True
        )
        ids = tuple(f"{self.ids[owner]}:{part}" for owner, part in pairs)
        return replace(self, owners=owners.ravel(), ids=ids)

    def noting(self, note: str) -> Self:
        """The same, with one more note."""
        return replace(self, notes=(*self.notes, note))
