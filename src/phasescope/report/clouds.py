"""A run's cloud, its neighbours, its thumbnails and its phase map, packed for the scripts."""

import io
from collections import defaultdict
from math import ceil, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.analysis.shapes import PhaseMap
from phasescope.core.arrays import Floats, Ints
from phasescope.core.probe import Retrieval
from phasescope.report.colours import Colouring, colourings
from phasescope.report.focus import compared_snapshots
from phasescope.report.frames import Frames
from phasescope.report.packing import StepLists, packed
from phasescope.report.shown import Shown

# Coordinates are 16-bit multiples of this, which reaches 16 radii.
GRAIN = 1 / 2048
MOST_MAP_SIDE = 400
THUMBNAIL_SIDE = 32
MOST_SCORED_STEPS = 80
# Shapes that differ by less than this many radii look the same, so the map shows them as alike.
_ALIKE = 0.02


def pack_cloud(run: Shown, frames: Frames, step_lists: StepLists) -> dict[str, Any]:
    """All that cloud.js needs."""
    history, probe = run.analysis.history, run.analysis.history.probe
    rows, thumbnails = frames.rows[: frames.examples], probe.thumbnails
    return {
        "steps": history.steps[frames.snapshots].tolist(),
        "points": packed(np.rint(frames.points / GRAIN).clip(-(2**15), 2**15 - 1), "<i2"),
        "grain": GRAIN,
        "examples": frames.examples,
        "origins": [_rounded(origin) for origin in frames.origins],
        "paired": history.paired,
        "spherical": frames.spherical,
        "views": run.views,
        "rows": rows.tolist(),
        "names": list(run.row_names.values()),
        "codes": None if probe.labels is None else probe.labels.codes[rows].tolist(),
        "queries": None if probe.retrieval is None else probe.retrieval.queries,
        "relevant": None if probe.retrieval is None else _answers(probe.retrieval, rows),
        "colourings": [_pack_colouring(each) for each in colourings(run.analysis, frames)],
        "thumbnails": None if thumbnails is None else _sheet(thumbnails[rows], run.share),
        "neighbours": _pack_neighbours(run),
        "scores": _pack_scores(run, rows, step_lists),
    }


def pack_map(phase_map: PhaseMap, share: float) -> dict[str, Any]:
    """The roots of the squared distances as bytes, from their 2nd to their 98th percentile.

    Jitter keeps all snapshots a little apart, and the random start is far from everything, so the
    two would take up most of the scale. Differences that are small beside the jitter stay dark.
    """
    side = int(MOST_MAP_SIDE * share**0.5)
    kept = np.unique(np.linspace(0, len(phase_map.steps) - 1, side).round().astype(int))
    distances = np.sqrt(phase_map.distances[np.ix_(kept, kept)].clip(min=0))
    near, far = np.percentile(distances[np.triu_indices(len(kept), 1)], [2, 98])
    shades = 255 * np.clip((distances - near) / max(far - near, near / 2, _ALIKE), 0, 1)
    return {"steps": phase_map.steps[kept].tolist(), "shades": packed(np.rint(shades), "u1")}


def _pack_neighbours(run: Shown) -> dict[str, Any] | None:
    if (found := run.neighbourhoods) is None:
        return None
    pair = compared_snapshots(run.analysis)
    compared = np.searchsorted(found.snapshots, pair).tolist()
    keep = run.analysis.keep
    return {
        "steps": run.analysis.history.steps[found.snapshots].tolist(),
        "graphs": packed(found.graphs, "<u2"),
        "compared": compared,
        # The map is laid out first where the run is at its best.
        "anchor": compared[0 if keep is None or keep.last_is_worse else 1],
    }


def _pack_scores(run: Shown, rows: Ints, step_lists: StepLists) -> dict[str, Any] | None:
    """Each drawn example's own score over time, for those that have one."""
    analysis, basis = run.analysis, run.analysis.scorer
    if basis is None or len(analysis.scores) < 2 or run.neighbourhoods is None:
        return None
    steps = np.array(list(analysis.scores))
    spread = np.linspace(0, len(steps) - 1, max(int(MOST_SCORED_STEPS * run.share**0.5), 2))
    named = np.intersect1d(steps, analysis.history.steps[run.neighbourhoods.snapshots])
    steps = np.union1d(steps[spread.round().astype(int)], named)
    _, examples, places = np.intersect1d(rows, basis.rows, return_indices=True)
    values = np.column_stack([analysis.scores[step].by_row[places] for step in steps.tolist()])
    scored = np.isfinite(values).all(axis=1)
    return {
        "steps": step_lists.place_of(steps),
        "examples": examples[scored].tolist(),
        "values": packed(values[scored], "<f4"),
    }


def _answers(retrieval: Retrieval, rows: Ints) -> dict[int, list[int]]:
    """The rows of the drawn documents that answer each drawn query."""
    pairs, found = retrieval.relevant + np.array([0, retrieval.queries]), defaultdict(list)
    for query, document in pairs[np.isin(pairs, rows).all(axis=1)].tolist():
        found[query].append(document)
    return found


def _pack_colouring(colouring: Colouring) -> dict[str, Any]:
    return {
        "title": colouring.title,
        "palette": colouring.palette,
        "shades": colouring.shades.tolist(),
        "key": colouring.key,
        "values": None if colouring.values is None else _rounded(colouring.values),
        "codes": colouring.codes,
        "isFact": colouring.is_fact,
    }


def _rounded(values: Floats) -> list[float]:
    return [float(f"{value:.5g}") for value in values.tolist()]


def _sheet(thumbnails: NDArray[np.uint8], share: float) -> dict[str, Any]:
    """The thumbnails in a square grid, as one JPEG."""
    from PIL import Image

    side, columns = round(THUMBNAIL_SIDE * share**0.25), ceil(sqrt(len(thumbnails)))
    sheet = Image.new("RGB", (columns * side, columns * side))
    for place, pixels in enumerate(thumbnails):
        row, column = divmod(place, columns)
        sheet.paste(Image.fromarray(pixels).resize((side, side)), (column * side, row * side))
    file = io.BytesIO()
    sheet.save(file, "JPEG", quality=80)
    return {"jpeg": packed(np.frombuffer(file.getvalue(), np.uint8), "u1"), "columns": columns}
