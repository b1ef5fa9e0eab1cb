"""A phase transition: of the whole cloud's shape, or in the curves of a log."""

from dataclasses import dataclass

from phasescope.analysis.changes import Change, explain, move_across
from phasescope.analysis.curves import Origin, Role, latent_title
from phasescope.analysis.events.detected import Detected, between, mid_sentence, went
from phasescope.analysis.events.event import Event, Pace
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.rule import phase_names
from phasescope.core.wording import listing, named, shape_called, step, time

_LEARNT = 0.25  # A smaller change of R² only refines what the model knew.


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PhaseTransition(Detected):
    """A lasting change, much faster than the drift on both sides. `change` says what it did."""

    kind = "transition"
    pace = Pace.OFTEN

    change: Change

    @classmethod
    def find(cls, seen: Measurements) -> list[Event]:
        events: list[Event] = []
        unit = seen.history.unit
        for number, change in enumerate(explain(seen, seen.detection.transitions)):
            found = change.transition
            if seen.shapes is None:
                curves = tuple(seen.curve_search.steps[number].curves)
                sentences, weight = [_in_curves(seen, change, curves)], found.evidence
            else:
                curves = tuple(move.name for move in change.moves)
                sentences, weight = [_in_shape(seen, change, number)], found.size
                sentences.append(_what_moved(seen, change))
            what = "a sudden change" if seen.shapes is None else "a phase transition"
            when = f"at {unit} {time(found.at)}"
            if found.unfinished:
                when = f"under way since {unit} {step(found.start)}"
            fields = cls.fields_of(found, seen, *sentences)
            fields |= {"mention": f"{what} {when}", "logged": seen.shapes is None}
            events.append(cls(**fields, change=change, curves=curves, weight=weight))
        return events

    @property
    def aside(self) -> str:
        return _classes_that_moved(self.change)


def _in_curves(seen: Measurements, change: Change, names: tuple[str, ...]) -> str:
    found, table = change.transition, seen
    move = move_across(names[0], table.curves[names[0]], found)
    did = went(move) if move else "rose" if found.direction > 0 else "fell"
    return (
        f"{between(found.start, found.end, seen.history.unit)}, "
        f"{mid_sentence(table.quantities[names[0]])} {did}, much faster than its trend."
    )


def _in_shape(seen: Measurements, change: Change, number: int) -> str:
    found = change.transition
    before, after = [*phase_names(seen), ""][number : number + 2]
    renamed = before and after and before != after
    shapes = f", from {shape_called(before)} into {shape_called(after)}" if renamed else ""
    stretch = between(found.start, found.end, seen.history.unit)
    return f"{stretch}, the embeddings changed shape{shapes}."


def _what_moved(seen: Measurements, change: Change) -> str:
    table, probe = seen, seen.history.probe
    loss = seen.loss_key
    telling = (move for move in change.moves if table.quantities[move.name].role != Role.DETAIL)
    if (move := next((move for move in telling if move.name != loss), None)) is None:
        return _classes_that_moved(change)
    latents = {table.key(f"r2/{name}", Origin.MEASURED): name for name in probe.latents}
    if move.name in latents and abs(move.after - move.before) >= _LEARNT:
        verb = "learnt" if move.after > move.before else "lost track of"
        sentence = f"The model {verb} {latent_title(latents[move.name], probe)}: R² {went(move)}."
    else:
        sentence = f"With it, {mid_sentence(table.quantities[move.name])} {went(move)}."
    return f"{sentence} {_classes_that_moved(change)}".strip()


def _classes_that_moved(change: Change) -> str:
    names = [named(mover.name) for mover in change.classes[:3]]
    if not names:
        return ""
    return f"{'Classes' if names[1:] else 'Class'} {listing(names)} moved most."
