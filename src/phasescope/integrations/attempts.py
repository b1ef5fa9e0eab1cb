"""Getting the run folder when training starts, also when an earlier attempt has used it."""

import logging
import os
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


def was_restarted() -> bool:
    """Whether torchrun or Slurm has started this job again."""
    return any(os.environ.get(name, "0") not in ("", "0") for name in _RESTART_COUNTS)


def open_recorder(
    path: Path, step: int, *, ours: bool, overwrite: bool, **options: Any
) -> Recorder:
    """Resume the run at `step`, or start it. `ours` says that the caller made what is in `path`.

    A retry from step 0 must neither fail nor lose anything, so the earlier attempt is moved aside.
    """
    home = path.resolve()
    if abandoned := _OPEN.get(home):
        abandoned.close()
    if step == 0 and not overwrite and (ours or was_restarted()) and is_run_folder(home):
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
