"""What the report puts first: the curve, the events and the snapshots that tell a run's story."""

import numpy as np

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.events import Event
from phasescope.report.text.overall import leading_events
from phasescope.report.text.quality import is_by_views


def opens_with_clouds(analysis: Analysis) -> bool:
    """Whether two clouds tell the story better than the quality curve does.

    They do where quality was not measured; after a collapse, which a measure that ignores scale
    may not show; and where a transition is the main event of a healthy run whose only measure is
    the training objective.
    """
    keep, events = analysis.keep, leading_events(analysis)
    if not len(analysis.history.steps):
        return False
    if keep is None or keep.series is None or _ends_in_collapse(analysis):
        return True
    is_transition = bool(events) and events[0].kind == "transition"
    return is_transition and is_by_views(keep) and keep.trend != "worse"


def main_curve(analysis: Analysis) -> str | None:
    """The basis of the advice, or else the curve that shows the main event best."""
    basis = None if analysis.keep is None else analysis.keep.basis
    names = [basis] if not opens_with_clouds(analysis) else []
    if analysis.remarks.latent and not _ends_in_collapse(analysis):
        names.append(f"r2/{analysis.remarks.latent}")
    names += [name for event in leading_events(analysis)[:1] for name in event.curves]
    names += [basis, analysis.history.loss_name, "shape_distance", *analysis.measurements.searched]
    return next((name for name in (*names, *analysis.curves) if name in analysis.curves), None)


def transition_in(analysis: Analysis, event: Event) -> Event | None:
    """The transition of this layer that an event is or includes, if any."""
    own = analysis.findings("transition")
    return next((one for one in event.findings("transition") if one in own), None)


def snapshot_at(analysis: Analysis, step: float) -> int:
    """The index of the snapshot nearest to a step."""
    return int(np.abs(analysis.history.steps - step).argmin())


def snapshots_beside(analysis: Analysis, event: Event) -> tuple[int, int]:
    """A snapshot from before an event, and one that shows what it did."""
    change, steps = transition_in(analysis, event), analysis.history.steps
    if event.kind == "transition" and change is not None and change.snapshots is not None:
        return change.snapshots
    shown = event.at if event.kind in ("spike", "collapse") else event.end
    before = int(np.searchsorted(steps, event.start, side="right")) - 1
    return max(before, 0), min(int(np.searchsorted(steps, shown)), len(steps) - 1)


def compared_snapshots(analysis: Analysis) -> tuple[int, int]:
    """The two snapshots that tell most: around the main event, or the one to keep and another."""
    keep, events, last = analysis.keep, leading_events(analysis), len(analysis.history.steps) - 1
    if not opens_with_clouds(analysis) and keep is not None:
        kept = snapshot_at(analysis, keep.step)
        return (kept, last) if keep.last_is_worse or kept == 0 else (0, kept)
    found, shapes = analysis.main_transition, analysis.measurements.shapes
    if not events:
        return last // 5, last  # A fifth of the way in, the fast initial change is over.
    if events[0].kind != "transition" or found is None or shapes is None:
        return snapshots_beside(analysis, events[0])
    phase_map = shapes.phase_map
    before = [phase for phase, _ in analysis.phases if phase.end <= found.at][-1:]
    later = [(phase, name) for phase, name in analysis.phases if phase.start >= found.at]
    # Where several later phases have one name, the last shows that shape best.
    after = [phase for phase, name in later if name and name == later[0][1]][-1:]
    after = after or [phase for phase, _ in later[:1]]
    typical = [
        snapshot_at(analysis, phase_map.steps[phase_map.most_typical(phase.start, phase.end)])
        for phase in before + after
    ]
    return typical[0] if before else 0, typical[-1] if after else last


def telling_snapshots(analysis: Analysis) -> list[int]:
    """The snapshots that the page names, the most important first. They are always drawn."""
    last = len(analysis.history.steps) - 1
    kept = [] if analysis.keep is None else [snapshot_at(analysis, analysis.keep.step)]
    beside = [i for event in leading_events(analysis) for i in snapshots_beside(analysis, event)]
    return list(dict.fromkeys([*compared_snapshots(analysis), *kept, last, 0, *beside]))


def featured_latent(analysis: Analysis) -> str | None:
    """The order parameter, or the latent that the main transition did most for, or the clearest."""
    probe, change = analysis.history.probe, analysis.main_transition
    if analysis.remarks.latent:
        return analysis.remarks.latent
    fitted = {f"r2/{name}": name for name in probe.latents if f"r2/{name}" in analysis.curves}
    moved = [move.name for move in change.moves if move.name in fitted] if change else []
    clearest = sorted(fitted, key=lambda curve: -analysis.curves[curve].values[-1])
    return next((fitted[curve] for curve in moved + clearest), None)


def _ends_in_collapse(analysis: Analysis) -> bool:
    events = leading_events(analysis)
    return bool(events) and events[0].kind == "collapse" and analysis.collapsed_at is not None
