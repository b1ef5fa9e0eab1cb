"""A run's course through the space of shapes, in all directions and along its main one."""

import numpy as np

from phasescope.arrays import Floats, Ints
from phasescope.transitions.definition import OPENING_READINGS
from phasescope.transitions.findings import Transition
from phasescope.transitions.track import Track, View

LEAST_JITTER = 1e-3  # As a share of the cloud's size.
OPENING_SHARE = 1 / 16  # Of the run. With its opening fall, that would be the main axis.
JITTERS = 2.0


class Course(Track):
    def __init__(self, steps: Floats, distances: Floats) -> None:
        super().__init__(steps, LEAST_JITTER)
        self._distances = distances

    def pool(self, bins: Ints) -> Floats:
        """Coordinates for the mean shape of each bin, by classical multidimensional scaling."""
        readings = slice(bins[0, 0], bins[-1, -1] + 1)
        means = self._distances[readings, readings].reshape(bins.shape * 2).mean(axis=(1, 3))
        means -= means.mean(axis=0)
        variances, axes = np.linalg.eigh((means.mean(axis=1, keepdims=True) - means) / 2)
        count = max(int(np.sum(variances > LEAST_JITTER**2)), 1)
        return axes[:, -count:] * np.sqrt(np.maximum(variances[-count:], 0))

    def describe(self, before: Floats, after: Floats) -> tuple[float, int]:
        return float(np.sum((after - before) ** 2)), 0


class _MainAxis(Course):
    def pool(self, bins: Ints) -> Floats:
        return super().pool(bins)[:, -1:]


def along_main_axis(steps: Floats, distances: Floats, whole: View) -> list[Transition]:
    """Finished transitions in the one direction in which the run moves most.

    Jitter spreads over many directions and a transition takes few. So a broad one, which over all
    directions passes for slow noise, stands out here. `whole` is the run in all of them.
    """
    start = int(OPENING_SHARE * len(steps))
    # A smaller change may lie along an axis that the jitter, or a spike, has itself chosen.
    strays = np.sum((whole.series.points - whole.fit.path) ** 2, axis=1)[whole.bins[:, 0] >= start]
    least = max(JITTERS**2 * np.median(np.diagonal(distances, 1)) / 2, strays.max())
    found = View(_MainAxis(steps, distances), start, len(steps)).second_look()
    return [t for t in found if t.size >= least and t.start >= steps[OPENING_READINGS]]
