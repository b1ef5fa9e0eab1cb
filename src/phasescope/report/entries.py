"""A run's events as the page lists them: numbered, titled, and with each term explained."""

from dataclasses import dataclass
from typing import Any

from phasescope.analysis import Analysis, Change, Event
from phasescope.analysis.events.local import Local
from phasescope.analysis.events.timeline import findings_in
from phasescope.analysis.story import told_events
from phasescope.core import wording
from phasescope.report.focus import change_of, snapshots_beside

# Each kind's title, and what it means. A kind that is not listed goes by its own name.
_KINDS = {
    "transition": (
        "Transition",
        "A transition is a lasting change that is much faster than the drift before and after it.",
    ),
    "local": (
        "Local transition",
        "A local transition is a sudden, lasting change of some examples while the rest hold.",
    ),
    "step": (
        "Step in a curve",
        "One curve changed suddenly and stayed so, with no transition of the whole cloud.",
    ),
    "gradual": ("Gradual change", "Quality changed and stayed so, but at no one moment."),
    "collapse": ("Collapse", "In a collapse, the embeddings lose much of what tells them apart."),
    "diverged": ("Divergence", "Values stopped being finite, or the loss rose and stayed up."),
    "spike": ("Spike", "A spike is a brief excursion, after which the run goes back to its trend."),
}
_GRADUAL = {"better": "Gradual gain", "worse": "Gradual decline"}


@dataclass(frozen=True, eq=False)
class Entry:
    """One event, as one layer's part of the page shows it.

    Attributes:
        number: Its place in the list of the run's events, from 1.
        leading: Whether the verdict tells of it, so that it is shown at once.
        change: What it changed in this layer, if it is or includes a transition there.
        rows: The rows of this layer's probe that it is about, if it is about only some.
        snapshots: The indices of a snapshot from before it and of one after, if they differ.
    """

    event: Event
    number: int
    leading: bool
    change: Change | None
    rows: tuple[int, ...]
    snapshots: tuple[int, int] | None

    @property
    def title(self) -> str:
        kind = self.event.kind
        title = _KINDS.get(kind, (kind.capitalize(), ""))[0]
        return _GRADUAL.get(self.event.effect, title) if kind == "gradual" else title

    @property
    def meaning(self) -> str:
        return _KINDS.get(self.event.kind, ("", ""))[1]

    @property
    def tone(self) -> str:
        """The name of its colour in the styles."""
        if self.event.effect == "worse":
            return "bad"
        return "good" if self.event.kind == "gradual" else "neutral"

    def when(self, unit: str) -> str:
        """Its stretch of time."""
        first, last = wording.step(self.event.start), wording.step(self.event.end)
        return f"{unit} {last}" if first == last else f"{wording.plural(unit)} {first} to {last}"

    def packed(self, analysis: Analysis) -> dict[str, Any]:
        """All that events.js needs."""
        event, steps = self.event, analysis.history.steps
        shown_at = event.at if event.kind == "spike" else event.end
        if self.snapshots and event.kind != "spike":
            shown_at = float(steps[self.snapshots[1]])
        return {
            "kind": event.kind,
            "layer": event.layer,
            "title": self.title,
            "when": self.when(analysis.unit),
            "tone": self.tone,
            "leading": self.leading,
            "brief": event.kind != "gradual",
            "at": event.at,
            "start": event.start,
            "end": event.end,
            "shownAt": shown_at,
            "rows": list(self.rows) or None,
        }


def entries(analysis: Analysis) -> list[Entry]:
    """The events that the verdict tells of, in time order, and then the others likewise."""
    leading, found = told_events(analysis), []
    in_order = sorted(analysis.events, key=lambda event: (event not in leading, event.at))
    for number, event in enumerate(in_order, start=1):
        parts = [one for one in findings_in([event], Local) if one.layer == analysis.history.layer]
        rows = parts[0].rows if parts and event.kind == "local" else ()
        pair = snapshots_beside(analysis, event) if len(analysis.history.steps) else (0, 0)
        snapshots = pair if pair[0] != pair[1] else None
        change = change_of(analysis, event)
        found.append(Entry(event, number, event in leading, change, rows, snapshots))
    return found
