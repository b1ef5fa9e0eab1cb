"""What a `pac-bayes` run gives: encoders drawn from its posterior, and the bound on their risk."""

import math
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from torch import nn

from phasescope.core.arrays import Floats, Ints
from phasescope.core.errors import InputError
from phasescope.recording import Run
from phasescope.risk.estimate import Design
from phasescope.risk.pac_bayes import TrainingBound, pac_bayes_bound
from phasescope.training.config import Config
from phasescope.training.config.sections import PacBayesMethod, RandomisedModel
from phasescope.training.kinds import build_method, load_weights
from phasescope.training.methods.bound_minimiser import PacBayes
from phasescope.training.models.randomised import SCALES, apply_layers
from phasescope.training.tasks.labelled import task_of_run
from phasescope.training.trainer_files import TrainerState, stored_config

_ROWS_AT_ONCE = 4096


def training_bound(
    run: Run | str | Path,
    *,
    k: int | None = None,
    design: Design | None = None,
    delta: float = 0.05,
    draws: int = 2000,
) -> TrainingBound:
    """The PAC-Bayes bound of a run at its last checkpoint. It reads the training data again.

    Args:
        k: Negatives in a tuple. By default, as in training.
        design: How the rows were sampled. None gives a bound that holds under both designs.
        delta: The chance that the bound is false.
        draws: Sets of weights to estimate the training risk from.
    """
    run = run if isinstance(run, Run) else Run(run)
    config, method = stored_config(run), _load(run)
    task = task_of_run(config, run)
    inputs = torch.from_numpy(task.rows.inputs)
    features = torch.cat([method.encoder.features(part) for part in inputs.split(_ROWS_AT_ONCE)])

    def embed(rows: Ints, rng: np.random.Generator) -> Floats:
        return apply_layers(_draw(method, rng), features[torch.from_numpy(rows)]).numpy()

    return pac_bayes_bound(
        embed,
        task.rows.labels,
        float(deepcopy(method.posterior).double().divergence()),
        k=method.settings.k if k is None else k,
        design=design,
        delta=delta,
        prior_cost=prior_cost(config),
        draws=draws,
    )


def draw_encoders(run: Run | str | Path, count: int, seed: int = 0) -> list[nn.Module]:
    """Encoders with weights drawn from the run's posterior. The bound is on their mean risk."""
    method, rng = _load(run if isinstance(run, Run) else Run(run)), np.random.default_rng(seed)
    encoders: list[nn.Module] = [deepcopy(method.encoder).eval() for _ in range(count)]
    for encoder in encoders:
        for weight, values in zip(encoder.parameters(), _draw(method, rng), strict=True):
            weight.copy_(values)
    return encoders


def prior_cost(config: Config) -> float:
    """The nats that pay for choosing the settings of the model after seeing the data.

    Every choice of them has a weight, and the weights sum to at most 1. A whole number n ≥ 1 has
    the weight 1/(n(n + 1)).
    """
    model = config.model
    assert isinstance(model, RandomisedModel)
    numbers = (len(model.hidden) + 1, *model.hidden, (model.output or 0) + 1)
    edges, centres, scales = 2, 3, 1 if model.prior == "zero" else SCALES
    return math.log(edges * centres * scales) + sum(math.log(n * (n + 1)) for n in numbers)


def _load(run: Run) -> PacBayes:
    config = stored_config(run)
    if not isinstance(config.method, PacBayesMethod):
        raise InputError(f"{run.path} has no posterior; train the pac-bayes preset for one")
    method = build_method(config, tuple(run.task["input_shape"]), load_initial=False)
    assert isinstance(method, PacBayes)
    load_weights(method, TrainerState.read(run.folder.checkpoint).weights, run.folder.checkpoint)
    return method.requires_grad_(False)


def _draw(method: PacBayes, rng: np.random.Generator) -> list[torch.Tensor]:
    return method.weights(torch.from_numpy(rng.standard_normal(method.noise.shape[1], np.float32)))
