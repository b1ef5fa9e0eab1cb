"""Section 2 of the first paper. Where a printed statement has an error, both forms are judged."""

from phasescope.papers.linear import cosine, decay, detection, factor, plateaus, supervised

EXPERIMENTS = (
    factor.EXPERIMENT,
    decay.EXPERIMENT,
    supervised.EXPERIMENT,
    cosine.EXPERIMENT,
    plateaus.EXPERIMENT,
    detection.EXPERIMENT,
)
