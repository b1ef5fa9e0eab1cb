"""What has been measured of a run so far, and its cache on disk."""

import hashlib
import io
import json
import logging
import pickle
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np

from phasescope.analysis.metrics.custom import CUSTOM
from phasescope.analysis.metrics.metric import Reading
from phasescope.core.arrays import Floats
from phasescope.core.atomic import write_atomically
from phasescope.core.errors import WriteError
from phasescope.core.probe import Probe

_FILE = "readings.npz"
# The code in these folders decides what a reading is.
_MEASURING_CODE = ("analysis", "geometry", "risk")

_log = logging.getLogger(__name__)


@dataclass
class Ledger:
    """Readings of the snapshots of one layer.

    Attributes:
        fingerprints: For each snapshot, a text that changes whenever its content does.
        readings: For each metric's name, its reading of each snapshot that it has measured.
        overlaps: The Procrustes overlaps between every two of the first snapshots.
        unsaved: Whether it holds more than its file does.
    """

    fingerprints: list[str] = field(default_factory=list)
    readings: defaultdict[str, dict[int, Reading]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    overlaps: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    unsaved: bool = False

    def knows(self, index: int, fingerprint: str) -> bool:
        """Whether the snapshot at `index` is the one that was measured there."""
        return self.fingerprints[index : index + 1] == [fingerprint]

    def keep_first(self, count: int) -> None:
        """Forget all snapshots from `count` on."""
        if count >= len(self.fingerprints):
            return
        del self.fingerprints[count:]
        self.overlaps = self.overlaps[:count, :count]
        for name, readings in self.readings.items():
            self.readings[name] = {i: reading for i, reading in readings.items() if i < count}

    def save(self, folder: Path, key: str) -> None:
        """Cache the built-in metrics' readings. A folder that cannot be written goes without."""
        columns = defaultdict[tuple[str, str], dict[int, Any]](dict)
        for metric in self.readings.keys() - {CUSTOM}:
            for index, reading in self.readings[metric].items():
                for name, value in reading.items():
                    columns[metric, name][index] = value
        contents = [key, self.fingerprints, [[*label, [*by]] for label, by in columns.items()]]
        arrays = [np.array([*by_index.values()]) for by_index in columns.values()]
        packed = io.BytesIO()
        np.savez(packed, *arrays, contents=json.dumps(contents).encode(), overlaps=self.overlaps)
        try:
            write_atomically(folder / _FILE, packed.getvalue())
        except WriteError as error:
            _log.debug("the measurements are not cached: %s", error)
        self.unsaved = False

    @classmethod
    def load(cls, folder: Path, key: str) -> Self:
        """The cached ledger, or an empty one if that is missing, damaged or for something else."""
        ledger = cls()
        try:
            with (folder / _FILE).open("rb") as file, np.load(file) as arrays:
                saved_key, ledger.fingerprints, columns = json.loads(arrays["contents"].item())
                if saved_key != key:
                    return cls()
                ledger.overlaps = arrays["overlaps"]
                found = defaultdict[str, defaultdict[int, dict[str, Any]]](
                    lambda: defaultdict(dict)
                )
                for number, (metric, name, indices) in enumerate(columns):
                    for index, value in zip(indices, arrays[f"arr_{number}"], strict=True):
                        found[metric][index][name] = value
        except (OSError, EOFError, BadZipFile, KeyError, TypeError, ValueError, RuntimeError):
            return cls()
        ledger.readings.update({metric: dict(readings) for metric, readings in found.items()})
        return ledger


def cache_key(probe: Probe, paired: bool) -> str:
    """A digest of all that readings depend on besides the snapshots: the probe and the code."""
    facts = (
        paired,
        probe.ids,
        probe.labels and probe.labels.codes,
        probe.groups,
        dict(probe.latents),
        probe.angles,
        probe.outline,
        probe.retrieval,
        probe.pairs,
        probe.distance,
    )
    # The pickle is only hashed. It is never stored or loaded.
    return hashlib.sha256(_code_digest() + pickle.dumps(facts)).hexdigest()


@cache
def _code_digest() -> bytes:
    digest, root = hashlib.sha256(), Path(__file__).parents[1]
    for folder in _MEASURING_CODE:
        for file in sorted((root / folder).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.digest()
