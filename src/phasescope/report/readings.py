"""Which readings of each curve the page holds, and with how many digits it shows them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.report.charts import Chart
from phasescope.report.lines import Line
from phasescope.report.packing import StepLists, packed

# All curves together keep this many readings, which take up to 21 bytes each.
MOST_READINGS = 150_000
FEWEST_A_LINE, MOST_A_LINE = 40, 20_000
FEWEST_DIGITS, MOST_DIGITS = 3, 15


def pack_charts(charts: Sequence[Chart], step_lists: StepLists) -> list[dict[str, Any]]:
    """The charts with their readings in full precision, each at its own step."""
    most = _allowance(_lengths(charts))
    return [
        {
            "runs": chart.runs,
            "log": chart.log,
            "lines": [_pack_line(line, most, step_lists) for line in chart.lines],
        }
        for chart in charts
    ]


def is_thinned(charts: Sequence[Chart]) -> bool:
    """Whether some curve is too long for the page to hold all of its readings."""
    return max(_lengths(charts), default=0) > _allowance(_lengths(charts))


def telling_digits(values: Floats, *, exact: bool = True) -> int:
    """The significant digits that tell readings apart.

    Unless they are estimates, whose last digits are noise, those of a final plateau count too.
    """
    parts = [values, values[-max(len(values) // 10, 4) :]] if exact else [values]
    return max(_digits_to_part(part, float(np.ptp(values))) for part in parts)


def _digits_to_part(values: Floats, whole_range: float) -> int:
    """The digits that part the middle half of the values into ten levels or more."""
    low, middle, high = np.sort(values)[np.array([1, 2, 3]) * len(values) // 4]
    spread = (high - low) or np.ptp(values)
    if not spread or not middle:
        return FEWEST_DIGITS
    # A curve that has all but stopped needs no more than can be seen of its whole range.
    finest = max(spread / 10, whole_range / 1000)
    digits = np.floor(np.log10(abs(middle))) - np.floor(np.log10(finest)) + 1
    return int(np.clip(digits, FEWEST_DIGITS, MOST_DIGITS))


def _lengths(charts: Sequence[Chart]) -> list[int]:
    return [len(line.curve.steps) for chart in charts for line in chart.lines]


def _allowance(lengths: list[int]) -> int:
    """The most readings that a line may keep. Short lines leave their share to long ones."""
    left = MOST_READINGS
    for done, length in enumerate(sorted(lengths)):
        if length * (len(lengths) - done) > left:
            return int(np.clip(left // (len(lengths) - done), FEWEST_A_LINE, MOST_A_LINE))
        left -= length
    return MOST_A_LINE


def _pack_line(line: Line, most: int, step_lists: StepLists) -> dict[str, Any]:
    steps, values = line.curve
    kept = np.union1d(_outline(values, most), np.flatnonzero(np.isin(steps, line.named_steps)))
    found = {
        "label": line.label,
        **line.style._asdict(),
        "unit": line.unit,
        "guide": line.guide,
        "level": line.guide and bool(np.all(values == values[0])),
        "digits": telling_digits(values, exact=line.band is None),
        "x": step_lists.place_of(steps[kept]),
        "y": packed(values[kept], "<f8"),
        "tied": np.intersect1d(line.tied, steps[kept]).tolist(),
    }
    if line.kept is not None:
        found["kept"] = line.kept
    if line.band is not None:
        found["low"], found["high"] = (packed(limit[kept], "<f8") for limit in line.band)
    return found


def _outline(values: Floats, most: int) -> Ints:
    """The indices of about `most` readings: the ends, and the extremes of equal stretches."""
    if len(values) <= most:
        return np.arange(len(values))
    length = -(-2 * len(values) // most)
    stretches = np.pad(values, (0, -len(values) % length), mode="edge").reshape(-1, length)
    starts = length * np.arange(len(stretches))
    extremes = [starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)]
    return np.unique(np.concatenate([[0, len(values) - 1], *extremes]))
