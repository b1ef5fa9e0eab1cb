"""Find the steps and spikes that the null model cannot explain, and place them."""

from typing import NamedTuple

import numpy as np

from phasescope.transitions.model import Fit, Series
from phasescope.transitions.shapes import SHARPEST, WIDEST_SHARE, Shape, families, recoveries

SIGNIFICANT = 2.0  # Evidence: one false alarm in a hundred runs.
PROMISING = 0.5  # Steps hide one another, so weaker ones are let in until all have been seen.
READINGS_PER_SHAPE = 4
MAX_SHAPES = 24
ZOOMS = 3  # Ever finer grids on which a step is placed.
HANDICAP = 1.0  # Log-likelihood, against a slow spike: with the trend, it can mimic a step.
REJECTED = 3.0  # Log-likelihood below the best: half of χ²'s 95% point, for centre and width.


class Placed(NamedTuple):
    """A shape at its likeliest place, with its evidence and the setting that favours it."""

    shape: Shape
    evidence: float
    setting: tuple[int, int]


def find_shapes(series: Series) -> Fit:
    """Add the best shape while one is promising, then drop those that are not significant."""
    count = len(series.times)
    bank = [(family, series.shapes(family)) for family in families(count)]
    fit = Fit(series, [])
    while len(fit.shapes) < min(MAX_SHAPES, count // READINGS_PER_SHAPE):
        leaders = [family[fit.gains(values, fit.best).argmax()] for family, values in bank]
        placed = place(fit, leaders)
        if placed.evidence < PROMISING:
            break
        fit = Fit(series, _readjust(series, [*fit.shapes, placed.shape]))
    return Fit(series, _prune(series, fit.shapes)) if fit.shapes else fit


def place(fit: Fit, candidates: list[Shape]) -> Placed:
    """The best of the candidates to add to a fit, with its centre and width tuned if a step."""
    gains, settings = fit.weigh(fit.series.shapes(candidates))
    best = np.argmax(gains - [HANDICAP * (c.returns and c.width > 2) for c in candidates])
    shape, setting = candidates[best], settings[best]
    if shape.returns:
        return Placed(shape, fit.evidence(gains[best]), setting)
    for zoom in range(ZOOMS):
        near = _around(shape, len(fit.series.times), 3.0**-zoom, 7)
        shape = near[fit.gains(fit.series.shapes(near), setting).argmax()]
    gains, settings = fit.weigh(fit.series.shapes([shape]))
    return Placed(shape, fit.evidence(gains[0]), settings[0])


def centre_interval(fit: Fit, placed: Placed) -> tuple[float, float]:
    """The range of centres, in readings, that a likelihood-ratio test does not reject."""
    near = _around(placed.shape, len(fit.series.times), 3.0, 25)
    gains = fit.gains(fit.series.shapes(near), placed.setting)
    centres = [near[index].centre for index in np.flatnonzero(gains >= gains.max() - REJECTED)]
    return min(centres), max(centres)


def _around(shape: Shape, count: int, reach: float, side: int) -> list[Shape]:
    """A grid of steps about one: `reach` widths either way, and 2^reach times wider or narrower."""
    offsets = np.linspace(-reach, reach, side)
    centres = np.clip(shape.centre + offsets * max(shape.width, 1), 0.5, count - 2.5)
    widths = np.clip(
        max(shape.width, 0.1) * 2 ** offsets[:: side // 7], SHARPEST, WIDEST_SHARE * count
    )
    return [
        Shape(c, w)
        for c in np.unique(centres).tolist()
        for w in np.unique(np.minimum(widths, c / 4.5)).tolist()
    ]


def _readjust(series: Series, shapes: list[Shape]) -> list[Shape]:
    """Place again the steps that the newest shape overlaps, since they were standing in for it."""
    new = shapes[-1]
    for index, old in enumerate(shapes[:-1]):
        if not old.returns and abs(old.centre - new.centre) < 4 * (old.width + new.width) + 1:
            others = Fit(series, shapes[:index] + shapes[index + 1 :])
            shapes[index] = place(others, [old]).shape
    return shapes


def _prune(series: Series, shapes: list[Shape]) -> list[Shape]:
    """Place each shape again among the rest, and drop the weakest until all are significant."""
    shapes = list(shapes)
    while shapes:
        evidence = []
        for index, shape in enumerate(shapes):
            placed = place(
                Fit(series, shapes[:index] + shapes[index + 1 :]), _rivals(shape, len(series.times))
            )
            shapes[index] = placed.shape
            evidence.append(placed.evidence)
        if min(evidence) >= SIGNIFICANT:
            break
        del shapes[np.argmin(evidence)]
    return shapes


def _rivals(shape: Shape, count: int) -> list[Shape]:
    """A shape, and those of the other kind that begin with the same jump."""
    if shape.returns:
        return [shape, Shape(np.clip(shape.centre - 0.5, 0.5, count - 2.5), SHARPEST)]
    onset = np.ceil(shape.centre)
    return [shape, *(Shape(onset, w, returns=True) for w in recoveries(count) if onset >= 2 * w)]
