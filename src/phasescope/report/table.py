"""Curves as a table."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from phasescope.history import Curve

if TYPE_CHECKING:
    import pandas as pd

# A spreadsheet runs a cell that starts with one of these; an apostrophe before it prevents that.
_FORMULA_STARTS = ("=", "+", "-", "@")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def curve_table(curves: Mapping[str, Curve], unit: str) -> "pd.DataFrame":
    """A row for each step and a column for each curve, with NaN where it has no reading."""
    import pandas as pd

    columns = {name: pd.Series(values, index=steps) for name, (steps, values) in curves.items()}
    table = pd.DataFrame(columns).sort_index()
    if (table.index.to_numpy() % 1 == 0).all():
        table.index = table.index.astype(int)
    return table.rename_axis(unit)


def curve_csv(curves: Mapping[str, Curve], unit: str) -> str:
    """That table as CSV, in which no name can be taken for a formula."""
    table = curve_table(curves, as_text(unit)).rename(columns=as_text)
    # With this ending, a name that holds either kind of line break is quoted.
    return table.to_csv(lineterminator="\r\n")


def as_text(name: str) -> str:
    """A name that a spreadsheet will show, and not run."""
    runs = name.lstrip().startswith(_FORMULA_STARTS) and not _NEGATIVE_NUMBER.fullmatch(name)
    return f"'{name}" if runs else name
