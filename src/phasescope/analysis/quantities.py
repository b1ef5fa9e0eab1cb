"""What is known about a curve besides its values: its words, its origin and how to read it."""

from enum import StrEnum
from typing import NamedTuple

from phasescope.core.probe import Probe


class Origin(StrEnum):
    """Where a curve came from. Only of a measured curve do we know the scale and the meaning."""

    MEASURED = "measured"
    LOGGED = "logged"
    CUSTOM = "custom"


class Role(StrEnum):
    """How a curve takes part in the verdict."""

    SCORE = "score"  # Out of 1, and tells what was learnt, so it is mentioned first.
    PLAIN = "plain"
    DETAIL = "detail"  # Listed among the curves that moved, but too technical for a sentence.
    CONTEXT = "context"  # Restates a transition, qualifies another curve, or follows the clock.


class Quantity(NamedTuple):
    """The words for one curve.

    Attributes:
        title: Its name in a sentence or a table.
        meaning: How to read it.
        family: The title of the chart that it shares with curves of its kind, if any.
        member: Its name within that chart.
        better: +1 if higher is better, −1 if lower is, and 0 if neither is known to be.
        role: How it takes part in the verdict.
        watched: Whether it is searched for steps of its own, beside the shape of the cloud.
        origin: Whether the analysis measured it, the run logged it, or a user's function gave it.
    """

    title: str
    meaning: str
    family: str = ""
    member: str = ""
    better: int = 0
    role: Role = Role.PLAIN
    watched: bool = False
    origin: Origin = Origin.MEASURED


def latent_title(name: str, probe: Probe) -> str:
    """A latent's name, after its meaning where that is known: "energy (H)"."""
    return f"{probe.meanings[name]} ({name})" if name in probe.meanings else name
