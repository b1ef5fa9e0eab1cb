"""The null model, smooth trend plus correlated noise, and the evidence for a shape on top of it.

    points(t) = trend(t) + Σ size · shape(t) + scale(t) · noise(t)

The trend is a Gaussian sum of smooth curves, and the noise is stationary. Dividing by the scale
and taking the cosine transform makes the noise independent, so each kind of noise is a vector of
weights. Neither that kind nor the trend's amplitude is known: likelihoods are summed over both.

Axes: H kinds of noise, A amplitudes, T readings, k coordinates, p fitted curves, M shapes.
"""

from functools import cached_property

import numpy as np
from scipy.fft import dct
from scipy.special import chdtrc

from phasescope.arrays import Floats
from phasescope.transitions.noise import noise_spectra, opening_tolerance, roughness
from phasescope.transitions.shapes import Shape, columns, trend_columns

AMPLITUDES = np.geomspace(1e-3, 10, 9)  # Of the trend, as a share of the range of the points.
MAX_DIRECTIONS = 8  # More would make the slightest misfit of a wide embedding significant.
TESTS_PER_READING = 4.0  # Steps of different widths at one place count as this many tests.
TINY = 1e-300


class Series:
    """T×k points at increasing times, prepared for fitting."""

    def __init__(self, times: Floats, points: Floats, floor: float) -> None:
        self.times, self.points = times, points - points.mean(axis=0)
        rough = roughness(times, points)
        self.scale = np.maximum(np.maximum(rough, opening_tolerance(points)), floor)
        # Noise that is assumed but not there must not make the rest of the run look quieter.
        self.least_residual = float(np.sum(1 - (rough / self.scale) ** 2)) + 1e-6
        self.weights = noise_spectra(len(times)) ** -0.5
        self.values = self.transform(self.points.T)
        self.trend_curves = trend_columns(times) * (
            np.linalg.norm(self.points, axis=1).max() + floor
        )
        self.trend = self.transform(self.trend_curves)
        self.energy = self.weights**2 @ (self.values**2).sum(axis=0)

    def transform(self, curves: Floats) -> Floats:
        """The cosine coefficients of M×T curves, measured in units of the local noise."""
        return dct(curves / self.scale, norm="ortho")

    def shapes(self, shapes: list[Shape]) -> Floats:
        """The M×T coefficients of shapes."""
        return self.transform(columns(self.times, shapes))


class Fit:
    """The null model with some shapes already in it, under every noise and amplitude at once."""

    def __init__(self, series: Series, shapes: list[Shape]) -> None:
        self.series, self.shapes = series, shapes
        weights = series.weights[:, None, :]
        self._free_curves = np.vstack([columns(series.times, shapes), np.ones(len(series.times))])
        free, triangle = np.linalg.qr((weights * series.transform(self._free_curves)).mT)
        trend = weights * series.trend
        trend -= trend @ free @ free.mT
        strengths, axes = np.linalg.eigh(trend @ trend.mT)
        strengths = np.maximum(strengths, 1e-14 * strengths[:, -1:] + TINY)
        trend = axes.mT @ trend / np.sqrt(strengths)[..., None]
        signal = AMPLITUDES[:, None] ** 2 * strengths[:, None, :]

        # An orthonormal basis of what is fitted, and the share of each part that the fit takes.
        self._basis = np.concatenate([free.mT, trend], axis=1) * weights  # H×p×T
        self._taken = np.concatenate(
            [np.ones((*signal.shape[:2], free.shape[2])), signal / (1 + signal)], axis=2
        )  # H×A×p
        self._parts = self._basis @ series.values.T  # H×p×k
        explained = np.einsum("hap,hp->ha", self._taken, (self._parts**2).sum(axis=2))
        self._residual = np.maximum(series.energy[:, None] - explained, 0)
        self._freedom = len(series.times) - len(self._free_curves)
        pivots = np.abs(triangle.diagonal(axis1=1, axis2=2)) + TINY
        volume = np.log(series.weights).sum(axis=1) - np.log(pivots).sum(axis=1)
        self._likelihood = (
            volume[:, None]
            - np.log1p(signal).sum(axis=2) / 2
            - self._freedom / 2 * np.log(self._residual + series.least_residual)
        )
        self.best = _peak(self._likelihood)
        self.directions = self._count_directions()

    def gains(self, shapes: Floats, setting: tuple[int, int]) -> Floats:
        """The log-likelihood that each of M transformed shapes adds, under one setting."""
        noise, _ = setting
        overlap = shapes @ self._basis[noise].T
        spread = shapes**2 @ self.series.weights[noise] ** 2
        left = spread - overlap**2 @ self._taken[setting]
        match = ((shapes @ self._pull(setting)) ** 2).sum(axis=1)
        return self._gain(match, left, spread, self._residual[setting])

    def weigh(self, shapes: Floats) -> tuple[Floats, list[tuple[int, int]]]:
        """The log-likelihood that each shape adds over all settings, and its likeliest setting."""
        weights = self.series.weights**2
        overlap = (self._basis @ shapes.T).mT  # H×M×p
        spread = (weights @ shapes.T**2)[:, None]  # H×1×M
        left = spread - self._taken @ overlap.mT**2
        raw = (weights[:, None] * shapes) @ self.series.values.T  # H×M×k
        fitted = (self._taken[:, :, None] * overlap[:, None]) @ self._parts[:, None]
        match = ((raw[:, None] - fitted) ** 2).sum(axis=3)  # H×A×M
        null = self.directions * self._likelihood
        joint = null[..., None] + self._gain(match, left, spread, self._residual[..., None])
        total = np.logaddexp.reduce(joint.reshape(null.size, -1))
        return total - np.logaddexp.reduce(null.ravel()), [
            _peak(j) for j in joint.transpose(2, 0, 1)
        ]

    def evidence(self, gain: float) -> float:
        """−log₁₀ of the chance that noise alone gives some step, anywhere, so large a gain."""
        tests = TESTS_PER_READING * len(self.series.times)
        return float(-np.log10(max(tests * chdtrc(self.directions, 2 * max(gain, 0)), TINY)))

    @property
    def stairs(self) -> Floats:
        """The T×k sum of the fitted steps."""
        lasting = [index for index, shape in enumerate(self.shapes) if not shape.returns]
        return self._free_curves[lasting].T @ self._sizes[lasting]

    @property
    def path(self) -> Floats:
        """The T×k course of the run without its noise and spikes."""
        level, trend = self._sizes[len(self.shapes)], self._sizes[len(self.shapes) + 1 :]
        return level + self.series.trend_curves.T @ trend + self.stairs

    @cached_property
    def _sizes(self) -> Floats:
        """Ridge coefficients of the shapes, the constant and the trend, at the best setting."""
        series, (noise, amplitude) = self.series, self.best
        weights = series.weights[noise]
        design = np.vstack([series.transform(self._free_curves), series.trend]) * weights
        prior = np.eye(len(design))[len(self._free_curves) :] / AMPLITUDES[amplitude]
        solver = np.linalg.pinv(np.vstack([design.T, prior]))[:, : len(weights)]
        return solver @ (series.values * weights).T

    def _pull(self, setting: tuple[int, int]) -> Floats:
        """The T×k residuals times the inverse covariance."""
        noise, _ = setting
        fitted = (self._basis[noise].T * self._taken[setting]) @ self._parts[noise]
        return (self.series.values * self.series.weights[noise] ** 2).T - fitted

    def _gain(self, match: Floats, left: Floats, spread: Floats, residual: Floats) -> Floats:
        explained = np.minimum(match / np.maximum(left, 1e-9 * spread), residual)
        share = explained / (residual + self.series.least_residual)
        return -self.directions * (self._freedom - 1) / 2 * np.log1p(-share)

    def _count_directions(self) -> float:
        """How many independent directions the slow noise has: the stable rank of its residuals."""
        slow = slice(max(12, len(self.series.times) // 6))
        residuals = self._pull(self.best)[slow] / self.series.weights[self.best[0], slow, None]
        strengths = np.linalg.svdvals(residuals) ** 2
        return float(np.clip(strengths.sum() / (strengths[0] + TINY), 1, MAX_DIRECTIONS))


def _peak(table: Floats) -> tuple[int, int]:
    return divmod(int(table.argmax()), table.shape[1])
