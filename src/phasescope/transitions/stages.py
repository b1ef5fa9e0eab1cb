"""A change may come in stages. With no phase between them, they are one transition."""

from phasescope.transitions.findings import Transition


def without_lesser_stages(changes: list[Transition]) -> list[Transition]:
    """The changes in time order. Of one that came in stages, only the fastest stage is kept."""
    kept: list[Transition] = []
    for change in sorted(changes, key=lambda change: -change.size / (change.end - change.start)):
        if all(_has_phase_between(change, other) for other in kept):
            kept.append(change)
    return sorted(kept, key=lambda change: change.at)


def _has_phase_between(*pair: Transition) -> bool:
    """The phase on either side of a change lasts at least half as long as the change."""
    gap = max(change.start for change in pair) - min(change.end for change in pair)
    return gap >= max(change.end - change.start for change in pair) / 2
