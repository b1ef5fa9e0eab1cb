"""The vectors that are judged, as they would be shipped, and how two of them are compared."""

import numpy as np

from phasescope.analysis.sample import extreme_exponent
from phasescope.core.arrays import Floats, Ints, spaced_rows
from phasescope.core.criterion import Criterion
from phasescope.core.errors import InputError
from phasescope.geometry.sphere import unit_rows

ROWS_AT_ONCE = 8_192
ROUNDING = 1e-6  # Similarities that differ by less than this share of their reach are tied.
NARROW = 0.3  # Unit vectors that lie this close together waste float32's digits on their centre.
# Packed bits put about a quarter of their bytes in each quarter of a byte's range.
QUARTER_SHARES = 0.12, 0.4


def are_bits(z: Floats) -> bool:
    """Whether N×d values are all ±1, or are bytes that hold eight bits each.

    Numbers that were rounded to bytes crowd into a part of the range, and packed bits do not.
    """
    sample = spaced_rows(z)
    if not _are_bytes(sample):
        return bool((np.abs(sample) == 1).all())
    quarters = (sample + (128 if sample.min() < 0 else 0)).astype(np.uint8) >> 6
    shares = np.bincount(quarters.ravel(), minlength=4) / quarters.size
    return bool(QUARTER_SHARES[0] < shares.min() <= shares.max() < QUARTER_SHARES[1])


class Vectors:
    """The rows of a finite N×d snapshot, cut and rounded as a criterion says.

    Rows are prepared a few at a time, so that a large corpus is never copied whole. The product of
    `queries` and `keys` is their similarity plus a constant for each query. It is on the scale of a
    cosine, whichever the similarity is.

    Attributes:
        similarity: How two of them are compared.
        tolerance: Products that differ by less than this are tied.
    """

    def __init__(self, z: Floats, criterion: Criterion) -> None:
        self._z, self.similarity, self._width = z, criterion.similarity, criterion.truncate_dim
        sample = spaced_rows(z)
        self._packed = self.similarity == "hamming" and _are_bytes(sample)
        self._offset = 128 if self._packed and z.min() < 0 else 0
        check_width(criterion, z.shape[1] * (8 if self._packed else 1))
        self._exponent = extreme_exponent(sample)
        self._dtype: type[np.floating] = np.float64
        self._range: tuple[Floats, Floats] | None = None
        if criterion.precision == "int8" and self.similarity != "hamming":
            self._range = self._calibrate()
        points = self.shipped(spaced_rows(np.arange(len(z))))
        self._centre = points.mean(axis=0)
        length = float(np.linalg.norm(points)) / len(points) ** 0.5
        points -= self._centre
        radius = float(np.linalg.norm(points)) / len(points) ** 0.5
        self._size = (radius if self.similarity == "euclidean" else length) or 1.0
        self._narrow = radius <= NARROW * length
        if not self._narrow:
            self._dtype = np.float32
        self.tolerance = ROUNDING * max(radius / self._size, ROUNDING)
        if self.similarity == "hamming":
            self.tolerance = ROUNDING

    def __len__(self) -> int:
        return len(self._z)

    def shipped(self, rows: Ints) -> Floats:
        """A copy of these rows. For the cosine they have length 1, and bits are ±1."""
        z = self._z[rows] if self._packed else self._z[rows, : self._width]
        if self.similarity == "hamming":
            bits = np.unpackbits((z + self._offset).astype("u1"), axis=1) if self._packed else z > 0
            return np.where(bits[:, : self._width], np.float32(1), np.float32(-1))
        z = np.ldexp(z, -self._exponent) if self._exponent else z
        z = z.astype(self._dtype, copy=False)
        if self.similarity == "cosine":
            unit_rows(z, out=z)
        if self._range is not None:
            low, step = (part.astype(self._dtype) for part in self._range)
            z = np.rint((z - low) / step) * step + low
            if self.similarity == "cosine":
                unit_rows(z, out=z)
        return z

    def queries(self, rows: Ints) -> Floats:
        """These rows as the left factor, in float32."""
        z = self.shipped(rows)
        if self.similarity == "euclidean":
            return _with_column((z - self._centre) / self._size, np.ones(len(z)))
        if self.similarity == "hamming":
            return _with_column(z, np.ones(len(z))) / np.float32(z.shape[1])
        return unit_rows(z, out=z).astype(np.float32, copy=False)

    def keys(self, rows: Ints) -> Floats:
        """These rows as the right factor, in float32."""
        z = self.shipped(rows)
        if self.similarity == "hamming":
            # Equal distances are common, so their order is drawn once, as an index would leave it.
            return _with_column(z, np.random.default_rng(0).random(len(self._z))[rows])
        if self._narrow or self.similarity == "euclidean":
            z -= self._centre
        if self.similarity != "cosine":
            z /= self._size
        if self.similarity == "euclidean":  # −‖q − k‖²/2 is q·k − ‖k‖²/2, less a constant.
            return _with_column(z, -np.einsum("nd,nd->n", z, z) / 2)
        return z.astype(np.float32, copy=False)

    def between(self, first: Ints, second: Ints) -> Floats:
        """The similarity of each of P rows to its partner, on a scale that all pairs share."""
        left, right = (self.shipped(rows).astype(np.float64) for rows in (first, second))
        if self.similarity == "euclidean":
            return np.asarray(-np.linalg.norm(left - right, axis=1))
        return np.asarray(np.einsum("nd,nd->n", left, right))

    def _calibrate(self) -> tuple[Floats, Floats]:
        """Each dimension's lowest value, and the step that divides its range into 256 levels."""
        parts = map(self.shipped, in_parts(np.arange(len(self._z))))
        ends = np.array([(part.min(axis=0), part.max(axis=0)) for part in parts])
        low, high = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
        return low, np.where(high > low, high - low, 1) / np.iinfo(np.uint8).max


def check_width(criterion: Criterion, width: int) -> None:
    """Refuse to cut embeddings to more dimensions than they have."""
    if (criterion.truncate_dim or 0) > width:
        raise InputError(
            f"the embeddings have {width} dimensions, so they cannot be truncated to "
            f"{criterion.truncate_dim}; give a smaller --truncate-dim"
        )


def in_parts(indices: Ints, size: int = ROWS_AT_ONCE) -> list[Ints]:
    """Consecutive parts of at most this size."""
    return [indices[start : start + size] for start in range(0, len(indices), size)]


def _are_bytes(z: Floats) -> bool:
    low, high = z.min(), z.max()
    fits = (low >= 0 and high <= 255) or (low >= -128 and high <= 127)
    return bool(fits and high - low > 127 and (z == np.rint(z)).all())


def _with_column(z: Floats, column: Floats) -> Floats:
    return np.concatenate([z, column[:, None]], axis=1, dtype=np.float32)
