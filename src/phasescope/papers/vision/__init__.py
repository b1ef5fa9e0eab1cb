"""Section 4 and appendix D of the first paper, and its question on methods without negatives."""

from phasescope.papers.vision import (
    agreement,
    noncontrastive,
    polyhedra,
    stages,
    subclusters,
)

EXPERIMENTS = (
    agreement.EXPERIMENT,
    stages.EXPERIMENT,
    polyhedra.EXPERIMENT,
    subclusters.EXPERIMENT,
    noncontrastive.EXPERIMENT,
)
