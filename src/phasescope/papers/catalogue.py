"""Every experiment, and finding them by name."""

from difflib import get_close_matches

from phasescope.core.errors import InputError
from phasescope.papers import Experiment
from phasescope.papers.linear.plateaus import DETECTION, PLATEAUS
from phasescope.papers.linear.propositions import COSINE, DECAY, FACTOR, SUPERVISED
from phasescope.papers.physics.augmentations import NOISE, PUSH
from phasescope.papers.physics.bowl_shapes import BOWL, VARIANTS
from phasescope.papers.physics.double_pendulum import DOUBLE_PENDULUM
from phasescope.papers.physics.phases import ORBITS, PHASES
from phasescope.papers.physics.sweeps import TIMING
from phasescope.papers.risk.gap import GAP
from phasescope.papers.risk.population import ESTIMATORS
from phasescope.papers.risk.tuple_reuse import TUPLE_REUSE
from phasescope.papers.vision.agreement import AGREEMENT
from phasescope.papers.vision.class_clusters import POLYHEDRA, SUBCLUSTERS
from phasescope.papers.vision.noncontrastive import NONCONTRASTIVE
from phasescope.papers.vision.stages import STAGES

AREAS: dict[str, tuple[Experiment, ...]] = {
    "linear": (FACTOR, DECAY, SUPERVISED, COSINE, PLATEAUS, DETECTION),
    "physics": (ORBITS, TIMING, PHASES, DOUBLE_PENDULUM, BOWL, VARIANTS, NOISE, PUSH),
    "vision": (AGREEMENT, STAGES, POLYHEDRA, SUBCLUSTERS, NONCONTRASTIVE),
    "risk": (ESTIMATORS, TUPLE_REUSE, GAP),
}


def find_experiments(name: str = "all") -> list[Experiment]:
    """The experiments that `name` stands for: "all", an area, or one experiment."""
    known = {experiment.name: experiment for area in AREAS.values() for experiment in area}
    if name == "all" or name in AREAS:
        return list(AREAS.get(name, known.values()))
    if name not in known:
        close = get_close_matches(name, [*known, *AREAS, "all"], n=1)
        hint = f"did you mean {close[0]!r}? " if close else ""
        raise InputError(
            f"there is no experiment {name!r}; {hint}`phasescope reproduce` lists them"
        )
    return [known[name]]
