"""Transitions in a part of the probe: a class, or a cluster of rows."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans, vq

from phasescope.core.arrays import Bools, Floats, Ints, to_numpy
from phasescope.core.errors import InputError
from phasescope.geometry import displacements
from phasescope.transitions.contrast import sides_of
from phasescope.transitions.definition import SPEEDUP
from phasescope.transitions.distances import FeatureDistances
from phasescope.transitions.embeddings import LEAST_MOVE, changes_of_shape
from phasescope.transitions.findings import (
    FEWEST_ROWS,
    MIN_READINGS,
    SIGNIFICANT,
    LocalTransition,
    Transition,
    overlap,
)
from phasescope.transitions.path import mark_known_causes
from phasescope.transitions.readings import snapshot_steps
from phasescope.transitions.transient import Transient

REFITS = 4  # Of the alignment across a change, so that rows that held do not seem to have moved.
CLUSTERS = 24  # So a part is about 4% of the probe. Each one more costs evidence.


class _PartChange(NamedTuple):
    """A transition of one part, with the squared move of every row of the cloud across it."""

    code: int
    rows: Ints
    transition: Transition
    moves: Floats


def detect_local(
    steps: Any,
    clouds: Any,
    parts: Any = None,
    rate_changes: Sequence[float] = (),
    *,
    epoch_ends: Sequence[float] = (),
    whole: Sequence[Transition] = (),
) -> list[LocalTransition]:
    """Find the transitions in which some rows moved while the rest held, the largest first.

    Args:
        steps: The time of each of T snapshots, increasing, at any spacing.
        clouds: T×n×k embeddings of the same n rows.
        parts: An integer code for each row, such as its class. Without them, or if they do not
            divide most rows into several parts, the rows are clustered.
        rate_changes: Steps at which the learning rate is known to have jumped.
        epoch_ends: Steps at which an epoch is known to have ended.
        whole: The transitions of the whole cloud. During one, parts are reported only if they
            make up most of it.
    """
    steps, clouds = snapshot_steps(steps), to_numpy(clouds, "the clouds")
    codes = None if parts is None else to_numpy(parts, "the parts")
    _check(steps, clouds, codes)
    if len(steps) < MIN_READINGS or clouds.shape[1] < 4 * FEWEST_ROWS:
        return []
    clouds = aligned(clouds)
    transient = Transient.find(steps, lambda i, j: float(np.linalg.norm(clouds[i] - clouds[j])))
    given = {} if codes is None else rows_by_code(codes)
    if len(given) < 3 or sum(map(len, given.values())) < clouds.shape[1] / 2:
        given = {}
    changes = _changes(
        transient, clouds, given or rows_by_code(clusters(clouds[transient.first :]))
    )
    found = []
    for group in _simultaneous(list(changes)):
        transition, moves, rows = group[0].transition, group[0].moves, _members(group)
        if moves[rows].sum() < moves.sum() / 2 and any(overlap(transition, t) for t in whole):
            continue
        transition = replace(transition, size=float(moves[rows].mean()))
        named = tuple(dict.fromkeys(change.code for change in group)) if given else ()
        found.append(
            LocalTransition(
                mark_known_causes(transition, steps, rate_changes, epoch_ends), rows, named
            )
        )
    return sorted(found, key=lambda local: -local.transition.size * len(local.rows))


def _check(steps: Floats, clouds: Floats, codes: Ints | None) -> None:
    if clouds.ndim != 3 or len(clouds) != len(steps):
        raise InputError(
            f"{len(steps)} steps need clouds of shape {len(steps)}×rows×width, not {clouds.shape}"
        )
    if not np.isfinite(clouds).all():
        raise InputError("the clouds hold NaN or infinite values; leave those snapshots out")
    if codes is not None and (codes.shape != clouds.shape[1:2] or codes.dtype.kind not in "iu"):
        raise InputError(f"the parts must be {clouds.shape[1]} integers, one for each row")


def _changes(transient: Transient, clouds: Floats, parts: dict[int, Ints]) -> Iterator[_PartChange]:
    """The transitions of single parts, whose evidence has paid for the number of parts."""
    for code, rows in compress(parts.items(), restless(clouds[transient.first :], parts.values())):
        features = clouds[:, rows].reshape(len(clouds), -1) / math.sqrt(len(rows))
        for transition in changes_of_shape(FeatureDistances(features), transient)[0]:
            sides = sides_of(transition, transient.steps)
            before, after = (clouds[side].mean(axis=0) for side in sides)
            moves = displacements(before, after, refits=REFITS) ** 2
            evidence = transition.evidence - math.log10(len(parts))
            least = max(SPEEDUP * float(np.median(moves)), LEAST_MOVE**2)
            if evidence >= SIGNIFICANT and moves[rows].mean() >= least:
                yield _PartChange(code, rows, replace(transition, evidence=evidence), moves)


def _simultaneous(changes: list[_PartChange]) -> list[list[_PartChange]]:
    """Group the changes that overlap in time, each group led by its largest."""
    groups: list[list[_PartChange]] = []
    for change in sorted(changes, key=lambda change: -change.moves[change.rows].sum()):
        if group := next((g for g in groups if overlap(g[0].transition, change.transition)), None):
            group.append(change)
        else:
            groups.append([change])
    return groups


def _members(group: list[_PartChange]) -> Ints:
    """The rows that moved more like their changing part than like the rest, the furthest first."""
    moved = [
        rows[moves[rows] >= (moves[rows].mean() + np.median(moves)) / 2]
        for _, rows, _, moves in group
    ]
    rows = np.unique(np.concatenate(moved))
    return rows[np.argsort(-group[0].moves[rows], kind="stable")]


def aligned(clouds: Floats) -> Floats:
    """T×n×k clouds, each centred, of unit radius, and turned to match the one before."""
    unit = (clouds - clouds.mean(axis=1, keepdims=True)).astype(np.float32, copy=False)
    radii = np.sqrt(np.einsum("tnk,tnk->t", unit, unit) / unit.shape[1])
    unit /= np.where(radii > 0, radii, 1)[:, None, None]
    left, _, right = np.linalg.svd(unit[1:].mT @ unit[:-1])
    rotation = np.eye(unit.shape[2])
    for cloud, turn in zip(unit[1:], left @ right, strict=True):
        rotation = turn @ rotation
        cloud[:] = cloud @ rotation.astype(np.float32)
    return unit


def rows_by_code(codes: Ints) -> dict[int, Ints]:
    """The rows of each part that is large enough to search."""
    distinct, counts = np.unique(codes, return_counts=True)
    return {
        code: np.flatnonzero(codes == code) for code in distinct[counts >= FEWEST_ROWS].tolist()
    }


def clusters(clouds: Floats) -> Ints:
    """A code for each row, shared by rows that lay together early, midway and at the end."""
    places = np.hstack(
        [clouds[len(clouds) // 8], clouds[len(clouds) // 2], clouds[-1]], dtype=np.float64
    )
    # k-means starts from rows that are each the farthest from those before, so no part is left out.
    centres, nearest = [], np.full(len(places), np.inf)
    for _ in range(min(CLUSTERS, len(places) // (2 * FEWEST_ROWS))):
        centres.append(places[nearest.argmax()])
        nearest = np.minimum(nearest, np.sum((places - centres[-1]) ** 2, axis=1))
    return vq(places, kmeans(places, np.array(centres))[0])[0]


def restless(clouds: Floats, parts: Collection[Ints]) -> Bools:
    """Which parts are worth a search: those with a move that is large, and outruns the usual.

    The usual moves are the part's own just before and after, and the typical part's at the same
    time. Moves are measured between the means of blocks of 1, 2, 4, ... snapshots.
    """
    found = np.zeros(len(parts), dtype=bool)
    while len(clouds) >= 6:
        offsets = clouds[2:] - clouds[:-2]
        by_row = np.einsum("tnk,tnk->nt", offsets, offsets)
        moves = np.array([by_row[rows].mean(axis=0) for rows in parts])
        own = np.pad(moves, ((0, 0), (2, 2)))
        usual = np.maximum(np.maximum(own[:, :-4], own[:, 4:]), np.median(moves, axis=0))
        found |= (moves >= np.maximum(SPEEDUP * usual, LEAST_MOVE**2))[:, 1:].any(axis=1)
        clouds = (clouds[:-1:2] + clouds[1::2]) / 2
    return found
