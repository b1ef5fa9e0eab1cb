"""One look for every figure, sized for a paper's page. Draw with plain matplotlib calls."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from phasescope.core.atomic import write_atomically

# Okabe and Ito's palette, which readers with colour blindness can tell apart: "C0" to "C6".
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#8A8F98"
"""For guides: chance levels, thresholds, predicted times."""
PAGE_WIDTH = 7.0
"""Inches. A figure keeps this width, and sets its height with `figure.set_figheight`."""

_STYLE: Any = {
    "axes.prop_cycle": f"cycler(color={[colour[1:] for colour in COLOURS]})",
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    "figure.constrained_layout.use": True,
    "figure.figsize": (PAGE_WIDTH, 2.6),
    "font.size": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "savefig.dpi": 170,
}


def save_figure(stem: Path, draw: Callable[[Figure], None]) -> None:
    """Let `draw` fill a styled figure, and write it as `stem`.png and `stem`.pdf."""
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure()
        draw(figure)
        for kind in ("png", "pdf"):
            content = io.BytesIO()
            figure.savefig(content, format=kind)
            write_atomically(stem.with_name(f"{stem.name}.{kind}"), content.getvalue())
