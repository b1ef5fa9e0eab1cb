"""The cloud's animation as a GIF, drawn as the report's first view draws it."""

import io
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from phasescope.analysis.analysis import Analysis
from phasescope.core import wording
from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.report.clouds import Colouring, colourings
from phasescope.report.frames import Frames
from phasescope.report.page import shortened, without_middle

FRAMES = 80
FRAME_MILLISECONDS = 90
HOLD_MILLISECONDS = 1500
# Pillow draws without smoothing, so each picture is drawn this much larger and scaled down.
_OVERSAMPLING = 2
_PITCH = np.radians(20)
_RADII_ACROSS = 4.2
_MOST_IN_KEY, _KEY_COLUMNS, _KEY_WIDTH = 12, 4, 16
_GROUND, _INK = "#11151f", "#f2f4f8"


def render_gif(analysis: Analysis, size: int) -> bytes:
    """A looping GIF of `size`×`size` pixels."""
    if analysis.measurements.shapes is None:
        raise InputError(f"{analysis.history.name} holds only curves, so it has no cloud to draw")
    if not 64 <= size <= 2048:
        raise InputError(f"the size of a GIF must be 64 to 2048 pixels, not {size}")
    frames = Frames.of(analysis, FRAMES)
    colouring = colourings(analysis, frames)[0]
    pictures = [
        _draw(points, colouring, _caption(analysis, step), size)
        for points, step in zip(
            frames.points, analysis.history.steps[frames.snapshots], strict=True
        )
    ]
    durations = [FRAME_MILLISECONDS] * (len(pictures) - 1) + [HOLD_MILLISECONDS]
    file = io.BytesIO()
    pictures[0].save(
        file, "GIF", save_all=True, append_images=pictures[1:], duration=durations, loop=0
    )
    return file.getvalue()


def _caption(analysis: Analysis, step: float) -> str:
    moving = any(found.start < step < found.end for found in analysis.transitions)
    return f"{analysis.unit} {wording.step(step)}" + ("   transition" if moving else "")


def _draw(points: Floats, colouring: Colouring, caption: str, size: int) -> Image.Image:
    side, examples = size * _OVERSAMPLING, len(colouring.shades)
    right, up, toward = points.T
    height = up * np.cos(_PITCH) - toward * np.sin(_PITCH)
    nearness = up * np.sin(_PITCH) + toward * np.cos(_PITCH)
    places = side / 2 + np.column_stack([right, -height]) * side / _RADII_ACROSS
    picture = Image.new("RGB", (side, side), _GROUND)
    pen = ImageDraw.Draw(picture)
    for row in np.argsort(nearness[:examples]):
        dot = side / 190 * (1 + 0.15 * np.clip(nearness[row], -2, 2))
        box = [*(places[row] - dot), *(places[row] + dot)]
        pen.ellipse(box, fill=colouring.palette[colouring.shades[row]])
    if len(places) > examples + 1:
        pen.line(places[examples:].ravel().tolist(), fill=_INK, width=side // 200, joint="curve")
    pen.text((side / 28, side / 32), caption, fill=_INK, font=ImageFont.load_default(side // 24))
    _draw_key(pen, colouring, side)
    return picture.reduce(_OVERSAMPLING).quantize(128, Image.Quantize.FASTOCTREE)


def _draw_key(pen: ImageDraw.ImageDraw, colouring: Colouring, side: int) -> None:
    """What the colours mean: a ramp between its two ends, or the first classes by name."""
    font, margin, line = ImageFont.load_default(side // 40), side / 28, side / 32
    names = shortened(colouring.key, _KEY_WIDTH)
    entries = [*zip(names, colouring.palette, strict=False)][:_MOST_IN_KEY]
    title = f"Colour: {without_middle(colouring.title, 2 * _KEY_WIDTH)}"
    if colouring.values is not None:
        title, entries = f"{title}, from {names[0]} to {names[1]}".replace("−", "-"), []
        width = side / 4 / len(colouring.palette)
        for place, colour in enumerate(colouring.palette):
            left = margin + place * width
            pen.rectangle([left, side - margin - line / 3, left + width, side - margin], colour)
    elif len(names) > len(entries):
        title += f", the first {len(entries)} of {len(names):,}"
    top = side - margin - line * (1.5 + -(-len(entries) // _KEY_COLUMNS))
    outlined: dict[str, Any] = {"font": font, "stroke_width": side // 160, "stroke_fill": _GROUND}
    pen.text((margin, top), title, fill=_INK, **outlined)
    for place, (name, colour) in enumerate(entries):
        row, column = divmod(place, _KEY_COLUMNS)
        corner = margin + column * (side - margin) / _KEY_COLUMNS, top + line * (row + 1.2)
        pen.text(corner, name, fill=colour, **outlined)
