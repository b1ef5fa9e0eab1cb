"""Which snapshots of a long run are worth scoring."""

from collections.abc import Mapping, Sequence

import numpy as np

from phasescope.arrays import Floats, Ints
from phasescope.quality.score import Measure, Score

GRID = 50  # A run with no more snapshots than this is scored in full.
MOST_WEIGHTS = 100
LEADERS = 3  # The search narrows around this many of the best scores.


def worth_scoring(
    steps: Floats,
    scored: Mapping[int, Score | None],
    basis: Measure,
    weight_steps: Sequence[float] = (),
) -> list[int]:
    """The indices of the snapshots to score next, given the scores so far by index.

    Call it until it returns none. It asks for an even grid and the steps with weights, and then
    halves the gaps beside the best scores.
    """
    everything = np.arange(len(steps))
    saved = np.flatnonzero(np.isin(steps, weight_steps))
    wanted = {*_spread(everything, GRID), *_spread(saved, MOST_WEIGHTS)}
    if wanted <= scored.keys():
        costs = {at: basis.sign * one.value for at, one in scored.items() if one is not None}
        wanted = {
            *_beside_leaders(everything, scored, costs),
            *_beside_leaders(saved, scored, costs),
        }
    return sorted(wanted - scored.keys())


def _spread(indices: Ints, most: int) -> list[int]:
    places = np.linspace(0, len(indices) - 1, min(most, len(indices))).round().astype(int)
    return [int(index) for index in indices[places]]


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
