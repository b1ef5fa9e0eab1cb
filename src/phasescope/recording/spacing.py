"""When to take snapshots and keep weights, where the user has not said."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

_SNAPSHOTS = 200
_EVERY_WHEN_ENDLESS = 100


def is_snapshot_step(step: int, interval: int) -> bool:
    """Every multiple of `interval`, and more at the start, where a model changes fastest.

    The interval is halved until it is at most an eighth of the steps so far. With an interval of
    64 that gives 0, 1, ..., 16, 18, ..., 32, 36, ..., about 8·log₂(interval) more snapshots. The
    answer depends on the step alone, so a resumed run gets the same snapshots as an unbroken one.
    """
    parts = 1
    while parts < interval and 8 * interval > step * parts:
        parts *= 2
    return step * parts % interval < parts


@dataclass(frozen=True)
class Cadence:
    """A snapshot every `interval` steps, and with `dense_start` more of them early on.

    The questions are about all steps after `last` up to `step`, since one batch may take several.
    """

    interval: int
    dense_start: bool

    @classmethod
    def of(cls, every: int | None, total_steps: float, room: float = math.inf) -> Self:
        """`room` is the number of snapshots that the run can keep."""
        known = 0 < total_steps < math.inf
        usual = math.ceil(total_steps / min(room, _SNAPSHOTS)) if known else _EVERY_WHEN_ENDLESS
        return cls(every or usual, dense_start=every is None and room >= _SNAPSHOTS)

    def snapshot_due(self, last: int, step: int) -> bool:
        if self.dense_start:
            return any(is_snapshot_step(each, self.interval) for each in range(last + 1, step + 1))
        return step // self.interval > last // self.interval

    def weights_due(self, last: int, step: int, every: int | None) -> bool:
        """At every so many of the regular snapshots."""
        return bool(every and step // (every * self.interval) > last // (every * self.interval))

    def began_evenly(self, steps: Sequence[float], resumed_at: int) -> bool:
        """Whether a run with snapshots at `steps` had no dense start, and so should get none."""
        return bool(steps) and resumed_at > 1 and not any(0 < s < self.interval for s in steps[:2])
