"""From readings as they were logged to the curves of one run.

Steps may count something else than those of training. They may also go back: to the start for a new
run, or to a checkpoint for a resumed one.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from phasescope.core import limits
from phasescope.core.arrays import Bools, Floats, Ints
from phasescope.core.curve_names import is_held_out, is_ours, training_loss
from phasescope.core.errors import InputError
from phasescope.core.history import Curve, History
from phasescope.readers import names
from phasescope.readers.files import itemize
from phasescope.readers.request import RUN_OPTION, check_no_run, choose_run

# A table's column of epochs travels as a curve of this name, until `open_source` has used it.
EPOCH_OF_ROWS = "_epoch"
# Results that arrive late lag a little behind training. Another clock is off by a factor.
_FACTOR = 2
# Steps that go back more often than once in so many readings are shuffled rows.
SHORTEST_RUN = 4
_FAR = 8  # How many times as far a fresh start must be as a loss that carries on.
# With this many readings a step on average, several are the rule and not a resumed run's overlap.
_SEVERAL = 1.5


class Readings(NamedTuple):
    """`places` orders the readings of all curves of a log: row numbers, or times of day."""

    places: Floats
    steps: Floats
    values: Floats

    def take(self, rows: Any) -> Self:
        return type(self)(self.places[rows], self.steps[rows], self.values[rows])


Logged = Mapping[str, Readings]


def users_own(curves: list[str]) -> list[str]:
    """The curves that phasescope's callbacks did not log, or all if there are no others."""
    return [name for name in curves if not is_ours(name)] or curves


def main_curve(logged: Logged) -> str:
    """The curve that follows training most closely, and so tells best what the clock did."""
    curves = users_own([name for name in logged if name != EPOCH_OF_ROWS])
    loss = training_loss(curves)
    return max(curves, key=lambda name: (len(np.unique(logged[name].steps)), name == loss))


def steps_when_written(main: Readings, places: Floats) -> Floats:
    """The step that training had last logged at each place, or NaN before its first reading."""
    return np.r_[np.nan, main.steps][np.searchsorted(main.places, places, side="right")]


def runs_on_another_clock(main: Readings, side: Readings) -> bool:
    """Whether readings that were written among those of training count something else."""
    in_order = np.mean(np.diff(main.steps) >= 0) > 0.75 if len(main.steps) > 1 else False
    written = steps_when_written(main, side.places)
    written = written[~np.isnan(written)]
    if not in_order or not len(written):
        return False
    # Readings that were all appended at the end, each with its step, say nothing by their place.
    if len(np.unique(written)) == 1 and len(np.unique(side.steps)) > 1:
        return False
    last = side.steps.max()
    return bool(_FACTOR * last < written.max() or last > _FACTOR * main.steps.max())


def on_one_clock(logged: Logged) -> tuple[dict[str, Readings], list[str]]:
    """Put every curve on the clock of the main one. Returns a note too."""
    main, moved = logged[main_curve(logged)], {}
    for name, readings in logged.items():
        if runs_on_another_clock(main, readings):
            written = np.nan_to_num(steps_when_written(main, readings.places), nan=main.steps[0])
            # With one reading to each of training's, it does not matter which was logged first.
            in_pairs = len(written) == len(main.steps) and (written[1:] >= main.steps[:-1]).all()
            moved[name] = readings._replace(steps=main.steps if in_pairs else written)
    return {**logged, **moved}, moved_note(list(moved))


def moved_note(curves: list[str]) -> list[str]:
    if not curves:
        return []
    return [
        f"In {itemize(curves)}: the steps are not those of training, so each reading is put at "
        "the training step that was logged last before it."
    ]


def epoch_curve(history: History) -> Curve | None:
    """The epoch at each step, if it was logged and never goes back."""
    name = names.find(history.scalars, names.EPOCH)
    if name is None or history.unit != "step":
        return None
    steps, epochs = history.scalars[name]
    known = np.isfinite(epochs)
    if known.sum() < 2 or (np.diff(epochs[known]) < 0).any():
        return None
    return Curve(steps[known], epochs[known])


def epoch_ends(history: History) -> tuple[float, ...]:
    """Hugging Face logs the epoch with its fraction, and most others as a whole number."""
    if (curve := epoch_curve(history)) is None:
        return ()
    steps, epochs = curve
    if (epochs == np.round(epochs)).all():
        ends = steps[:-1][np.diff(epochs) > 0]
    elif epochs[-1] - epochs[0] <= limits.MAX_SNAPSHOTS:
        whole = np.arange(np.ceil(epochs[0]), np.floor(epochs[-1]) + 1)
        ends = np.round(np.interp(whole, epochs, steps))
    else:
        return ()
    return tuple(np.unique(ends[ends > 0]).tolist())


def history_of_readings(
    logged: Logged, name: str, unit: str, what: str, run: str | None = None
) -> History:
    """Choose among runs that follow one another, and give each step of a curve one value."""
    logged, of_counting = _counted_on(logged) if run is None else (logged, [])
    logged, of_start = _one_start(logged, run, what)
    logged, of_resuming = _without_abandoned_tries(logged, unit)
    logged, of_ending = _without_tests_after_training(logged)
    logged, of_beginning = _with_tests_before_training(logged)
    curves: dict[str, Curve] = {}
    remarks: defaultdict[str, list[str]] = defaultdict(list)
    for key, readings in logged.items():
        if not np.isfinite(readings.values).any():
            remarks["no reading is finite, so it is left out"].append(key)
            continue
        curves[key], said = _curve(readings, unit)
        for remark in said if key != EPOCH_OF_ROWS else ():
            remarks[remark].append(key)
    if not curves.keys() - {EPOCH_OF_ROWS}:
        lost = [key for key in logged if key != EPOCH_OF_ROWS]
        raise InputError(
            f"{what} has only NaN or infinity in {itemize(lost)}, so there is nothing to follow; "
            "check whether the model diverged, or gives every example the same embedding"
        )
    of_curves = [f"In {itemize(keys)}: {remark}." for remark, keys in remarks.items()]
    notes = (*of_counting, *of_start, *of_resuming, *of_beginning, *of_ending, *of_curves)
    return History(name=name, unit=unit, scalars=curves, notes=notes)


def find_curve(curves: list[str], wanted: str, what: str) -> str:
    """Match the whole name, or else its end: W&B calls a column `my-run - loss`."""
    curves = [name for name in curves if name != EPOCH_OF_ROWS]
    if found := wanted if wanted in curves else names.find(curves, [wanted]):
        return found
    if wanted == "loss" and (found := training_loss(curves)):
        return found
    endings = [name for name in curves if name.casefold().endswith(f" - {wanted.casefold()}")]
    if len(endings) != 1:
        raise InputError(f"{what} has no curve {wanted!r}; choose from {itemize(curves, 12)}")
    return endings[0]


def has_several_a_step(readings: Readings) -> bool:
    return len(readings.steps) >= _SEVERAL * len(np.unique(readings.steps)) and conflict(readings)


def _curve(readings: Readings, unit: str) -> tuple[Curve, list[str]]:
    remarks = []
    if conflict(readings):
        kept = latest_try(readings.steps)
        if has_several_a_step(readings.take(kept)):
            remarks.append(f"the readings within one {unit} are averaged")
        else:
            kept &= np.diff(readings.steps, append=np.inf) != 0
        if not kept.all():
            again = f"from {unit} {readings.steps[~kept].min():.12g} some steps were logged twice"
            remarks.append(f"{again}, and the later try is used")
        readings = readings.take(kept)
    _, steps, values = readings
    if not (finite := np.isfinite(values)).all():
        remarks.append(
            f"{np.sum(~finite)} NaN or infinite, from {unit} {steps[~finite].min():.12g}"
        )
    distinct, codes, counts = np.unique(steps, return_inverse=True, return_counts=True)
    means = np.bincount(codes, values, len(distinct)) / counts
    return Curve(distinct, means), remarks


def _without_tests_after_training(logged: Logged) -> tuple[Logged, list[str]]:
    """Hugging Face and Ultralytics may load their best weights at the end, and test them again.

    That reading is logged at the last step, which would then seem as good as the best.
    """
    kept, loss = {}, training_loss(logged)
    for key, readings in logged.items():
        during = readings.take(slice(np.argmax(readings.steps == readings.steps[-1]) + 1))
        is_plain = len(during.steps) > 1 and (np.diff(during.steps) > 0).all()
        only_last_again = (readings.steps[len(during.steps) :] == readings.steps[-1]).all()
        if key not in (loss, EPOCH_OF_ROWS) and is_plain and only_last_again and conflict(readings):
            kept[key] = during
    note = (
        f"In {itemize(kept)}: a second reading at the last step is left out, as a test after "
        "training may be of earlier weights."
    )
    return {**logged, **kept}, [note] if kept else []


@np.errstate(invalid="ignore")  # A run that diverged may have logged infinity.
def _restarts(steps: Floats, values: Floats | None = None) -> Ints:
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


def _counted_on(logged: Logged) -> tuple[Logged, list[str]]:
    """If the loss carries on each time that the steps start over, only the counter was reset."""
    loss = logged[training_loss(logged) or main_curve(logged)]
    starts = _restarts(loss.steps)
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


def _one_start(logged: Logged, run: str | None, what: str) -> tuple[Logged, list[str]]:
    """Of runs that follow one another, numbered from 1, keep the chosen one. Returns a note too."""
    main = logged[main_curve(logged)]
    is_loss = main_curve(logged) == training_loss(logged)
    starts = _restarts(main.steps, main.values if is_loss else None)
    if not len(starts):
        check_no_run(run, what)
        return logged, []
    number, note = choose_start([part.max() for part in np.split(main.steps, starts)], run, what)
    chosen = {
        name: readings.take(_starts_before(readings, main.places[starts]) == number)
        for name, readings in logged.items()
    }
    return {name: readings for name, readings in chosen.items() if len(readings.steps)}, [note]


def choose_start(ends: Sequence[float], run: str | None, what: str) -> tuple[int, str]:
    """The index of the chosen one among runs that went as far as `ends`, and a note.

    If the last went further than all before it, those were false starts, and it is the default.
    """
    runs = [str(number + 1) for number in range(len(ends))]
    if run is None and ends[-1] > max(ends[:-1]):
        return len(runs) - 1, (
            f"Training started {len(runs)} times. The last start went furthest, and is read; "
            f"{RUN_OPTION} picks another, as in --run 1."
        )
    run = choose_run(runs, run, what, apart="one after another")
    return runs.index(run), f"Run {run!r} of {len(runs)}, one after another."


def _starts_before(readings: Readings, start_places: Floats) -> Ints:
    """Which run each reading is of. One may precede the main curve's first reading of its run."""
    runs = np.searchsorted(start_places, readings.places, side="right")
    for row in np.flatnonzero(np.diff(runs)):
        if row and readings.steps[row] < readings.steps[row - 1]:
            runs[row] += 1
    return runs


def _without_abandoned_tries(logged: Logged, unit: str) -> tuple[Logged, list[str]]:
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


def _with_tests_before_training(logged: Logged) -> tuple[Logged, list[str]]:
    """Lightning's sanity check is logged at the first validation's step, but precedes it."""
    began, moved = logged[training_loss(logged) or main_curve(logged)].places[0], {}
    for key, (places, steps, values) in logged.items():
        is_twice = len(steps) > 2 and steps[0] == steps[1] and (np.diff(steps[1:]) > 0).all()
        if is_twice and is_held_out(key) and places[0] <= began and values[0] != values[1]:
            first = 0 if steps[0] > 0 else steps[0] - (steps[2] - steps[1])
            moved[key] = Readings(places, np.r_[first, steps[1:]], values)
    note = (
        f"In {itemize(moved)}: the first reading was taken before training, and is put before it."
    )
    return {**logged, **moved}, [note] if moved else []
