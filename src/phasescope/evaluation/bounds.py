"""The bounds that a run's training data gives, with no held-out rows."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from phasescope.core.errors import InputError
from phasescope.recording import Run, is_run_folder
from phasescope.risk import Design, ExcessRiskBound, TrainingBound

if TYPE_CHECKING:
    from phasescope.training.rademacher import RademacherEstimate


class RunBound(NamedTuple):
    """`scaled_by_data` marks a diagnostic: the class of encoders was not fixed beforehand."""

    bound: ExcessRiskBound
    scaled_by_data: bool
    rademacher: "RademacherEstimate | None"

    def to_json(self) -> dict[str, Any]:
        from_below = self.rademacher and self.rademacher._asdict()
        extras = {"scaled_by_data": self.scaled_by_data, "rademacher_from_below": from_below}
        return self.bound.to_json() | extras


def run_of(source: Any) -> Run | None:
    """The run that a source is, if it is one."""
    if isinstance(source, str | os.PathLike) and is_run_folder(path := Path(source).expanduser()):
        return Run(path)
    return source if isinstance(source, Run) else None


def posterior_bound(
    run: Run | None, k: int, design: Design | None, delta: float
) -> TrainingBound | None:
    """The PAC-Bayes bound. None unless the run trained a posterior."""
    if run is None or not trained_posterior(run):
        return None
    from phasescope.training.posterior import training_bound  # Loads torch.

    return training_bound(run, k=k, design=design, delta=delta)


def trained_posterior(run: Run | None) -> bool:
    """Whether a run used the `pac-bayes` method."""
    config = run.config if run is not None and run.folder.task.exists() else None
    return bool((config or {}).get("method", {}).get("kind") == "pac-bayes")


def theorem_bound(run: Run | None, delta: float, rademacher: bool) -> RunBound | None:
    """The excess risk. None unless Theorem 5.1 or 5.2 covers the run."""
    found = _bound(run, delta, rademacher) if run and run.folder.task.exists() else None
    if rademacher and found is None:
        raise InputError("--rademacher needs a run of the sub-sampled method on a bounded model")
    return found


def _bound(run: Run, delta: float, rademacher: bool) -> RunBound | None:
    from phasescope.training.config import Config
    from phasescope.training.model_class import training_bound

    task = run.task
    description = task["description"]
    if (counts := description.get("class_counts")) is None:
        return None
    config = Config.from_dict(run.config or {})
    if (bound := training_bound(config, task["input_shape"][0], counts, delta)) is None:
        return None
    from_below = None
    if rademacher:
        from phasescope.training.rademacher import estimate_rademacher  # Loads torch.
        from phasescope.training.tasks.labelled import task_of_run

        source = task_of_run(config, run)
        logging.getLogger(__name__).info("Fitting random signs.")
        from_below = estimate_rademacher(config, task=source)
    return RunBound(bound, description.get("scaled_by_data", False), from_below)
