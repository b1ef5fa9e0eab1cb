"""Runs whose true quality rises with a known strength."""

import numpy as np

from phasescope.analysis.scoring import scorer_for
from phasescope.analysis.series import ScoreSeries
from phasescope.core.criterion import Criterion
from phasescope.core.history import History
from phasescope.core.probe import Probe


def series(strengths, rows=200, classes=5, seed=0, memory=0.95):
    """Labels and snapshots. A strength is one number, or one for each class."""
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    noise, snapshots = rng.normal(size=(rows, 8)), []
    for strength in strengths:
        noise = memory * noise + (1 - memory**2) ** 0.5 * rng.normal(size=noise.shape)
        centres = 3 * np.eye(classes, 8) * np.reshape(strength, (-1, 1))
        snapshots.append(centres[labels] + noise)
    return labels, snapshots


def scored(strengths, **options):
    """Steps 0, 10, 20 and so on, their scores, and the basis."""
    labels, snapshots = series(strengths, **options)
    basis = scorer_for(Probe.of(labels=labels), snapshots[0], Criterion(metric="risk"))
    return 10.0 * np.arange(len(snapshots)), [basis.score(z) for z in snapshots], basis


def over_time(steps, scores, scorer, **known):
    """The series of these scores, of which None stands for a snapshot that was not finite."""
    finite = {step: score for step, score in zip(steps.tolist(), scores, strict=True) if score}
    history = History("run", steps=np.array([*finite]), **known)
    broken = tuple(step for step in steps.tolist() if step not in finite)
    return ScoreSeries(scorer, history, finite.get, lambda: finite, broken)
