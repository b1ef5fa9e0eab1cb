"""Points on the sphere, seen from outside, on plain 2-D axes."""

from typing import TYPE_CHECKING

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.geometry.clusters import directions
from phasescope.papers import GREY

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CONE_DEGREES = 45


def scatter_classes(
    axes: "Axes", points: Floats, classes: Ints, size: float, alpha: float = 1
) -> None:
    """The first two coordinates. Ten colours, which repeat where there are more classes."""
    from matplotlib import colormaps

    colours = colormaps["tab10"](classes % 10, alpha)
    axes.scatter(points[:, 0], points[:, 1], size, colours, linewidths=0, rasterized=True)
    axes.set_aspect("equal")
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)


def draw_sphere(axes: "Axes", z: Floats, classes: Ints, size: float = 5) -> None:
    """Looking down the third axis, with the far side faint."""
    points = directions(z)
    near = points[:, 2] >= 0
    _outline(axes, 1.0)
    scatter_classes(axes, points[~near], classes[~near], size, alpha=0.2)
    scatter_classes(axes, points[near], classes[near], size)


def draw_cone(axes: "Axes", z: Floats, classes: Ints, centre: Floats) -> None:
    """The points within 45° of a direction, looking down it."""
    points = directions(z) @ facing(centre)
    inside = points[:, 2] >= np.cos(np.radians(CONE_DEGREES))
    _outline(axes, np.sin(np.radians(CONE_DEGREES)))
    scatter_classes(axes, points[inside], classes[inside], size=2)


def facing(direction: Floats) -> Floats:
    """An orthogonal 3×3 map, to multiply rows by, that takes the direction to the third axis."""
    basis = np.linalg.svd(direction[None])[2]
    return np.roll(basis * np.sign(basis[0] @ direction), -1, axis=0).T


def _outline(axes: "Axes", radius: float) -> None:
    turn = np.linspace(0, 2 * np.pi, 200)
    axes.plot(radius * np.cos(turn), radius * np.sin(turn), color=GREY, linewidth=0.5)
