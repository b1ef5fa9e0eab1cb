"""Are the suspects really wrong, and does it help to train again without them?

    python benchmarks/choosing/suspects.py DATA [TASK ...] [--seed N]

DATA is as for train_runs.py. A share of the training labels is moved to another class, or of the
documents to another query. Each line gives the share of rows that are listed, and how many of those
are wrong: by us, by us from the untuned model alone, and by cleanlab. It ends with the true quality
at the advised step, before and after training again without our suspects.

cleanlab (pip install cleanlab) gets out-of-sample probabilities from cross-validation, as its
tutorials advise: from three classifiers with the run's own network, each stopped at its best loss
on the fold that it did not see; or for MiniLM from five logistic regressions on its embeddings.
It has no method for pairs.
"""

import argparse
import tempfile
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from cleanlab.filter import find_label_issues
from recipes import HEALTHY, Recipe
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from tasks import load_task
from torch import nn
from train_runs import Learner, probe_of
from truth import TrueReciprocalRank, TrueRisk

import phasescope as ps
from phasescope.analysis.suspects import doubts_of

RECIPES = {
    "fashion": Recipe(HEALTHY, "fashion", 800, 1e-3, rows=4000),
    "words": Recipe(HEALTHY, "words", 480, 5e-3, batch=256, rows=8000),
    "cifar": Recipe(HEALTHY, "cifar", 480, 2e-3, batch=96, rows=8000),
    "minilm": Recipe(HEALTHY, "minilm", 48, 3e-4, "linear", batch=32, rows=1000),
    "halves": Recipe(HEALTHY, "halves", 640, 1e-3, rows=5000),
    "word-pairs": Recipe(HEALTHY, "words", 480, 5e-3, rows=5000),
    "minilm-pairs": Recipe(HEALTHY, "minilm", 32, 3e-4, "linear", batch=32, rows=600),
}
SHARES = 0, 0.1, 0.3
SIXTEENTHS = 0, 1, 2, 4, 8, 16


class BothSides(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, pairs):
        return self.model(torch.cat([pairs[:, 0], pairs[:, 1]]))


def paired_by_class(task, parts):
    """Each text's document is another of its class, from the same part of the data."""
    labels, mates = task.labels.numpy(), np.arange(len(task.labels))
    for rows in parts:
        for label in np.unique(labels):
            own = rows[labels[rows] == label]
            mates[own] = np.roll(own, 1)
    inputs = torch.stack([task.inputs, task.inputs[mates]], dim=1)
    return replace(task, inputs=inputs, labels=None, build=lambda: BothSides(task.build()))


def spoilt(task, rows, rng):
    """The task, with these rows made wrong."""
    if task.labels is None:
        inputs, half = task.inputs.clone(), task.inputs.shape[1] // 2
        inputs[rows, half:] = inputs[np.roll(rows, 1), half:]
        return replace(task, inputs=inputs)
    labels, classes = task.labels.clone(), int(task.labels.max()) + 1
    labels[rows] = (labels[rows] + torch.from_numpy(rng.integers(1, classes, len(rows)))) % classes
    return replace(task, labels=labels)


def train(recipe, task, parts, seed, truth, *, check):
    """The truth at the advised step and, with `check`, who lists which of the training rows."""
    torch.manual_seed(seed)
    (probe, others, rows), weights, lists = parts, {}, {}
    learner = Learner(recipe, task, task.build(), rows, np.random.default_rng(seed))
    with tempfile.TemporaryDirectory() as folder:
        with ps.Recorder(folder, probe=probe_of(task, probe), watch=False) as run:
            sample = check and run.training_sample(probe_of(task, rows))
            for step in range(recipe.steps + 1):
                if step:
                    learner.step(step)
                if 16 * step / recipe.steps in SIXTEENTHS:
                    weights[step] = deepcopy(learner.model.state_dict())
                    run.record(step, learner.embed(probe))
                    if sample:
                        sample.record(step, learner.embed(rows))
        result = ps.analyze(folder)
        if check:
            seen, criterion = result.history.training.sample, result.measurements.criterion
            lists["ours"] = [one.row for one in result.training_data.suspects.listed]
            lists["untuned"] = doubts_of(seen.probe, [seen.snapshots[0]], criterion).suspects
    learner.model.load_state_dict(weights[result.keep.step])
    return truth(learner.embed(others)), lists


def by_cleanlab(recipe, task, rows, seed):
    labels = task.labels[rows].numpy()
    if recipe.task == "minilm":
        with torch.no_grad():
            z = task.build().eval()(task.inputs[rows]).numpy()
        model = LogisticRegression(C=10, max_iter=400)
        predicted = cross_val_predict(model, z, labels, cv=5, method="predict_proba")
        return np.flatnonzero(find_label_issues(labels, predicted, n_jobs=1))
    predicted = np.zeros((len(rows), labels.max() + 1))
    recipe = replace(recipe, classifier=True, steps=recipe.steps * 2 // 3)
    for seen, unseen in StratifiedKFold(3).split(rows, labels):
        learner = Learner(recipe, task, task.build(), rows[seen], np.random.default_rng(seed))
        best = np.inf
        for step in range(1, recipe.steps + 1):
            learner.step(step)
            if step % (recipe.steps // 8) == 0:
                logits = learner.head(learner.embed(rows[unseen])).detach()
                if (loss := nn.functional.cross_entropy(logits, task.labels[rows[unseen]])) < best:
                    best, predicted[unseen] = loss, logits.softmax(dim=1).numpy()
    return np.flatnonzero(find_label_issues(labels, predicted, n_jobs=1))


def trial(name, share, data, seed):
    recipe, rng = RECIPES[name], np.random.default_rng(seed)
    task = load_task(recipe.task, data)
    probe, others, rows = task.split(rng)
    rows = rows[: recipe.rows]
    if name.endswith("-pairs"):
        others = others[: len(others) - len(others) % len(probe)]
        task = paired_by_class(task, (probe, others, rows))
    is_wrong = rng.random(len(rows)) < share
    task = spoilt(task, rows[is_wrong], rng)
    if task.labels is None:
        truth = TrueReciprocalRank(len(probe))
    else:
        truth = TrueRisk(task.labels[others].numpy(), rng)
    before, lists = train(recipe, task, (probe, others, rows), seed, truth, check=True)
    if task.labels is not None:
        lists["cleanlab"] = by_cleanlab(recipe, task, rows, seed)
    line = f"{name:10} {share:4.0%}"
    for who, listed in lists.items():
        right = f"{is_wrong[listed].mean():4.0%}" if share and len(listed) else "   –"
        line += f" | {who} {len(listed) / len(rows):6.1%} {right}"
    if share:
        parts = probe, others, np.delete(rows, lists["ours"])
        after, _ = train(recipe, task, parts, seed, truth, check=False)
        line += f" | {truth.name} {before:.3f} to {after:.3f}"
    return line


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("tasks", nargs="*", default=RECIPES)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_flush_denormal(True)
    for name in options.tasks:
        for share in SHARES:
            print(trial(name, share, options.data, options.seed), flush=True)


if __name__ == "__main__":
    main()
