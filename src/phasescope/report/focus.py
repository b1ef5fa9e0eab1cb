"""What the report puts first: two snapshots to compare, and the latent that tells them apart."""

import numpy as np

from phasescope.analysis import Analysis

# With no transition, the first picture is from this far into the run, past its opening fall.
_EARLY = 0.2


def compared_snapshots(analysis: Analysis) -> tuple[int, int]:
    """Before and after the collapse or the main transition; otherwise early and last."""
    steps, change = analysis.history.steps, analysis.main_change
    if analysis.collapsed_at is not None:
        return int(np.searchsorted(steps, analysis.collapsed_at)) // 2, len(steps) - 1
    if change is not None and change.snapshots is not None:
        return change.snapshots
    return int(_EARLY * len(steps)), len(steps) - 1


def featured_latent(analysis: Analysis) -> str | None:
    """The order parameter, or the latent that the main transition did most for, or the clearest."""
    probe, change = analysis.history.probe, analysis.main_change
    if analysis.rule is not None:
        return analysis.rule.latent
    fitted = {f"r2/{name}": name for name in probe.latents if f"r2/{name}" in analysis.curves}
    moved = [move.name for move in change.moves if move.name in fitted] if change else []
    clearest = sorted(fitted, key=lambda curve: -analysis.curves[curve].values[-1])
    return next((fitted[curve] for curve in moved + clearest), None)
