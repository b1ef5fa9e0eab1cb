"""Arrays as compact text for the page's scripts."""

import base64
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from phasescope.core.arrays import Floats


@dataclass
class StepLists:
    """The lists of steps on a page. Each is stored once, however many curves share it."""

    places: dict[str, int] = field(default_factory=dict)

    def place_of(self, steps: Floats) -> int:
        """Store a list, and say where it lies."""
        return self.places.setdefault(packed(steps, "<f8"), len(self.places))


def packed(values: ArrayLike, dtype: str) -> str:
    """An array's bytes in base64, which `unpack` in basics.js reads."""
    return base64.b64encode(np.asarray(values).astype(dtype).tobytes()).decode()
