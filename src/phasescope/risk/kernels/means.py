"""What every kernel returns."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from phasescope.core.arrays import Floats


class Detail(Enum):
    """What to compute for each positive and each negative, beside the anchor's mean loss."""

    NONE = auto()
    GIVEN = auto()  # The mean over only those tuples that hold this point.
    SLOPE = auto()  # The derivative of that mean by the point's similarity.


@dataclass(frozen=True, eq=False)
class Means:
    """For b anchors with p positives and m negatives each: b means, and b×p and b×m details.

    Under `Detail.NONE` the details have no columns.
    """

    anchors: Floats
    positives: Floats
    negatives: Floats

    @classmethod
    def alone(cls, anchors: Floats) -> "Means":
        nothing = np.empty((len(anchors), 0))
        return cls(anchors, nothing, nothing)

    @classmethod
    def stacked(cls, blocks: list["Means"]) -> "Means":
        if len(blocks) == 1:
            return blocks[0]
        return cls(
            np.concatenate([block.anchors for block in blocks]),
            np.concatenate([block.positives for block in blocks]),
            np.concatenate([block.negatives for block in blocks]),
        )

    def __sub__(self, other: "Means") -> "Means":
        return Means(
            self.anchors - other.anchors,
            self.positives - other.positives,
            self.negatives - other.negatives,
        )
