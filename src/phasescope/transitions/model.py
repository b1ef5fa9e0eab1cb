"""The null model, smooth trend plus correlated noise, and the odds for a template on top of it.

    move(t) = trend(t) + Σ size · template(t) + scale(t) · noise(t)

It describes the moves from each reading to the next. The trend is a Gaussian sum of smooth curves,
and the noise is stationary. Dividing by the scale and taking the sine transform makes the noise
independent, so each kind of noise is a vector of weights. A *setting* is a kind of noise and an
amplitude of the trend. Each coordinate has its own, unknown, so likelihoods are summed over them.

Axes: H kinds of noise, A amplitudes, S = H·A settings, n moves, k coordinates, p trend curves,
r fitted templates, M candidates.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations

import numpy as np
from scipy.ndimage import median_filter

from phasescope.core.arrays import Floats
from phasescope.transitions.templates import Kind, Template, evaluate, trend_curves

AMPLITUDES = np.geomspace(1, 1e4, 6)  # Of the trend, in units of the noise.
PRECISION = 1e-9  # A template with a smaller share of it left unexplained is already in the fit.

WINDOW = 31  # Readings over which the size of the noise is taken to be steady.
OUTLIER = 3.5  # Times the local median, which Gaussian noise exceeds in 2% of its readings.
TIME_SCALES = (0.0, 1.5, 6.0, np.inf)  # Of correlations, in readings: none, short, long, a walk.


class NullModel:
    """T×k points at increasing times as trend and noise alone, under every setting at once.

    `floor` is the least noise assumed at each reading, so that exact data have a null too.
    `jumps` are the places, in readings, at which the learning rate is known to have jumped.
    """

    def __init__(
        self, times: Floats, points: Floats, floor: Floats, jumps: Sequence[float] = ()
    ) -> None:
        self.times, self.points, self.jumps = times, points, jumps
        trends = trend_curves(times)
        scale, unseen = noise_scale(times, points, trends, floor)
        self.unit = float(np.median(scale))
        self.scale = np.maximum(scale[:-1], scale[1:]) / self.unit
        spectra, self.walks = noise_spectra(len(self.scale))
        self.weights = 1 / spectra
        self.moves = self.transform(points.T) / self.unit
        self.trend = self.transform(trends)

        weighted = self.trend * self.weights[:, None]
        strengths, axes = np.linalg.eigh(weighted @ self.trend.T)
        signal = AMPLITUDES[:, None] ** 2 * np.maximum(strengths, 0)[:, None]
        # By Woodbury's identity, the inverse covariance is diag(weights) − axesᵀ·shrinkage·axes.
        self.axes = axes.mT @ weighted  # H×p×n
        self.shrinkage = AMPLITUDES[:, None] ** 2 / (1 + signal)  # H×A×p
        volume = np.log(self.weights).sum(axis=1)[:, None] - np.log1p(signal).sum(axis=2)
        self.log_volume = volume.ravel() / 2
        self.weighted_moves = self.solve(self.moves)
        # Noise that is assumed but not seen counts as if it were there, and white.
        assumed = np.repeat(unseen * self.weights @ spectra[0], len(AMPLITUDES))
        self.least_misfit = assumed[:, None]

    def transform(self, curves: Floats) -> Floats:
        """The sine coefficients of the moves of M×T curves, relative to the local noise."""
        return (np.diff(curves) / self.scale) @ _sines(len(self.scale))

    def restore(self, coefficients: Floats) -> Floats:
        """The M×T curves, starting from 0, that have these coefficients."""
        moves = coefficients @ _sines(len(self.scale)) * self.scale
        return np.cumsum(np.hstack([np.zeros((len(moves), 1)), moves]), axis=1)

    def coefficients(self, templates: list[Template]) -> Floats:
        """The M×n coefficients of templates."""
        return self.transform(evaluate(self.times, templates))

    def solve(self, curves: Floats) -> Floats:
        """M×n coefficients times the inverse covariance of each setting, as S×M×n."""
        kinds, _, count = self.axes.shape
        along = (curves @ self.axes.mT)[:, None] * self.shrinkage[:, :, None]  # H×A×M×p
        trend = along.reshape(kinds, -1, along.shape[-1]) @ self.axes
        solved = (curves * self.weights[:, None])[:, None] - trend.reshape(*along.shape[:3], count)
        return solved.reshape(len(self.log_volume), len(curves), count)


class Fit:
    """The null model with some templates in it, whose sizes are free.

    Attributes:
        steps: Those of its templates that are steps.
        posterior: The S×k log-probabilities of the settings.
        best: The likeliest setting of each coordinate.
    """

    def __init__(self, model: NullModel, templates: list[Template]) -> None:
        self.model, self.templates = model, templates
        self.steps = [template for template in templates if template.kind == Kind.STEP]
        self._residuals, log_volume = model.weighted_moves, model.log_volume  # S×k×n
        self._axes = np.empty((len(log_volume), 0, len(model.scale)))
        if templates:
            curves = model.coefficients(templates)
            solved = model.solve(curves)
            ridge = PRECISION * np.repeat(model.weights @ curves.T**2, len(AMPLITUDES), axis=0)
            root = np.linalg.cholesky(solved @ curves.T + ridge[:, None] * np.eye(len(curves)))
            self._inverse_root = np.linalg.inv(root)
            self._axes = self._inverse_root @ solved  # S×r×n
            self._residuals = self._residuals - (self._axes @ model.moves.T).mT @ self._axes
            log_volume = log_volume - np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1)
        self._misfit = np.maximum(np.einsum("skn,kn->sk", self._residuals, model.moves), 0)
        self._freedom = len(model.scale) - len(templates)
        likelihood = log_volume[:, None] - self._freedom / 2 * np.log(
            self._misfit + model.least_misfit
        )
        self.log_likelihood = _log_sum(likelihood)
        self.posterior = likelihood - self.log_likelihood
        self.best = likelihood.argmax(axis=0)

    def scan(self, candidates: Floats, settings: np.ndarray) -> Floats:
        """The log-likelihood that each of M×n candidates adds, under one setting a coordinate."""
        model, columns = self.model, np.arange(len(settings))
        distinct, which = np.unique(settings, return_inverse=True)
        kinds, amplitudes = np.divmod(distinct, len(AMPLITUDES))
        trend = model.axes[kinds] * np.sqrt(model.shrinkage[kinds, amplitudes])[..., None]
        explained = _squared_products(np.hstack([trend, self._axes[distinct]]), candidates)
        energy = model.weights[kinds] @ (candidates**2).T
        left = np.maximum(energy - explained.sum(axis=1), PRECISION * energy)[which]
        match = (self._residuals[settings, columns] @ candidates.T) ** 2
        misfit = self._misfit[settings, columns, None]
        return self._gain(match / left, misfit, model.least_misfit[settings]).sum(axis=0)

    def weigh(self, candidates: Floats) -> tuple[Floats, np.ndarray]:
        """The log Bayes factor of each of M×n candidates, and its M×k likeliest settings.

        A candidate's size, in standard errors z, has a Cauchy prior. The likelihood ratio
        exp(z²/2) then becomes exp(z²/2)·√(2/π)/(1 + z²), whose mean under the null is 1.
        """
        model = self.model
        energy = (model.weights @ (candidates**2).T)[:, None]  # H×1×M
        left = energy - model.shrinkage @ _squared_products(model.axes, candidates)
        left -= _squared_products(self._axes, candidates).sum(axis=1).reshape(left.shape)
        left = np.maximum(left, PRECISION * energy).reshape(len(self._misfit), 1, -1)
        explained = _squared_products(self._residuals, candidates) / left  # S×k×M
        gain = self._gain(explained, self._misfit[..., None], model.least_misfit[..., None])
        joint = self.posterior[..., None] + gain - np.log1p(2 * gain) + np.log(2 / np.pi) / 2
        return _log_sum(joint).sum(axis=0), joint.argmax(axis=0).T

    def sizes(self) -> Floats:
        """The r×k sizes of the templates, in the units of the points."""
        if not self.templates:
            return np.empty((0, len(self.best)))
        along = np.einsum("krn,kn->kr", self._axes[self.best], self.model.moves)
        return np.einsum("kqr,kq->rk", self._inverse_root[self.best], along) * self.model.unit

    def drift(self) -> Floats:
        """The T×k trend and random walk, starting from 0."""
        model = self.model
        kinds, amplitudes = np.divmod(self.best, len(AMPLITUDES))
        residuals = self._residuals[self.best, np.arange(len(self.best))]
        trend = AMPLITUDES[amplitudes, None] ** 2 * (residuals @ model.trend.T) @ model.trend
        return model.restore(trend + model.walks[kinds] * residuals).T * model.unit

    def sum_of(self, templates: list[Template]) -> Floats:
        """The T×k sum of some of the templates, at their fitted sizes."""
        sizes = self.sizes()[[self.templates.index(template) for template in templates]]
        return evaluate(self.model.times, templates).T @ sizes

    def _gain(self, explained: Floats, misfit: Floats, least: Floats) -> Floats:
        share = np.minimum(explained, misfit) / (misfit + least)
        return -(self._freedom - 1) / 2 * np.log1p(-share)


def _squared_products(stack: Floats, candidates: Floats) -> Floats:
    """(a×b×n stack · M×n candidates)², in one matrix product."""
    products = stack.reshape(-1, stack.shape[2]) @ candidates.T
    return products.reshape(*stack.shape[:2], len(candidates)) ** 2


def _log_sum(terms: Floats) -> Floats:
    """SciPy's `logsumexp` over the first axis, at a fraction of its cost on arrays this small."""
    peak = terms.max(axis=0)
    return peak + np.log(np.exp(np.maximum(terms - peak, -50)).sum(axis=0))


@lru_cache(maxsize=4)
def _sines(count: int) -> Floats:
    """The orthonormal sine transform (DST-I), which is its own inverse."""
    index = np.arange(1, count + 1)
    table = np.sin(np.pi * np.arange(2 * count + 2) / (count + 1)) * np.sqrt(2 / (count + 1))
    return table[np.outer(index, index) % len(table)]


def noise_scale(
    times: Floats, points: Floats, trends: Floats, floor: Floats
) -> tuple[Floats, float]:
    """The size of the noise at each reading, and the share of it that is assumed but not seen.

    A run that is still falling from its first weights is rougher than R×T smooth `trends` can
    explain. So the transient counts as noise that can only die away.
    """
    each = _roughness(times, points, trends, float(np.median(floor)))
    typical = np.maximum(np.median(each, axis=0), np.median(floor))
    rough = np.sqrt(np.mean((each * (typical[0] / typical)) ** 2, axis=1))
    transient = np.minimum.accumulate(running_median(rough, 5))
    ordinary = np.minimum(rough, OUTLIER * running_median(rough, WINDOW))
    steady = np.sqrt(_smoother(len(times)) @ ordinary**2)
    scale = np.maximum(np.maximum(steady, transient), floor)
    seen = np.mean((np.minimum(rough, np.maximum(ordinary, transient)) / scale) ** 2)
    return scale, max(1 - float(seen), 1e-6)


def _roughness(times: Floats, points: Floats, trends: Floats, floor: float) -> Floats:
    """How far each of T×k points lies off its neighbours' line, beyond the bend of a trend."""
    gaps = np.diff(times)
    share = (gaps[:-1] / (gaps[:-1] + gaps[1:]))[:, None]
    off_line, bends = (
        curves[1:-1] - (1 - share) * curves[:-2] - share * curves[2:]
        for curves in (points, trends.T)
    )
    noise = max(float(np.median(np.abs(off_line))), floor) / max(float(np.ptp(points)), floor)
    ridge = bends.T @ bends + noise**2 * np.eye(len(trends))
    rough = np.abs(off_line - bends @ np.linalg.solve(ridge, bends.T @ off_line))
    return np.concatenate([rough[:1], rough, rough[-1:]])


def running_median(values: Floats, window: int) -> Floats:
    """The median of an odd number of values around each, mirrored at the ends."""
    return median_filter(values, min(window, 2 * len(values) - 1), mode="mirror")


@lru_cache(maxsize=4)
def noise_spectra(count: int) -> tuple[Floats, Floats]:
    """H×`count` variances of the sine coefficients of the moves, one row for each kind of noise.

    The first kind is white. The others are correlated from one of `TIME_SCALES` up to a longer
    one, as an AR(1) process or a random walk under white noise, and as the same smoothed once more
    by momentum. Each has unit roughness. The second table is the part that never returns.
    """
    white = 2 - 2 * np.cos(np.pi * np.arange(1, count + 1) / (count + 1))
    spectra, walks = [white], [0 * white]
    for short, long in combinations(TIME_SCALES, 2):
        for order in (1, 2) if long == TIME_SCALES[1] else (1,):
            correlated = white / (white + long**-2) ** order
            spectra.append(correlated + short ** (2 * order) * white)
            walks.append(correlated * np.isinf(long))
    unit = np.mean(np.array(spectra) * white / 4, axis=1, keepdims=True)
    return np.array(spectra) / unit, np.array(walks) / unit


@lru_cache(maxsize=4)
def _smoother(count: int) -> Floats:
    index = np.arange(count)
    weights = np.exp(-np.minimum((np.subtract.outer(index, index) / (WINDOW / 3)) ** 2 / 2, 200))
    return weights / weights.sum(axis=1, keepdims=True)
