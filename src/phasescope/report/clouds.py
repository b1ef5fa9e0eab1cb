"""A run's cloud, its colours, neighbours, thumbnails and phase map, packed for the scripts."""

import colorsys
from typing import Any, NamedTuple

import numpy as np

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.curves import latent_title
from phasescope.analysis.shapes import PhaseMap
from phasescope.core.arrays import Floats, Ints
from phasescope.core.probe import Labels
from phasescope.core.wording import figures
from phasescope.report.focus import compared_snapshots, featured_latent
from phasescope.report.frames import Frames, map_graphs
from phasescope.report.lists import THUMBNAIL_SIDE, thumbnail_sheet
from phasescope.report.page import packed, shortened
from phasescope.report.shown import Shown

# Coordinates are 16-bit multiples of this, which reaches 16 radii.
GRAIN = 1 / 2048
MOST_MAP_SIDE = 400
# Shapes that differ by less than this many radii look the same, so the map shows them as alike.
_ALIKE = 0.02

SHADES = 64
MOST_LATENTS = 24
KEY_WIDTH = 36
# Lightness rises steadily along this ramp, so its order survives colour blindness.
_RAMP = ("#4353e0", "#2a93e0", "#2cc7b5", "#a4df66", "#ffe95e")
_WHEEL = ("#ff7a6b", "#f4cf4f", "#5fd68b", "#43b8f5", "#a98bff", "#f77fce", "#ff7a6b")
_CLASSES = (
    *("#56a8ff", "#ffa03c", "#4fd38a", "#ff6b6b", "#b794ff"),
    *("#c9a17e", "#ff9ad5", "#cfd6e4", "#ece44d", "#3fdbe0"),
)


class Colouring(NamedTuple):
    """Point i has the colour `palette[shades[i]]`.

    Attributes:
        title: What the colour shows.
        palette: Colours as #rrggbb.
        shades: One index into the palette for each example.
        key: The name of each colour of classes, or the values at the two ends of a ramp.
        values: For a ramp, each example's own value.
        codes: For classes, the code of each colour's class.
        is_fact: Whether the values are true of the examples, and no outcome of the run.
    """

    title: str
    palette: list[str]
    shades: Ints
    key: list[str]
    values: Floats | None = None
    codes: list[int] | None = None
    is_fact: bool = False


def pack_cloud(run: Shown, frames: Frames) -> dict[str, Any]:
    """All that cloud.js needs."""
    history, probe = run.analysis.history, run.analysis.history.probe
    rows, thumbnails = frames.rows[: frames.examples], probe.thumbnails
    side = round(THUMBNAIL_SIDE * run.share**0.25)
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
        "colourings": [_pack_colouring(each) for each in colourings(run.analysis, frames)],
        "thumbnails": None if thumbnails is None else thumbnail_sheet([*thumbnails[rows]], side),
        "neighbours": _pack_graphs(run, frames) if "neighbours" in run.views else None,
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


def _pack_graphs(run: Shown, frames: Frames) -> dict[str, Any]:
    snapshots, graphs = map_graphs(run.analysis, frames, run.share)
    compared, keep = snapshots.searchsorted(compared_snapshots(run.analysis)), run.analysis.keep
    return {
        "steps": run.analysis.history.steps[snapshots].tolist(),
        "graphs": packed(graphs, "<u2"),
        # The map is laid out first where the run is at its best.
        "anchor": int(compared[0 if keep is None or keep.last_is_worse else 1]),
    }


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


def colourings(analysis: Analysis, frames: Frames) -> list[Colouring]:
    """Every colouring that the run allows, the most telling first."""
    probe, change = analysis.history.probe, analysis.main_transition
    rows = frames.rows[: frames.examples]
    if not analysis.history.paired:
        return [Colouring("nothing: the rows differ", [_CLASSES[0]], np.zeros_like(rows), [])]
    featured = featured_latent(analysis)
    latents = sorted(probe.latents.items(), key=lambda item: item[0] != featured)[:MOST_LATENTS]
    found = [
        (_angle if name in probe.angles else _ramp)(latent_title(name, probe), values[rows])
        for name, values in latents
    ]
    found = [colouring._replace(is_fact=True) for colouring in found]
    if probe.labels is not None:
        found.insert(0 if analysis.remarks.latent is None else 1, _classes(probe.labels, rows))
    if probe.retrieval is not None:
        is_document = (rows >= probe.retrieval.queries).astype(int)
        found.insert(0, Colouring("kind", [*_CLASSES[1::-1]], is_document, ["query", "document"]))
    last_shape = next((frame for frame in frames.points[::-1] if frame.any()), frames.points[-1])
    found.append(_ramp("height in the last cloud", last_shape[: frames.examples, 1]))
    if change is not None and change.distances is not None:
        found.append(_ramp("distance moved in the main transition", change.distances[rows]))
    return found


def _ramp(title: str, values: Floats) -> Colouring:
    # A few outliers would otherwise take most of the ramp.
    low, high = np.percentile(values, [1, 99])
    shades = np.rint(np.clip((values - low) / (high - low or 1), 0, 1) * (SHADES - 1)).astype(int)
    return Colouring(title, _blend(_RAMP), shades, list(figures(low, high)), values)


def _angle(title: str, values: Floats) -> Colouring:
    shades = np.rint(np.mod(values / (2 * np.pi), 1) * (SHADES - 1)).astype(int)
    return Colouring(title, _blend(_WHEEL), shades, ["0", "2π"], values)


def _classes(labels: Labels, rows: Ints) -> Colouring:
    present, shades = np.unique(labels.codes[rows], return_inverse=True)
    palette = list(_CLASSES[: len(present)])
    if len(present) > len(_CLASSES):
        # Classes with near numbers are often alike, so they get near hues.
        hues = np.linspace(0, 0.9, len(present))
        lightness = np.resize([0.55, 0.72], len(present))
        colours = (colorsys.hls_to_rgb(*shade, 0.85) for shade in zip(hues, lightness, strict=True))
        palette = [_hex(255 * np.array(colour)) for colour in colours]
    key = shortened([labels.names[code] for code in present], KEY_WIDTH)
    return Colouring("class", palette, shades, key, codes=present.tolist())


def _blend(stops: tuple[str, ...]) -> list[str]:
    channels = np.array([list(bytes.fromhex(stop[1:])) for stop in stops]).T
    places = np.linspace(0, len(stops) - 1, SHADES)
    blended = [np.interp(places, np.arange(len(stops)), channel) for channel in channels]
    return [_hex(colour) for colour in np.transpose(blended)]


def _hex(channels: Floats) -> str:
    return "#" + np.rint(channels).astype(np.uint8).tobytes().hex()
