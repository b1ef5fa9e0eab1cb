"""Failures: keeping ours out of a trainer's loop, and losing nothing when its job starts again."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from phasescope.recording import Output, Recorder, Run, is_run_folder

logger = logging.getLogger(__name__)

_RESTART_COUNTS = ("TORCHELASTIC_RESTART_COUNT", "SLURM_RESTART_COUNT")

# Hugging Face's trainer tells no callback that it was interrupted. In a notebook, the recorder
# that it leaves behind would lock the folder against the next attempt.
_OPEN: WeakValueDictionary[Path, Recorder] = WeakValueDictionary()


class Guard:
    """Turns an exception into a warning, once for each kind. Those of a user's hook get through.

    The warnings are logged, since a filter can turn those of `warnings` into exceptions.
    """

    def __init__(self) -> None:
        self._failures: Counter[tuple[str, str]] = Counter()
        self._users_own: Exception | None = None

    @contextmanager
    def losing(self, what: str, step: int, *, refuse: Any = ()) -> Iterator[None]:
        """Run a block whose failure costs `what`. Exceptions of the type `refuse` are raised."""
        try:
            yield
        except Exception as error:
            if error is self._users_own or isinstance(error, refuse):
                raise
            kind = what, type(error).__name__
            self._failures[kind] += 1
            if self._failures[kind] == 1:
                message = "phasescope could not record %s at step %d, and training goes on. %s: %s"
                logger.warning(message, what, step, kind[1], error)
                logger.debug("The failure's traceback:", exc_info=True)

    def passing(self, hook: Callable[[Any], object] | None) -> Callable[[Any], object] | None:
        """A user's hook, wrapped so that it can still end the training by raising."""
        if hook is None:
            return None

        def call(news: Any) -> None:
            try:
                hook(news)
            except Exception as error:
                self._users_own = error
                raise

        return call

    def sum_up(self) -> None:
        """Say how often the failures recurred."""
        for (what, kind), times in self._failures.items():
            if times > 1:
                logger.warning("phasescope failed %d times to record %s (%s).", times, what, kind)
        self._failures.clear()


def open_recorder(
    path: Path, step: int, *, ours: bool, overwrite: bool, **options: Any
) -> Recorder:
    """Resume the run at `step`, or start it. `ours` says that the caller made what is in `path`.

    A retry from step 0 must neither fail nor lose anything, so the earlier attempt is moved aside.
    """
    home = path.resolve()
    if abandoned := _OPEN.get(home):
        abandoned.close()
    restarted = any(os.environ.get(name, "0") not in ("", "0") for name in _RESTART_COUNTS)
    if step == 0 and not overwrite and (ours or restarted) and is_run_folder(home):
        run = Run(home)
        overwrite = ours and set(run.steps) <= {0} and not run.scalars
        if not overwrite:
            _move_aside(home)
    recorder = _OPEN[home] = Recorder(
        path, writes=True, resume=step > 0, overwrite=overwrite and step == 0, **options
    )
    recorder.rewind(step)
    return recorder


def _move_aside(home: Path) -> None:
    Output(home).close()  # Refuses a folder that another writer is using.
    places = (home.with_name(f"{home.name}-attempt-{number}") for number in count(1))
    place = home.rename(next(place for place in places if not place.exists()))
    logger.warning("Training has started afresh, so the run in %s was moved to %s.", home, place)
