"""What is known about a curve besides its values, its name among others, and which to judge by."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import get_close_matches
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from phasescope.core.criterion import Criterion
from phasescope.core.curve_names import direction_of, held_out_metrics, is_bookkeeping, is_ours
from phasescope.core.errors import InputError
from phasescope.core.history import Curve, History
from phasescope.core.probe import Probe
from phasescope.core.wording import listing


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


NamedCurve = tuple[str, Quantity, Curve]

# Where names collide, the earlier origin keeps the name, and the other becomes "logged/NAME".
_PRECEDENCE = (Origin.CUSTOM, Origin.MEASURED, Origin.LOGGED)
_LOSS = "The objective on the training batches."


def named_apart(named: Sequence[NamedCurve]) -> Iterator[NamedCurve]:
    """Each curve's finite readings, under its name, or its origin and name where two share one."""
    origins = {(name, quantity.origin) for name, quantity, _ in named}
    for name, quantity, (steps, values) in named:
        stronger = _PRECEDENCE[: _PRECEDENCE.index(quantity.origin)]
        if any((name, origin) in origins for origin in stronger):
            if quantity.title == name:
                quantity = quantity._replace(title=f"{name} ({quantity.origin})")
            name = f"{quantity.origin}/{name}"
        finite = np.isfinite(values)
        yield name, quantity, Curve(steps[finite], values[finite])


def logged_curves(history: History) -> Iterator[NamedCurve]:
    """The curves that came with the run."""
    for name, (steps, values) in history.scalars.items():
        quantity = Quantity(name, "", origin=Origin.LOGGED)
        if name == history.loss_name:
            quantity = quantity._replace(title="Training loss", meaning=_LOSS)
        if is_bookkeeping(name) or is_ours(name):
            quantity = quantity._replace(role=Role.CONTEXT)
        elif better := direction_of(name):
            quantity = quantity._replace(better=1 if better == "higher" else -1)
        yield name, quantity, Curve(np.asarray(steps, np.float64), np.asarray(values, np.float64))


def pick_curve(
    curves: Mapping[str, Curve], asked: Criterion, validation: Collection[str] = ()
) -> tuple[Criterion, list[str]] | None:
    """The criterion among these curves, and the other curves that had as good a claim.

    Unless one was asked for, it is the one whose name shows a metric of held-out data, if any does.
    """
    peers: list[str] = []
    if (name := asked.metric) is None:
        if asked.better is not None:
            raise InputError("a direction needs the curve that it applies to; add --select NAME")
        finite = {name: values[np.isfinite(values)] for name, (_, values) in curves.items()}
        repeated = [name for name in curves if len(finite[name]) > 1]
        varying = [name for name in repeated if np.ptp(finite[name])]
        # A metric that never changes tells no steps apart, but that is news if there is no other.
        held_out = held_out_metrics(varying, validation) or held_out_metrics(repeated, validation)
        if not held_out:
            return None
        name, *peers = held_out
    if name not in curves:
        near = get_close_matches(name, list(curves), n=5, cutoff=0.4) or list(curves)
        choices = f"; choose one such as {listing(list(map(repr, near)))}" if near else ""
        raise InputError(f"there is no curve named {name!r} to select by{choices}")
    criterion = asked.over(Criterion.by("default", metric=name, better=direction_of(name)))
    if criterion.better is None:
        raise InputError(
            f"the name {name!r} does not tell which way is better; "
            "add --select-direction higher or --select-direction lower"
        )
    return criterion, peers
