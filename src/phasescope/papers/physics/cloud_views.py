"""Taking a snapshot's cloud from a run, and drawing it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from phasescope.analysis.sample import example_rows
from phasescope.core.arrays import Floats
from phasescope.geometry.bowl import BowlMeasures, measure_bowl
from phasescope.geometry.regression import linear_r2, on_circle
from phasescope.papers import Data
from phasescope.recording import Run

# How far the eye is raised above the plane of the first two coordinates, in degrees.
SIDE, OBLIQUE, ABOVE = 0, 35, 90
LABELS = {"H": "H", "L": "L", "phi0": "φ₀", "E-": "E₋", "E+": "E₊"}
BOWL_R2 = 0.5  # Of L: halfway between the disk and the bowl.


def cloud_of(run: Run, step: float | None = None) -> Data:
    """The probe's points `z`, their `latents` and the traced `outline`, at the nearest snapshot."""
    at = run.steps[-1] if step is None else min(run.steps, key=lambda known: abs(known - step))
    z, probe = run.at(at), run.probe
    rows = example_rows(probe, len(z))
    latents = {name: values[rows] for name, values in probe.latents.items()}
    return {"epoch": at, "z": z[rows], "outline": z[probe.outline], "latents": latents}


def r2_of(cloud: Data, latent: str) -> float:
    """The linear R² of a latent; for φ₀, that of its sine and cosine."""
    values = cloud["latents"][latent]
    return linear_r2(cloud["z"], on_circle(values) if latent == "phi0" else values)


def r2_curve(run: Run, latent: str) -> Floats:
    """The linear R² of a latent in each snapshot."""
    values = run.probe.latents[latent]
    rows = example_rows(run.probe, len(values))
    return np.array([linear_r2(z[rows], values[rows]) for z in run])


def bowl_of(cloud: Data) -> BowlMeasures:
    """The shape of a cloud of Kepler orbits."""
    return measure_bowl(cloud["z"], *(cloud["latents"][name] for name in ("H", "L", "phi0")))


def upright(cloud: Data, latent: str) -> Floats:
    """A 3×3 rotation whose last column points up.

    Up is where `latent` rises, if it is linear in the cloud, or else where the cloud is thinnest.
    """
    z = cloud["z"] - cloud["z"].mean(axis=0)
    axes = np.linalg.svd(z, full_matrices=False)[2]
    if r2_of(cloud, latent) < 0.5:
        return axes.T
    values = cloud["latents"][latent]
    up = np.linalg.lstsq(z, values - values.mean())[0]
    frame = np.linalg.qr(np.column_stack([up, *axes[:2]]))[0]
    return (frame * np.sign(up @ frame[:, 0]))[:, [1, 2, 0]]


def project(points: Floats, frame: Floats, elevation: float) -> Floats:
    """N×3 points as right, up and towards the eye."""
    sin, cos = np.sin(np.radians(elevation)), np.cos(np.radians(elevation))
    return points @ frame @ np.array([[1, 0, 0], [0, sin, -cos], [0, cos, sin]])


def draw_cloud(
    axes: Axes,
    cloud: Data,
    colour: str | None,
    *,
    frame: Floats | None = None,
    elevation: float = OBLIQUE,
    outline: bool = False,
) -> Any:
    """Scatter a cloud, far points first, in grey or by a latent. Returns it for a colour bar."""
    frame = upright(cloud, "L") if frame is None else frame
    seen = project(cloud["z"], frame, elevation)
    order = np.argsort(seen[:, 2])
    paint: dict[str, Any] = {"color": "0.85"}
    if colour:
        palette = "twilight" if colour == "phi0" else "viridis"
        paint = {"c": cloud["latents"][colour][order], "cmap": palette}
    x, y, _ = seen[order].T
    points = axes.scatter(x, y, s=4, linewidths=0, rasterized=True, **paint)
    if outline:
        axes.plot(*project(cloud["outline"], frame, elevation)[:, :2].T, "k", linewidth=1.2)
    # A rare close approach lands far outside, and would shrink all else.
    low, high = np.quantile(seen[:, :2], [0.002, 0.998], axis=0)
    centre, reach = (low + high) / 2, 0.54 * (high - low).max()
    axes.set(
        xlim=(centre[0] - reach, centre[0] + reach),
        ylim=(centre[1] - reach, centre[1] + reach),
        aspect=1,
    )
    axes.set_axis_off()
    return points
