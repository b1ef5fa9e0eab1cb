"""Which measure of quality a probe allows."""

import numpy as np

from phasescope.analysis.quality.class_risk import group_basis, label_basis
from phasescope.analysis.quality.retrieval import retrieval_basis
from phasescope.analysis.quality.score import Basis
from phasescope.core.arrays import Floats
from phasescope.core.probe import Probe

MOST_ROWS = 1_000  # The risk costs the square of this, for every snapshot that is scored.


def basis_for(probe: Probe, first: Floats, most_rows: int = MOST_ROWS) -> Basis | None:
    """The first measure that the probe allows: retrieval, then labels, then groups of views.

    Args:
        probe: What is known about the rows.
        first: The run's first N×d snapshot, in which identical documents are looked for.
        most_rows: The risk is measured on a fixed sample of this many rows.
    """
    probe.check_rows(len(first))
    if probe.retrieval is not None:
        return retrieval_basis(probe, probe.retrieval, first)
    examples = np.arange(len(first))
    if probe.outline is not None and len(probe.outline) < len(first):
        examples = np.setdiff1d(examples, probe.outline)
    basis = None
    if probe.labels is not None:
        basis = label_basis(probe, probe.labels, examples, most_rows)
    if basis is None and probe.groups is not None:
        basis = group_basis(probe, probe.groups, examples, most_rows)
    return basis
