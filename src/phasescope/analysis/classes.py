"""The costly metrics of labelled rows: contrastive risk, and clusters."""

from collections.abc import Iterable, Sequence

import numpy as np

from phasescope import geometry
from phasescope.analysis.sample import sample_rows
from phasescope.arrays import Floats, Ints
from phasescope.probe import Labels, Probe
from phasescope.transitions import Transition

# Each costs several times all other metrics together, so long runs are read at this many times.
MOST_SNAPSHOTS = 40
# Clustering takes N log N on the sphere, but N² in any other width.
MOST_WIDE_ROWS = 500


def costly_snapshots(steps: Floats, transitions: Sequence[Transition]) -> list[int]:
    """Indices spread evenly over the run, and at the start, middle and end of each transition."""
    even = np.linspace(0, len(steps) - 1, MOST_SNAPSHOTS).round().astype(int)
    times = [time for found in transitions for time in (found.start, found.at, found.end)]
    return sorted({*even.tolist(), *(int(np.abs(steps - time).argmin()) for time in times)})


class ClassMeter:
    """Measures risk and clusters, always on the same rows of a labelled probe."""

    def __init__(self, probe: Probe, rows: Ints, width: int) -> None:
        assert probe.labels is not None
        self._labels = probe.labels
        self._cluster_rows = rows if width == 3 else sample_rows(probe, rows, MOST_WIDE_ROWS)
        # The risk's band takes rows to be independent, which views of one thing are not.
        owners = probe.owners(len(probe.labels))[rows]
        self._risk_rows = rows[np.unique(owners, return_index=True)[1]]

    def read(self, z: Floats) -> dict[str, float]:
        """Measure one N×d snapshot."""
        from phasescope.risk import quick_risk

        codes, names = self._labels.codes, self._labels.names
        values = geometry.cluster_metrics(z[self._cluster_rows], codes[self._cluster_rows])
        risk = quick_risk(z[self._risk_rows], Labels(codes[self._risk_rows], names))
        if risk is None:
            return values | {"risk": np.nan}
        band = {"risk_low": risk.low, "risk_high": risk.high, "risk_chance": risk.chance}
        return values | {"risk": risk.estimate} | band

    def buds(self, snapshots: Iterable[Floats]) -> Floats:
        """How many clusters have budded up to each of the snapshots."""
        return geometry.budding_curve(z[self._cluster_rows] for z in snapshots)

    def describe(self, measured: int, snapshots: int) -> str:
        """A sentence on the rows and snapshots that are measured."""
        return (
            f"Risk and clusters are measured at {measured} of the {snapshots} snapshots; "
            f"clusters on {len(self._cluster_rows):,} rows."
        )
