"""Theorem 5.2's empirical Rademacher term, estimated from below by fitting random signs."""

from tempfile import TemporaryDirectory

import numpy as np
import torch

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.recording.embedding import embed_inputs
from phasescope.risk import tuple_risk
from phasescope.risk.checks import check_count
from phasescope.risk.theorems import RademacherEstimate
from phasescope.training.config import Config
from phasescope.training.config.sections import SubSampledMethod
from phasescope.training.interfaces import generator
from phasescope.training.kinds import build_task
from phasescope.training.launch import train
from phasescope.training.model_class import training_loss
from phasescope.training.tasks.labelled import LabelledTask
from phasescope.training.trainer_files import load_encoder


def estimate_rademacher(
    config: Config, draws: int = 3, task: LabelledTask | None = None
) -> RademacherEstimate:
    """E sup_f (1/T)·Σ σ_t·ℓ_t(f) on the config's own tuples, at the cost of one run a draw.

    The zero map's score is taken off. Its mean is 0, so that changes nothing but the noise.
    """
    check_count("the number of draws", draws, least=2)
    method = config.method
    if not isinstance(method, SubSampledMethod):
        raise InputError(f"only sub-sampled runs have a Rademacher term, not {method.kind} runs")
    source = task or build_task(config)
    assert isinstance(source, LabelledTask)
    tuples, loss = source.tuples, training_loss(method)
    assert tuples is not None
    zero_map = loss(np.zeros((1, method.k))).item()
    quiet = config.updated({"record.every": config.epochs})

    def fit(signs: Floats) -> float:
        signed = LabelledTask(quiet, source.rows, tuples, weights=-signs)
        with TemporaryDirectory() as folder:
            encoder = load_encoder(train(quiet, folder, task=signed))
        z = embed_inputs(encoder, torch.from_numpy(source.rows.inputs))
        score = sum(
            sign * np.mean(signs == sign) * (tuple_risk(z, chosen, loss) - zero_map)
            for sign in (-1, 1)
            if len(chosen := tuples[signs == sign])
        )
        return max(float(score), 0.0)

    signs = generator(config.seed, "signs").choice(
        np.array([-1, 1], np.float32), (draws, len(tuples))
    )
    scores = np.array([fit(row) for row in signs])
    return RademacherEstimate(float(scores.mean()), float(scores.std(ddof=1) / draws**0.5), draws)
