"""The bounds that the training data of our trainer's runs gives, with no held-out rows."""

import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from phasescope.core.errors import InputError
from phasescope.recording import Run, is_run_folder
from phasescope.risk import Design, ExcessRiskBound, TrainingBound


def trained_run(source: Any) -> Run | None:
    """The run of our trainer that a source is, if it is one."""
    if isinstance(source, str | os.PathLike) and is_run_folder(path := Path(source).expanduser()):
        source = Run(path)
    return source if isinstance(source, Run) and source.folder.task.exists() else None


def posterior_bound(
    run: Run | None, k: int, design: Design | None, delta: float
) -> TrainingBound | None:
    """The PAC-Bayes bound. None unless the run trained a posterior."""
    if run is None or not trained_posterior(run):
        return None
    from phasescope.training.posterior import training_bound  # Loads torch.

    return training_bound(run, k=k, design=design, delta=delta)


def trained_posterior(run: Run) -> bool:
    """Whether a run used the `pac-bayes` method."""
    return bool((run.config or {}).get("method", {}).get("kind") == "pac-bayes")


def theorem_bound(run: Run | None, delta: float, rademacher: bool) -> ExcessRiskBound | None:
    """The excess risk. None unless Theorem 5.1 or 5.2 covers the run."""
    found = _bound(run, delta, rademacher) if run is not None else None
    if rademacher and found is None:
        raise InputError("--rademacher needs a run of the sub-sampled method on a bounded model")
    return found


def _bound(run: Run, delta: float, rademacher: bool) -> ExcessRiskBound | None:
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
    scaled = description.get("scaled_by_data", False)
    return replace(bound, scaled_by_data=scaled, rademacher_from_below=from_below)
