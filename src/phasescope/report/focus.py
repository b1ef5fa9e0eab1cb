"""What the report puts first: two snapshots to compare, and the latent that tells them apart."""

import numpy as np

from phasescope.analysis import Analysis


def compared_snapshots(analysis: Analysis) -> tuple[int, int]:
    """Typical snapshots of the phases around the main transition; otherwise early and last."""
    steps, change, phase_map = analysis.history.steps, analysis.main_change, analysis.phase_map
    last = len(steps) - 1
    if analysis.collapsed_at is not None:
        return int(np.searchsorted(steps, analysis.collapsed_at)) // 2, last
    if change is None or phase_map is None:
        return last // 5, last  # A fifth of the way in, the opening fall is over.
    beside = analysis.phases[analysis.changes.index(change) :][:2]
    before, after, *_ = *(phase_map.most_typical(p.start, p.end) for p in beside), last
    return before, after


def featured_latent(analysis: Analysis) -> str | None:
    """The order parameter, or the latent that the main transition did most for, or the clearest."""
    probe, change = analysis.history.probe, analysis.main_change
    if analysis.rule is not None:
        return analysis.rule.latent
    fitted = {f"r2/{name}": name for name in probe.latents if f"r2/{name}" in analysis.curves}
    moved = [move.name for move in change.moves if move.name in fitted] if change else []
    clearest = sorted(fitted, key=lambda curve: -analysis.curves[curve].values[-1])
    return next((fitted[curve] for curve in moved + clearest), None)
