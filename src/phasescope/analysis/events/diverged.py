"""A run that broke: values stopped being finite, or the training loss rose and stayed up."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from phasescope.analysis.events.detected import between
from phasescope.analysis.events.event import Damage, Effect, Event, Pace
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.rises import HELD, LOOKBACK, lasting_rises
from phasescope.analysis.series import bad_from
from phasescope.core.arrays import Bools, Floats
from phasescope.core.curve_names import is_rate
from phasescope.core.history import Curve, History
from phasescope.core.wording import figure, figures, step

# Beside the training loss, these show that the weights themselves are no longer numbers. Mixed
# precision lets a gradient overflow now and then by design, so one such reading is not enough.
_VITAL = re.compile(r"loss|grad", re.IGNORECASE)
_VITAL_READINGS = 3
# A loss that drops to exactly 0 from more than this share of its first value has overflowed.
_FAR_FROM_ZERO = 0.1
# A learning rate has risen, at once or over a short warm-up, when it has grown by this factor.
_RATE_FACTOR = 2.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Diverged(Event):
    """The run broke, and had not recovered by its end."""

    kind = "diverged"
    pace = Pace.AT_ONCE

    from_the_start: bool = False

    def is_confirmed(self, steps: Floats) -> bool:
        """A loss that has only climbed so far may yet turn, as MoCo's does."""
        return not self.from_the_start

    @classmethod
    def find(cls, seen: Measurements) -> list[Event]:
        broken = sorted(cls._breaks(seen), key=lambda event: event.at)
        return [*broken, *cls._rises(seen)]

    @classmethod
    def _breaks(cls, seen: Measurements) -> Iterator[Event]:
        history = seen.history
        for name, (steps, values) in history.scalars.items():
            if name == history.loss_name:
                yield from cls._break(history, steps, ~np.isfinite(values), "the loss is NaN", name)
                zero = _fell_to_zero(values)
                yield from cls._break(history, steps, zero, "the loss is exactly 0", name)
            elif _VITAL.search(name) and np.isfinite(values).any():
                bad = ~np.isfinite(values)
                if bad[-_VITAL_READINGS:].all():
                    yield from cls._break(history, steps, bad, f"{name} is NaN", name)
        steps = np.sort([*history.steps, *seen.broken_steps])
        bad = np.isin(steps, seen.broken_steps)
        yield from cls._break(history, steps, bad, "the embeddings hold NaN")

    @classmethod
    def _break(
        cls, history: History, steps: Floats, bad: Bools, what: str, *curves: str
    ) -> Iterator[Event]:
        """An event, if the readings are bad from some point to the end."""
        if (first := bad_from(bad)) == len(bad):
            return
        at, start = float(steps[first]), float(steps[max(first - 1, 0)])
        since = f"{history.unit} {step(at)}"
        yield cls(
            at=at,
            start=start,
            end=at,
            words=f"From {since} on, {what}.",
            headline=f"The run broke: {what} from {since}",
            logged=bool(curves),
            effect=Effect.WORSE,
            damage=Damage.CERTAIN,
            curves=curves,
            weight=1,
        )

    @classmethod
    def _rises(cls, seen: Measurements) -> Iterator[Event]:
        history = seen.history
        if (loss := history.scalars.get(history.loss_name)) is None:
            return
        steps, values = (column[np.isfinite(loss.values)] for column in loss)
        for rise in lasting_rises(values):
            start, end, settled = steps[[rise.start, rise.end, rise.settled]].tolist()
            lead_up = float(steps[max(rise.start - LOOKBACK, 0)])
            rates = _rates_across(history, lead_up, float(steps[rise.end :][:HELD][-1]))
            if rates and rates[1] <= rates[2]:
                continue  # A warm restart goes back to a rate that the run has had before.
            when = f"after {history.unit} {step(start)}"
            before, risen = figures(rise.before, values[rise.end])
            after = figures(rise.before, rise.after)[1]
            words = f"{between(start, end, history.unit)}, the training loss rose from about "
            words += f"{before} to {risen}. It was still about {after} in the last readings."
            if rates:
                words += f" The learning rate rose from {figure(rates[0])} to {figure(rates[1])}."
            last = history.steps[-1] if len(history.steps) else steps[-1]
            change = seen.change(start, last, broken=True) if last >= end else None
            change = change or seen.change(start, end, broken=True)
            effect = Effect.of(change, unmeasured="worse")
            if effect == Effect.BETTER:
                continue  # The loss is no guide to this run, as where a teacher keeps changing.
            yield cls(
                at=end,
                start=start,
                end=end,
                settled=settled,
                from_the_start=rise.from_the_start,
                words=words,
                headline=f"The training loss got worse: it rose {when} and stayed up",
                mention=f"a lasting rise of the loss {when}",
                effect=effect,
                damage=Damage.PRESUMED if effect == Effect.WORSE else Damage.NONE,
                curves=(history.loss_name,),
                logged=True,
                cause="rate change" if rates else "",
            )
            return


def _fell_to_zero(values: Floats) -> Bools:
    """The readings of a loss that is stuck at exactly 0, having come there from far above."""
    before = np.flatnonzero(values != 0)
    if not before.size or len(values) - before[-1] <= HELD:
        return np.zeros(len(values), dtype=bool)
    recent = values[max(0, before[-1] + 1 - HELD) : before[-1] + 1]
    return (values == 0) & (recent.min() > _FAR_FROM_ZERO * abs(values[0]))


def _rates_across(history: History, start: float, end: float) -> tuple[float, float, float] | None:
    """If the rate rose in this stretch: its values before and after, and its highest until then."""
    rate: Curve | None = next((c for name, c in history.scalars.items() if is_rate(name)), None)
    if rate is None:
        return None
    first, last = np.searchsorted(rate.steps, [start, end], side="right").tolist()
    first = max(first - 1, 0)
    if last <= first:
        return None
    lowest = first + int(rate.values[first:last].argmin())
    before, after = float(rate.values[lowest]), float(rate.values[lowest:last].max())
    highest = float(rate.values[: lowest + 1].max())
    return (before, after, highest) if after > _RATE_FACTOR * before else None
