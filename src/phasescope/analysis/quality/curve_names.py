"""Which logged curve measures quality on held-out data, and which way is better, by its name."""

from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from phasescope.analysis.quality.score import Measure
from phasescope.core.curve_names import direction_of, held_out_metrics
from phasescope.core.errors import InputError
from phasescope.core.history import Curve
from phasescope.core.wording import listing


def pick_curve(
    curves: Mapping[str, Curve], select: str | None = None, direction: str | None = None
) -> Measure | None:
    """The curve to choose weights by, or None if no name shows a measure of held-out quality.

    Args:
        curves: A run's curves by name.
        select: The name of the curve to take, whatever it is.
        direction: "higher" or "lower", for a selected curve whose name does not tell.
    """
    if select is not None:
        return _selected(curves, select, direction)
    if direction is not None:
        raise InputError("a direction needs the curve that it applies to; add --select NAME")
    if not (best := held_out_metrics(name for name in curves if _varies(curves[name]))):
        return None
    measure = _selected(curves, best[0], None)
    if not (peers := best[1:]):
        return measure
    caveat = f"--select can choose another curve, such as {peers[0]}."
    return replace(measure, caveat=caveat, peers=tuple(peers))


def _selected(curves: Mapping[str, Curve], name: str, direction: str | None) -> Measure:
    if name not in curves:
        near = get_close_matches(name, list(curves), n=5, cutoff=0.4) or list(curves)
        choices = f"; choose one such as {listing(list(map(repr, near)))}" if near else ""
        raise InputError(f"there is no curve named {name!r} to select by{choices}")
    if direction not in (None, "higher", "lower", "max", "min"):
        raise InputError(f"the direction is {direction!r}; it must be 'higher' or 'lower'")
    better = direction_of(name)
    if direction is not None:
        better = "higher" if direction in ("higher", "max") else "lower"
    if better is None:
        raise InputError(
            f"the name {name!r} does not tell which way is better; "
            "add --select-direction higher or --select-direction lower"
        )
    return Measure(name=name, title=name, better=better)


def _varies(curve: Curve) -> bool:
    """Whether a curve can tell two steps apart."""
    finite = curve.values[np.isfinite(curve.values)]
    return len(finite) > 1 and bool(np.ptp(finite))
