"""Find the steps, excursions and sawteeth that the null model cannot explain, and place them."""

from typing import NamedTuple

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.core.difference import ALPHA
from phasescope.transitions.model import Fit, NullModel
from phasescope.transitions.templates import (
    LONGEST_BURST,
    MIN_TEETH,
    RISE,
    SHARPEST,
    Kind,
    Template,
    evaluate,
    excursions,
    neighbours,
    sawteeth,
    scan_grid,
    step_widths,
)

LOOK_AHEAD = 2.0  # Log-odds. Steps hide one another, so the search goes on through such a dip.


class Placed(NamedTuple):
    """A template at its likeliest place, with the settings that favour it.

    `odds` is the log Bayes factor of a run with some such template, anywhere, against none.
    """

    template: Template
    odds: float
    settings: Ints


def find_templates(model: NullModel) -> tuple[Fit, float]:
    """Add templates one by one, and keep the likeliest fit. Also gives the odds for its steps."""
    count = len(model.times)
    grid, families, values = scan_grid(model.times)
    coefficients, favour = model.transform(values), _favour(model, grid)
    fit = best = Fit(model, [])
    total = best_total = 0.0
    while len(fit.templates) < count // 4:
        gains = fit.scan(coefficients, fit.best) + favour
        leaders = [grid[family.start + gains[family].argmax()] for family in families]
        rivals = _rivals(fit, leaders[0]) + excursions(leaders[-1].place, count)
        placed = place(fit, leaders + rivals, hopeless=best_total - total - 2 * LOOK_AHEAD)
        total += placed.odds
        if total < best_total - LOOK_AHEAD:
            break
        fit = Fit(model, _readjusted(model, [*fit.templates, placed.template]))
        if total > best_total:
            best, best_total = fit, total
    return best, best_total


def place(fit: Fit, candidates: list[Template], hopeless: float = -np.inf) -> Placed:
    """The best of the candidates to add to a fit, tuned unless its odds are `hopeless`."""
    placed = _best(fit, candidates)
    if placed.odds < hopeless or placed.template.kind not in (Kind.STEP, Kind.SPIKE):
        return placed
    template = placed.template
    for reach in (1, 1 / 3, 1 / 9):
        near = neighbours(template, len(fit.model.times), reach, 5)
        template = near[fit.scan(fit.model.coefficients(near), placed.settings).argmax()]
    return _best(fit, [placed.template, template])


def weigh_steps(fit: Fit, steps: list[Template], total_odds: float) -> tuple[Fit, Placed, float]:
    """The fit without some steps, the best one step in their place, and the log-odds for it.

    The null may have an excursion that starts or ends there. No step is surer than the whole fit.
    """
    others = Fit(fit.model, [template for template in fit.templates if template not in steps])
    step = place(others, steps)
    count, (_, centre, width) = len(fit.model.times), step.template
    onsets = {np.floor(centre + offset * max(width, 0.5)) for offset in (-2, -1, 0, 1)}
    onsets |= {
        np.floor(centre) - length for length in range(1, LONGEST_BURST + 1)
    }  # It may end one.
    rivals = [rival for onset in sorted(onsets) for rival in excursions(onset, count)]
    odds = step.odds - float(np.logaddexp(0, place(others, rivals, hopeless=0).odds))
    return others, step, min(odds, total_odds)


def centre_interval(fit: Fit, step: Placed) -> tuple[float, float]:
    """The range of centres, in readings, that a likelihood-ratio test does not reject."""
    near = neighbours(step.template, len(fit.model.times), 2.0, 21)
    gains = fit.scan(fit.model.coefficients(near), step.settings)
    # With two free parameters, centre and width, the ratio of likelihoods is its own p-value.
    centres = [near[index].place for index in np.flatnonzero(gains >= gains.max() + np.log(ALPHA))]
    return min(centres), max(centres)


def _best(fit: Fit, candidates: list[Template]) -> Placed:
    factors, settings = fit.weigh(fit.model.coefficients(candidates))
    # The prior is shared equally among the widths of steps, and among the places that each tells
    # apart. An excursion is the rarer the longer it is.
    count = len(fit.model.times)
    spans = [max(c.width, 1) if c.kind == Kind.STEP else c.width**-2 for c in candidates]
    odds = factors + np.log(spans) - np.log(count * len(step_widths(count)))
    odds += _favour(fit.model, candidates)
    best = int(odds.argmax())
    return Placed(candidates[best], float(odds[best]), settings[best])


def _favour(model: NullModel, templates: list[Template]) -> Floats | float:
    """The log of how much likelier each template is, beforehand, for a known jump of the rate.

    Steps that begin at one of the jumps are as likely together as steps at all other places.
    """
    if not len(model.jumps):
        return 0.0
    kinds, places, widths = np.array(templates, dtype=float).T
    lags = places - np.array(model.jumps)[:, None]
    begins = (kinds == Kind.STEP) & np.any((lags > -1) & (lags < RISE / 2 * widths + 1 / 2), axis=0)
    return np.log1p(begins * len(model.times) / np.maximum(widths, 1) / len(model.jumps))


def _rivals(fit: Fit, template: Template) -> list[Template]:
    """All that begins with a jump where the template is: a step, excursions, the best sawtooth."""
    count = len(fit.model.times)
    jump = Template(Kind.STEP, np.floor(template.place) + 0.5, SHARPEST)
    teeth = sawteeth(template.place, range(MIN_TEETH, count // MIN_TEETH + 1))
    sawtooth = teeth[fit.scan(fit.model.coefficients(teeth), fit.best).argmax()]
    rivals = [jump, *excursions(template.place, count)]
    return [*rivals, sawtooth] if climbs_back(fit.model, sawtooth) else rivals


def _readjusted(model: NullModel, templates: list[Template]) -> list[Template]:
    """Place again the templates that the newest overlaps, since they were standing in for it."""
    new = templates[-1]
    for index, old in enumerate(templates[:-1]):
        tunable = old.kind in (Kind.STEP, Kind.SPIKE)
        if tunable and abs(old.place - new.place) < RISE * (old.width + new.width) + 1:
            others = Fit(model, templates[:index] + templates[index + 1 :])
            templates[index] = place(others, [old]).template
    return templates


def climbs_back(model: NullModel, sawtooth: Template) -> bool:
    """Whether the run undoes some of the drops. If not, these are stairs: a sawtooth on a slope."""
    teeth = np.flatnonzero(np.diff(evaluate(model.times, [sawtooth])[0]) < 0)
    points = model.points
    if len(teeth) < 2:
        return False
    drop = np.mean(points[teeth + 1] - points[teeth], axis=0)
    climbs = points[teeth[:-1] + 1] - points[teeth[1:]]
    return bool(np.mean(climbs @ drop > drop @ drop / 2) >= 1 / MIN_TEETH)


def recurs(fit: Fit, step: Template) -> bool:
    """Whether a jump is one of several like ones that come with one period through the run.

    On a falling trend a sawtooth never climbs back, so its clearest teeth are fitted as steps. The
    others may be too faint to be found one by one, so they are sought together.
    """
    if step.width >= 1:
        return False
    model, count, sizes = fit.model, len(fit.model.times), fit.sizes()
    jump = sizes[fit.templates.index(step)]
    unlike = [
        each
        for each, share in zip(fit.templates, sizes @ jump / (jump @ jump), strict=True)
        if each.kind != Kind.SAWTOOTH
        and not (each.kind == Kind.STEP and each.width < 1 and 1 / 2 < share < 2)
    ]
    alone = Fit(model, [*unlike, step])
    # From one period to the next, the farthest tooth moves by about one reading.
    periods = np.exp(np.arange(np.log(MIN_TEETH), np.log(count / MIN_TEETH), 1 / count))
    teeth = sawteeth(step.place, periods)
    gains = alone.scan(model.coefficients(teeth), alone.best)
    excess, climb = Fit(model, [*unlike, step, teeth[gains.argmax()]]).sizes()[-2:]
    whole = excess - climb
    is_like = -climb @ whole >= (1 - 1 / MIN_TEETH) * whole @ whole
    return bool(is_like and gains.max() > np.log(len(teeth)))
