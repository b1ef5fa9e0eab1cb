"""Curves as a table."""

import csv
import io
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.curves import Origin
from phasescope.core.arrays import Floats, Ints
from phasescope.core.history import Curve

if TYPE_CHECKING:
    import pandas as pd

# A spreadsheet runs a cell that starts with one of these; an apostrophe before it prevents that.
_FORMULA_STARTS = ("=", "+", "-", "@")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def all_curves(analysis: Analysis) -> dict[str, Curve]:
    """The first layer's curves, and then what was measured of each other, as "layer: curve"."""
    further = {
        f"{name}: {curve}": layer.curves[curve]
        for name, layer in [*analysis.layers.items()][1:]
        for curve, quantity in layer.quantities.items()
        if curve in layer.curves and quantity.origin != Origin.LOGGED
    }
    return {**analysis.curves, **further}


def curve_table(curves: Mapping[str, Curve], unit: str) -> "pd.DataFrame":
    """A row for each step and a column for each curve, with NaN where it has no reading."""
    import pandas as pd

    steps, values = _grid(curves)
    return pd.DataFrame(values, index=pd.Index(steps, name=unit), columns=list(curves))


def curve_csv(curves: Mapping[str, Curve], unit: str) -> str:
    """That table as CSV, with empty cells for NaN, and no name that can be taken for a formula."""
    steps, values = _grid(curves)
    cells = values.astype(object)
    cells[np.isnan(values)] = None
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(as_text, [unit, *curves]))
    writer.writerows([step, *row] for step, row in zip(steps.tolist(), cells.tolist(), strict=True))
    return text.getvalue()


def as_text(name: str) -> str:
    """A name that a spreadsheet will show, and not run."""
    runs = name.lstrip().startswith(_FORMULA_STARTS) and not _NEGATIVE_NUMBER.fullmatch(name)
    return f"'{name}" if runs else name


def _grid(curves: Mapping[str, Curve]) -> tuple[Floats | Ints, Floats]:
    """The S steps at which any curve was read, as integers if all are whole, and S×C values."""
    steps = np.unique(np.concatenate([np.empty(0), *(curve.steps for curve in curves.values())]))
    values = np.full((len(steps), len(curves)), np.nan)
    for column, curve in enumerate(curves.values()):
        values[np.searchsorted(steps, curve.steps), column] = curve.values
    whole = (steps % 1 == 0).all() and (np.abs(steps) < 2**63).all()
    return steps.astype(np.int64) if whole else steps, values
