"""Which snapshots of a long run are worth scoring."""

from collections.abc import Mapping, Sequence

import numpy as np

from phasescope.analysis.quality.score import Measure, Score
from phasescope.core.arrays import Floats, Ints

MOST_WEIGHTS = 100
LEADERS = 3  # The search narrows around this many of the best scores.


def worth_scoring(
    steps: Floats,
    scored: Mapping[int, Score | None],
    basis: Measure,
    weight_steps: Sequence[float] = (),
) -> list[int]:
    """The indices of the snapshots to score next, given the scores so far by index.

    Call it until it returns none. It asks for the first and last snapshots and those with
    weights, and then halves the gaps beside the best scores. Begin with the scores of a grid.
    """
    everything = np.arange(len(steps))
    saved = np.flatnonzero(np.isin(steps, weight_steps))
    wanted = {*_spread(everything, 1), *_spread(saved, MOST_WEIGHTS)}
    if wanted <= scored.keys():
        costs = {at: basis.sign * one.value for at, one in scored.items() if one is not None}
        wanted = {
            *_beside_leaders(everything, scored, costs),
            *_beside_leaders(saved, scored, costs),
        }
    return sorted(wanted - scored.keys())


def _spread(indices: Ints, most: int) -> list[int]:
    """The last index, and others at a stride that is a power of two, which stays as a run grows."""
    stride = 1 << (max(len(indices) - 1, 0) // most).bit_length()
    return [*indices[::stride].tolist(), *indices[-1:].tolist()]


def _beside_leaders(
    indices: Ints, scored: Mapping[int, Score | None], costs: Mapping[int, float]
) -> list[int]:
    """Of `indices`, those midway between each leader and its scored neighbours."""
    done = np.flatnonzero(np.isin(indices, list(scored))).tolist()
    rated = [turn for turn, place in enumerate(done) if indices[place] in costs]
    leaders = sorted(rated, key=lambda turn: (costs[indices[done[turn]]], -turn))[:LEADERS]
    return [
        int(indices[(done[turn] + done[beside]) // 2])
        for turn in leaders
        for beside in (turn - 1, turn + 1)
        if 0 <= beside < len(done)
    ]
