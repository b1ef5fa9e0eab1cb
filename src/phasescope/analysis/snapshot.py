"""One snapshot, with everything that several metrics share computed at most once."""

from functools import cached_property

import numpy as np

from phasescope.analysis.sample import Sample
from phasescope.core.arrays import Floats
from phasescope.geometry.neighbours import Neighbours, nearest_rows, with_distances
from phasescope.geometry.procrustes import ROUNDING_UNITS
from phasescope.geometry.spectrum import (
    Components,
    components_from_gram,
    leading_components,
    smaller_gram,
)

# A full decomposition costs the cube of the smaller side. Past this, only its top is computed.
EXACT_SIDE = 256
# Values within this many powers of two of 1 can be raised to the fourth power in float32.
_ORDINARY_EXPONENT = 8


class Snapshot:
    """A finite N×d snapshot, as the metrics see it.

    Attributes:
        raw: The embeddings as they were given.
        sample: The rows that are measured, and what is known about them.
        scale: 1, or a power of two near the largest value where that is extreme.
        points: The measured rows, divided by `scale`. That is exact, and keeps their squares from
            overflowing or vanishing, however large or small the embeddings are.
    """

    def __init__(self, raw: Floats, sample: Sample) -> None:
        self.raw, self.sample = raw, sample
        rows = raw if len(sample.rows) == len(raw) else raw.take(sample.rows, axis=0)
        exponent = int(np.frexp(max(rows.max(), -rows.min()))[1]) - 1
        ordinary = abs(exponent) <= _ORDINARY_EXPONENT
        self.scale = 1.0 if ordinary else 2.0**exponent
        self.points: Floats = rows if ordinary else np.ldexp(rows, -exponent)
        self._components: dict[int, Components] = {}

    @cached_property
    def mean(self) -> Floats:
        """The centre of `points`, in double precision."""
        return self.points.mean(axis=0, dtype=np.float64)

    @cached_property
    def centred(self) -> Floats:
        """`points` less their centre. Rows that differ only by rounding give exact zeros."""
        first = self.points[0]
        centred = self.points - first  # Exact for equal rows, which subtracting the mean is not.
        if max(centred.max(), -centred.min()) <= ROUNDING_UNITS * np.spacing(np.abs(first).max()):
            return np.zeros_like(centred)
        centred -= (self.mean - first).astype(centred.dtype)
        return centred

    @cached_property
    def variances(self) -> Floats:
        """The variance of each of the d units."""
        squares = np.einsum("nd,nd->d", self.centred, self.centred)
        return squares.astype(np.float64) / len(self.centred)

    @cached_property
    def gram(self) -> Floats:
        """The smaller of the two Gram matrices of `centred`."""
        return smaller_gram(self.centred)

    @cached_property
    def neighbours(self) -> Neighbours:
        """The nearest rows of the sample's queries, as positions in the sample."""
        sample = self.sample
        rows = nearest_rows(self.centred, sample.queries, sample.neighbours, sample.groups)
        return with_distances(self.points, sample.queries, rows)

    @cached_property
    def features(self) -> Floats:
        """The leading components that fits may use, in double precision and never none."""
        scores = self.leading(self.sample.components).scores
        return scores.astype(np.float64) if scores.size else np.zeros((len(scores), 1))

    def leading(self, count: int) -> Components:
        """At most `count` leading principal components of `centred`."""
        if min(self.points.shape) <= EXACT_SIDE:
            scores, values = self._all_components
            return Components(scores[:, :count], values[:count])
        if count not in self._components:
            self._components[count] = leading_components(self.centred, count)
        return self._components[count]

    @cached_property
    def _all_components(self) -> Components:
        return components_from_gram(self.centred, self.gram)
