"""Steps that go back: to the start for a new run, or to a checkpoint for a resumed one."""

import numpy as np

from phasescope.core.arrays import Bools, Floats, Ints
from phasescope.core.curve_names import training_loss
from phasescope.core.errors import InputError
from phasescope.readers.files import listing
from phasescope.readers.logs.readings import Logged, Readings, main_curve
from phasescope.readers.request import RUN_OPTION, check_no_run

# Steps that go back more often than once in so many readings are shuffled rows.
SHORTEST_RUN = 4
_FAR = 8  # How many times as far a fresh start must be as a loss that carries on.


@np.errstate(invalid="ignore")  # A run that diverged may have logged infinity.
def restarts(steps: Floats, values: Floats | None = None) -> Ints:
    """The rows at which the steps, or else the values, go back to the very start."""
    falls = np.flatnonzero(np.diff(steps) < 0) + 1
    _, first_rows, codes = np.unique(steps, return_index=True, return_inverse=True)
    # Parts of one run that were saved in the wrong order repeat no step.
    repeats = np.minimum.reduceat(first_rows[codes], falls) < falls
    to_the_start = (steps[falls] <= steps[0]) & repeats
    if values is not None and len(falls):
        # A resumed run is about as good as it was at that step, and a new one is not.
        noise, now = np.median(np.abs(np.diff(values))), values[falls]
        then = values[first_rows[codes[falls]]]
        to_the_start |= np.abs(now - then) > _FAR * np.maximum(np.abs(now - values[0]), noise)
    is_shuffled = len(falls) >= len(steps) / SHORTEST_RUN and (
        np.sum(steps[falls] == steps.min()) < 0.75 * len(falls)
    )
    return falls[:0] if is_shuffled else falls[to_the_start]


def counted_on(logged: Logged) -> tuple[Logged, list[str]]:
    """If the loss carries on each time that the steps start over, only the counter was reset."""
    loss = logged[training_loss(logged) or main_curve(logged)]
    starts = restarts(loss.steps)
    if not len(starts) or not all(_carries_on(loss.values, row) for row in starts):
        return logged, []
    stride = np.median(np.diff(loss.steps))
    shifts = np.cumsum(np.r_[0, loss.steps[starts - 1] + stride - loss.steps[starts]])
    shifted = {
        name: one._replace(steps=one.steps + shifts[_starts_before(one, loss.places[starts])])
        for name, one in logged.items()
    }
    note = (
        f"The count starts over {len(starts)} time(s), first after {loss.steps[starts[0] - 1]:.12g}"
        ", but the loss carries on. So this is one run, and the count is carried on too."
    )
    return shifted, [note]


def _carries_on(values: Floats, row: int) -> bool:
    """Whether the values from `row` on are far nearer to the last one than a fresh start is."""
    if row < SHORTEST_RUN:
        return False
    last, noise = values[row - 1], np.median(np.abs(np.diff(values[:row])))
    # A new run may begin at that value by chance, but then it soon leaves it.
    soon = np.median(values[row : row + SHORTEST_RUN])
    away = max(abs(values[row] - last), abs(soon - last), noise)
    return bool(abs(values[0] - last) > _FAR * away)


def one_start(logged: Logged, run: str | None, what: str) -> tuple[Logged, list[str]]:
    """Of runs that follow one another, numbered from 1, keep the chosen one. Returns a note too.

    If the last went further than all before it, those were false starts, and it is the default.
    """
    main = logged[main_curve(logged)]
    is_loss = main_curve(logged) == training_loss(logged)
    starts = restarts(main.steps, main.values if is_loss else None)
    if not len(starts):
        check_no_run(run, what)
        return logged, []
    *earlier, last = [steps.max() for steps in np.split(main.steps, starts)]
    runs = [str(number + 1) for number in range(len(starts) + 1)]
    note = f"Run {run!r} of {len(runs)}, one after another."
    if run is None and last > max(earlier):
        run = runs[-1]
        note = (
            f"Training started {len(runs)} times. The last start went furthest, and is read; "
            f"{RUN_OPTION} picks another, as in --run 1."
        )
    if run not in runs:
        lacks = "" if run is None else f"has no run {run!r}; it "
        raise InputError(
            f"{what} {lacks}holds {len(runs)} runs, one after another: {listing(runs)}; "
            f"choose one or more with {RUN_OPTION}, as in --run {runs[-1]}"
        )
    chosen = {
        name: readings.take(_starts_before(readings, main.places[starts]) == runs.index(run))
        for name, readings in logged.items()
    }
    return {name: readings for name, readings in chosen.items() if len(readings.steps)}, [note]


def _starts_before(readings: Readings, start_places: Floats) -> Ints:
    """Which run each reading is of. One may precede the main curve's first reading of its run."""
    runs = np.searchsorted(start_places, readings.places, side="right")
    for row in np.flatnonzero(np.diff(runs)):
        if row and readings.steps[row] < readings.steps[row - 1]:
            runs[row] += 1
    return runs


def without_abandoned_tries(logged: Logged, unit: str) -> tuple[Logged, list[str]]:
    """A resumed run logs some steps again, and what any curve said of them before is void."""
    main = logged[main_curve(logged)]
    falls = np.flatnonzero(np.diff(main.steps) < 0) + 1
    if not len(falls) or len(falls) >= len(main.steps) / SHORTEST_RUN or not conflict(main):
        return logged, []
    kept = {}
    for name, readings in logged.items():
        void = np.zeros(len(readings.steps), dtype=bool)
        for place, step in zip(main.places[falls], main.steps[falls], strict=True):
            since = main.places[np.argmax(main.steps >= step)]
            void |= (
                (since <= readings.places) & (readings.places < place) & (readings.steps >= step)
            )
        if not void.all():
            kept[name] = readings.take(~void)
    lost = len(main.steps) - len(kept[main_curve(logged)].steps)
    note = (
        f"Training went back to {unit} {main.steps[falls].min():.12g} and resumed; what it had "
        f"logged from there on is left out ({lost:,} of {len(main.steps):,} readings)."
    )
    return kept, [note]


def conflict(readings: Readings) -> bool:
    """Whether some step was logged with two different values."""
    _, first, codes = np.unique(readings.steps, return_index=True, return_inverse=True)
    return not np.allclose(readings.values[first][codes], readings.values, 1e-12, 0, True)


def latest_try(steps: Floats) -> Bools:
    """The readings that no later one went back over. Consecutive ones at one step all stay."""
    back = np.where(np.diff(steps, prepend=-np.inf) < 0, steps, np.inf)
    return steps < np.append(np.minimum.accumulate(back[::-1])[::-1][1:], np.inf)
