"""Clouds, maps and thumbnails as compact JSON for the page's scripts."""

import base64
import io
from math import ceil, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.analysis import Analysis
from phasescope.analysis.search import PhaseMap
from phasescope.report.charts import rounded
from phasescope.report.colours import Colouring
from phasescope.report.frames import Frames

# Coordinates are 16-bit multiples of this, which reaches 16 radii.
GRAIN = 1 / 2048
MOST_MAP_SIDE = 400
THUMBNAIL_SIDE = 32
MOST_NAME_LENGTH = 80


def pack_cloud(analysis: Analysis, frames: Frames, colourings: list[Colouring]) -> dict[str, Any]:
    """All that `cloud.js` needs."""
    probe, rows = analysis.history.probe, frames.rows[: frames.examples]
    grains = np.rint(frames.points / GRAIN).clip(-(2**15), 2**15 - 1).astype("<i2")
    return {
        "steps": analysis.history.steps[frames.snapshots].tolist(),
        "points": _base64(grains.tobytes()),
        "grain": GRAIN,
        "count": len(frames.rows),
        "examples": frames.examples,
        "origins": [rounded(origin) for origin in frames.origins],
        "paired": analysis.history.paired,
        "spherical": frames.spherical,
        "rows": rows.tolist(),
        "ids": None if probe.ids is None else [probe.ids[row][:MOST_NAME_LENGTH] for row in rows],
        "colourings": [_pack_colouring(colouring) for colouring in colourings],
        "thumbnails": None if probe.thumbnails is None else _sheet(probe.thumbnails[rows]),
    }


def pack_map(phase_map: PhaseMap) -> dict[str, Any]:
    """The distances (no longer squared) as bytes, from their 2nd to their 98th percentile.

    Jitter keeps all snapshots a little apart, and the random start is far from everything; the
    two would otherwise take up most of the scale.
    """
    kept = np.unique(np.linspace(0, len(phase_map.steps) - 1, MOST_MAP_SIDE).round().astype(int))
    distances = np.sqrt(phase_map.distances[np.ix_(kept, kept)])
    near, far = np.percentile(distances, [2, 98])
    shades = np.rint(255 * np.clip((distances - near) / max(far - near, GRAIN), 0, 1)).astype("u1")
    return {"steps": phase_map.steps[kept].tolist(), "shades": _base64(shades.tobytes())}


def _pack_colouring(colouring: Colouring) -> dict[str, Any]:
    return colouring._asdict() | {
        "shades": colouring.shades.tolist(),
        "key": [name[:MOST_NAME_LENGTH] for name in colouring.key],
        "values": None if colouring.values is None else rounded(colouring.values, 3),
    }


def _sheet(thumbnails: NDArray[np.uint8]) -> dict[str, Any]:
    """The thumbnails in a square grid, as one JPEG."""
    from PIL import Image

    side, columns = THUMBNAIL_SIDE, ceil(sqrt(len(thumbnails)))
    sheet = Image.new("RGB", (columns * side, columns * side))
    for place, pixels in enumerate(thumbnails):
        row, column = divmod(place, columns)
        sheet.paste(Image.fromarray(pixels).resize((side, side)), (column * side, row * side))
    file = io.BytesIO()
    sheet.save(file, "JPEG", quality=80)
    return {"url": "data:image/jpeg;base64," + _base64(file.getvalue()), "columns": columns}


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
