"""Experiments on the contrastive risk: its estimators, and how its minimisers generalize."""

from phasescope.papers.risk import estimators, gap, tuples

EXPERIMENTS = (estimators.EXPERIMENT, tuples.EXPERIMENT, gap.EXPERIMENT)
