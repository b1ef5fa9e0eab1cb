"""The readings of a run's snapshots: each taken at most once, and kept on disk for next time."""

import functools
import hashlib
import io
import json
import logging
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from phasescope.analysis.curves import Origin
from phasescope.analysis.metrics import Metric, Reading
from phasescope.analysis.sample import Sample, Snapshot
from phasescope.core.arrays import Floats
from phasescope.core.atomic import write_atomically
from phasescope.core.errors import InputError, WriteError
from phasescope.core.history import History

Loader = Callable[[], Floats]

_FILE = "readings.npz"
# The code in these folders decides what a reading is.
_MEASURING_CODE = ("analysis", "geometry", "risk")

_log = logging.getLogger(__name__)


class Cache:
    """The finite snapshots of one layer, and their readings.

    If the history has a store, the readings that were saved there are loaded.

    Attributes:
        steps: The time of each snapshot.
        loaders: For each, a function that fetches it.
        fingerprints: For each that has been measured, a text that changes with its content.
        overlaps: The Procrustes overlaps between every two of the first snapshots.
        unsaved: Whether it holds more than its file does.
    """

    def __init__(self, about: History) -> None:
        self.steps: list[float] = []
        self.loaders: list[Loader] = []
        self.fingerprints: list[str] = []
        self.overlaps: Floats = np.zeros((0, 0))
        self.unsaved = False
        self._probe, self._paired = about.probe, about.paired
        self._readings = defaultdict[str, dict[int, Reading]](dict)
        self._used: dict[str, Metric] = {}
        self._sample: Sample | None = None
        self._latest: tuple[int, Snapshot] | None = None
        if about.store:
            self._load(about.store.folder)

    @property
    def sample(self) -> Sample:
        """The rows that are measured. There must be a snapshot."""
        return self._sample or self.snapshot(len(self.steps) - 1).sample

    def restart(self) -> None:
        """Let go of the snapshots, so that they can be taken again. Their readings stay."""
        self.steps, self.loaders, self._latest = [], [], None

    def take(self, step: float, load: Loader, fingerprint: str, z: Floats | None = None) -> bool:
        """Add a snapshot, unless it is not finite. One that is known is not even loaded."""
        index, fingerprint = len(self.steps), f"{float(step)} {fingerprint}"
        if self.fingerprints[index : index + 1] != [fingerprint]:
            z = load() if z is None else z
            if not np.isfinite(z).all():
                return False
            self._latest = index, Snapshot(z, self._sample_for(z, step))
            self.forget_later()
            self.fingerprints.append(fingerprint)
        self.steps.append(step)
        self.loaders.append(load)
        return True

    def forget_later(self) -> None:
        """Drop the readings of all snapshots beyond those that have been taken."""
        if (count := len(self.steps)) < len(self.fingerprints):
            del self.fingerprints[count:]
            self.overlaps = self.overlaps[:count, :count]
            for name, readings in self._readings.items():
                self._readings[name] = {i: one for i, one in readings.items() if i < count}

    def measure_latest(self, metrics: Iterable[Metric], count: int) -> None:
        """Take the readings of the newest snapshot that a run of `count` snapshots will need."""
        index = len(self.steps) - 1
        for metric in metrics:
            if metric.applies(self.sample) and (
                index == count - 1 or _on_grid(index, self._stride(metric, count))
            ):
                self.reading(metric, index)

    def thin_out(self) -> None:
        """Forget readings that no grid needs, so that a long run's memory stays in bounds."""
        for metric in self._used.values():
            readings = self._readings[metric.name]
            if metric.most_readings and len(readings) > 2 * metric.most_readings(self.sample):
                for index in readings.keys() - set(self.grid(metric)):
                    del readings[index]

    def grid(self, metric: Metric) -> list[int]:
        """The snapshots at which a metric is read: all, or as many as it can afford.

        The stride is a power of two. So as a run grows, its new grid needs no old snapshot that
        was not read before, and costly metrics meet at the same snapshots and share their work.
        """
        count = len(self.steps)
        stride = self._stride(metric, count)
        if stride == 1:
            return list(range(count))
        return [index for index in range(count) if _on_grid(index, stride) or index == count - 1]

    def reading(self, metric: Metric, index: int) -> Reading:
        """A metric's reading of one snapshot."""
        readings = self._readings[metric.name]
        if index not in readings:
            readings[index] = metric.measure(self.snapshot(index))
            self.unsaved, self._used[metric.name] = True, metric
        return readings[index]

    def column(self, metric: Metric, name: str) -> Floats:
        """One value of a metric's readings, at each snapshot of its grid."""
        known = self._readings[metric.name]
        readings = (known.get(index) or self.reading(metric, index) for index in self.grid(metric))
        return np.array([reading[name] for reading in readings])

    def snapshot(self, index: int) -> Snapshot:
        """One snapshot. The latest that was asked for is held."""
        if self._latest is None or self._latest[0] != index:
            self.let_go()
            z = self.loaders[index]()
            self._latest = index, Snapshot(z, self._sample_for(z, self.steps[index]))
        return self._latest[1]

    def let_go(self) -> None:
        """Free the snapshot that is held, so that two large ones are not in memory at once."""
        self._latest = None

    def save(self, folder: Path) -> None:
        """Store the built-in metrics' readings. A folder that cannot be written goes without."""
        columns = defaultdict[tuple[str, str], dict[int, Any]](dict)
        for metric in self._readings.keys() - {Origin.CUSTOM}:
            for index, reading in self._readings[metric].items():
                for name, value in reading.items():
                    columns[metric, name][index] = value
        labels = [[*label, [*by_index]] for label, by_index in columns.items()]
        contents = json.dumps([self._key, self.fingerprints, labels]).encode()
        arrays = [np.array([*by_index.values()]) for by_index in columns.values()]
        packed = io.BytesIO()
        np.savez(packed, *arrays, contents=contents, overlaps=self.overlaps)
        try:
            write_atomically(folder / _FILE, packed.getvalue())
        except WriteError as error:
            _log.debug("the measurements are not cached: %s", error)
        self.unsaved = False

    def _load(self, folder: Path) -> None:
        """Take over what was stored, unless it is missing, damaged or for something else."""
        found: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
        try:
            with (folder / _FILE).open("rb") as file, np.load(file) as arrays:
                key, fingerprints, labels = json.loads(arrays["contents"].item())
                if key != self._key:
                    return
                overlaps = arrays["overlaps"]
                for number, (metric, name, indices) in enumerate(labels):
                    for index, value in zip(indices, arrays[f"arr_{number}"], strict=True):
                        found[metric].setdefault(index, {})[name] = value
        except (OSError, EOFError, BadZipFile, KeyError, TypeError, ValueError, RuntimeError):
            return
        self.fingerprints, self.overlaps = fingerprints, overlaps
        self._readings.update({metric: dict(readings) for metric, readings in found.items()})

    @functools.cached_property
    def _key(self) -> str:
        """A digest of all that readings depend on besides the snapshots: the probe and the code."""
        probe = self._probe
        rows = probe.ids, probe.labels and probe.labels.codes, probe.groups, probe.outline
        facts = dict(probe.latents), probe.angles, probe.retrieval, probe.pairs, probe.distance
        # The pickle is only hashed. It is never stored or loaded.
        return hashlib.sha256(
            _code_digest() + pickle.dumps((rows, facts, probe.left_out, self._paired))
        ).hexdigest()

    def _stride(self, metric: Metric, count: int) -> int:
        most = metric.most_readings(self.sample) if metric.most_readings else count
        return 1 << ((count - 1) // max(most, 1)).bit_length()

    def _sample_for(self, z: Floats, step: float) -> Sample:
        if self._sample is None or self._sample.shape != z.shape:
            if self._sample is not None and self._paired:
                raise InputError(
                    f"the snapshot at step {step:g} has the shape {z.shape}, and others have "
                    f"{self._sample.shape}; embed the same examples, at the same width, every time"
                )
            self._sample = Sample(self._probe, z.shape, paired=self._paired)
        return self._sample


def _on_grid(index: int, stride: int) -> bool:
    """Multiples of the stride, and smaller powers of two, since runs change fastest at first."""
    return index % stride == 0 or index.bit_count() == 1


@functools.cache
def _code_digest() -> bytes:
    digest, root = hashlib.sha256(), Path(__file__).parents[1]
    for folder in _MEASURING_CODE:
        for file in sorted((root / folder).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.digest()
