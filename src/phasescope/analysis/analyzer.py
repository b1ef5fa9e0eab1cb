"""The one analyzer. `analyze`, live watching and a sweep's stop rule are all callers of it."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from phasescope.analysis.ledger import Ledger, cache_key
from phasescope.analysis.meter import Loader, Meter
from phasescope.analysis.metrics import CLOUD, METRICS, SHAPE, Metric
from phasescope.analysis.observations import Observations
from phasescope.analysis.quality import Basis, basis_for
from phasescope.analysis.unchanging import unchanging
from phasescope.core.arrays import Floats, to_matrix
from phasescope.core.errors import InputError
from phasescope.core.history import Curve, History, LazySnapshots, rate_jumps

Progress = Callable[[int, int], None]

# The detector needs only these, so they are read as each snapshot arrives.
DETECTOR_METRICS = (SHAPE, CLOUD)


class Analyzer:
    """Follows one layer of a run, a snapshot and a scalar at a time.

    Give it snapshots with `update` and scalars with `log`, or a whole history with `catch_up`.
    `observe` then tells how the run stands. The answer depends only on what was given, and not on
    how it was given or how often it was asked for. Nothing is measured twice.

    Args:
        about: Gives the run's name, unit and probe. If it has a store, readings are cached there.
        metrics: The metrics whose curves are wanted.
        topology: Whether to add persistent homology.
    """

    def __init__(
        self, about: History, metrics: Sequence[Metric] = METRICS, *, topology: bool = False
    ) -> None:
        self._about = about
        ledger = Ledger.load(about.store.folder, self._key) if about.store else Ledger()
        self._meter = Meter(about.probe, metrics, ledger, paired=about.paired, topology=topology)
        self._broken_steps: list[float] = []
        self._basis: tuple[str, Basis | None] | None = None
        self._logged: dict[str, tuple[array[float], array[float]]] = defaultdict(
            lambda: (array("d"), array("d"))
        )

    def update(self, step: float, embeddings: Any, load: Loader | None = None) -> None:
        """Add the N×d snapshot at `step`. With `load` to fetch it again, it is not held."""
        latest = max([-np.inf, *self._meter.steps[-1:], *self._broken_steps[-1:]])
        if not latest < step < np.inf:
            raise InputError(f"step {step} comes after step {latest}; steps must increase")
        z = to_matrix(embeddings, finite=False)
        self._meter.ledger.keep_first(len(self._meter.steps))
        if self._take(step, load or z.copy().view, "", z):
            self._meter.measure_latest(DETECTOR_METRICS, len(self._meter.steps))
            self._meter.thin_out()

    def log(self, step: float, values: Mapping[str, float]) -> None:
        """Add scalars at `step`, which must not lie before an earlier one."""
        for name, value in values.items():
            if name not in self._logged and name in self._about.scalars:
                for column, earlier in zip(
                    self._logged[name], self._about.scalars[name], strict=True
                ):
                    column.extend(earlier.tolist())
            steps, readings = self._logged[name]
            if steps and steps[-1] == step:
                del steps[-1], readings[-1]
            steps.append(step)
            readings.append(value)

    def end_epoch(self, step: float) -> None:
        """Note that an epoch ended at `step`."""
        self._about = replace(self._about, epoch_ends=(*self._about.epoch_ends, step))

    def catch_up(
        self, history: History, progress: Progress | None = None, *, thorough: bool = True
    ) -> None:
        """Take in the run as it now stands, paying only for the snapshots that are new or changed.

        Args:
            history: The same layer with the same probe. Without a store, it may only have grown.
            progress: Called with the number of snapshots taken in and their total.
            thorough: Whether all curves will be wanted. They are then read in the same pass.
        """
        self._about, self._broken_steps, count = history, [], len(history.steps)
        self._logged.clear()
        self._meter.restart()
        for index, step in enumerate(history.steps.tolist()):
            fingerprint = history.store.fingerprint(index) if history.store else ""
            load = unchanging(partial(_snapshot, history, index), history, step)
            if self._take(step, load, fingerprint):
                metrics = self._meter.metrics if thorough else DETECTOR_METRICS
                self._meter.measure_latest(metrics, count)
            if progress:
                progress(index + 1, count)
        self._meter.ledger.keep_first(len(self._meter.steps))

    def observe(self, select: str | None = None, direction: str | None = None) -> Observations:
        """How the run stands now. It is valid until more is added.

        Args:
            select: The curve to judge the run by, in place of the first basis that it has.
            direction: "higher" or "lower", where that curve's name does not tell which is better.
        """
        about, meter, loaders = self._about, self._meter, list(self._meter.loaders)
        logged = {name: Curve(*map(np.array, columns)) for name, columns in self._logged.items()}
        scalars = {**about.scalars, **logged}
        history = replace(
            about,
            steps=np.array(meter.steps, dtype=np.float64),
            snapshots=LazySnapshots(len(loaders), lambda index: loaders[index]()),
            scalars=scalars,
            rate_changes=rate_jumps(scalars) if logged else about.rate_changes,
            store=None,
        )
        broken = tuple(self._broken_steps)
        return Observations(history, broken, meter, self._find_basis, select, direction)

    def metrics_at(self, step: float) -> dict[str, float] | None:
        """`snapshot_metrics` of the newest finite snapshot, if that is the one at `step`."""
        if self._meter.steps[-1:] != [step]:
            return None
        scores = self.observe().scores
        score = scores.at(len(self._meter.steps) - 1) if scores else None
        return self._meter.latest_metrics(scores.basis if scores else None, score)

    def save(self) -> None:
        """Cache the readings in the run's store, if it has one and there are new ones."""
        if self._about.store and self._meter.ledger.unsaved:
            self._meter.ledger.save(self._about.store.folder, self._key)

    def _take(self, step: float, load: Loader, fingerprint: str, z: Floats | None = None) -> bool:
        finite = self._meter.take(step, load, f"{float(step)} {fingerprint}", z)
        if not finite:
            self._broken_steps.append(step)
        return finite

    def _find_basis(self) -> Basis | None:
        """The basis depends on the first snapshot, in which repeated documents are looked for."""
        first = self._meter.ledger.fingerprints[0]
        if self._basis is None or self._basis[0] != first:
            self._basis = first, basis_for(self._about.probe, self._meter.loaders[0]())
        return self._basis[1]

    @cached_property
    def _key(self) -> str:
        return cache_key(self._about.probe, self._about.paired)


def _snapshot(history: History, index: int) -> Floats:
    z = np.asarray(history.snapshots[index])
    return z if z.dtype in (np.float32, np.float64) else to_matrix(z, finite=False)
