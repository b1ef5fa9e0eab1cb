"""Section 3 and appendices B and C of the first paper, and one question that it leaves open."""

from phasescope.papers.physics import (
    bowl,
    destructive,
    orbits,
    pendulum,
    phases,
    push,
    timing,
    variants,
)

EXPERIMENTS = (
    orbits.EXPERIMENT,
    timing.EXPERIMENT,
    phases.EXPERIMENT,
    pendulum.EXPERIMENT,
    bowl.EXPERIMENT,
    variants.EXPERIMENT,
    destructive.EXPERIMENT,
    push.EXPERIMENT,
)
