"""Short training runs on arrays, through the one loop, of which only the scores are kept."""

import math
from collections.abc import Mapping
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import torch

from phasescope import risk
from phasescope.core.arrays import Floats, Ints
from phasescope.core.probe import Labels, Probe
from phasescope.recording.embedding import embed_inputs
from phasescope.training import load_encoder, train
from phasescope.training.config import Config, load_config
from phasescope.training.config.sections import TupleMethod
from phasescope.training.model_class import training_loss
from phasescope.training.tasks.labelled import LabelledRows, LabelledTask

STEPS_A_CHECK = 50  # Between looks at whether the loss is low enough to stop.


def rows_of(inputs: Floats, labels: Ints, tests: Floats, test_labels: Ints) -> LabelledRows:
    probe = Probe.of(labels=test_labels)
    return LabelledRows(inputs.astype("float32"), Labels.of(labels), tests.astype("float32"), probe)


def configured(settings: Mapping[str, Any], examples: int, steps: int) -> Config:
    """The preset with these settings, for about `steps` updates on that many rows or tuples."""
    config = load_config("u-statistic", {"device": "cpu", "threads": 1, **settings})
    steps_per_epoch = max(1, examples // config.batch_size)
    rarely = {"record.checkpoint_every": steps, "record.weights_every": steps}
    every = {"record.every": STEPS_A_CHECK / steps_per_epoch}
    return config.updated({"epochs": math.ceil(steps / steps_per_epoch), **every, **rarely})


def fit(config: Config, task: LabelledTask, stop_below: float = 0.0) -> dict[str, float]:
    """Train, and score the result on its own objective and on all held-out tuples."""
    assert isinstance(config.method, TupleMethod)
    k, loss, rows = config.method.k, training_loss(config.method), task.rows
    losses: list[float] = []
    with TemporaryDirectory() as folder:
        run = train(
            config,
            folder,
            task=task,
            on_progress=lambda now: losses.append(now.loss),
            until=lambda epoch, z: bool(losses) and fmean(losses[-STEPS_A_CHECK:]) < stop_below,
        )
        held_out, z = run[-1], embed_inputs(load_encoder(run), torch.from_numpy(rows.inputs))
    if task.tuples is None:
        trained = risk.u_statistic(z, rows.labels, k, loss)
    else:
        trained = risk.tuple_risk(z, task.tuples, loss)
    tested = risk.u_statistic(held_out, rows.probe.labels, k, loss)
    zero_one = risk.u_statistic(held_out, rows.probe.labels, k, "zero-one")
    return {"train": trained, "test": tested, "gap": tested - trained, "zero_one": zero_one}


def over_seeds(scores: list[dict[str, float]]) -> dict[str, list[float]]:
    return {name: [one[name] for one in scores] for name in scores[0]}
