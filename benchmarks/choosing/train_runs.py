"""Train the runs on which judge.py tests the advice.

    python benchmarks/choosing/train_runs.py DATA RUNS [NAME ...] [--seed N]

DATA holds `fashion-mnist/` (its IDX files), `cifar10/` (its batches) and `banking77/` (train.csv
and test.csv). Each run becomes the run folder RUNS/NAME, with its truth in RUNS/NAME.truth.json.
It takes about a quarter of an hour on one core, and goes on where it stopped.
"""

import argparse
import json
import math
import time
from pathlib import Path

import numpy as np
import torch
from recipes import FURTHER, RECIPES, Recipe
from tasks import load_task
from torch import nn
from torch.nn.functional import cross_entropy, normalize
from truth import TrueReciprocalRank, TrueRisk

import phasescope as ps
from phasescope.core.probe import Probe, Retrieval

WARM_UP = 0.05
CYCLES = 4  # Of a schedule with warm restarts.
TEMPERATURE = 0.1
TRAINING_SAMPLE = 2000  # So many of the training rows are recorded too.
ALL_RECIPES = RECIPES | FURTHER


def supcon(z, labels):
    z, itself = normalize(z), torch.eye(len(z))
    log_shares = (z @ z.T / TEMPERATURE - 1e4 * itself).log_softmax(dim=1)
    positives = (labels[:, None] == labels).float() - itself
    counts = positives.sum(dim=1)
    return -((log_shares * positives).sum(dim=1) / counts.clamp(min=1))[counts > 0].mean()


def rate(recipe, step):
    done = step / recipe.steps
    factor = {
        "restarts": (1 + math.cos(math.pi * ((step - 1) * CYCLES / recipe.steps % 1))) / 2,
        "constant": 1,
        "cosine": (1 + math.cos(math.pi * done)) / 2,
        "linear": min(done / WARM_UP, (1 - done) / (1 - WARM_UP)),
        "drops": 0.2 ** ((done > 0.5) + (done > 0.75)),
    }[recipe.schedule]
    return recipe.lr * factor * (recipe.fault.size if fault_at(recipe, step) == "blown-up" else 1)


def fault_at(recipe, step):
    return recipe.fault.kind if recipe.fault and step >= recipe.fault.step else None


class Learner:
    """A model with its optimizer and its training rows."""

    def __init__(self, recipe, task, model, rows, rng):
        self.recipe, self.task, self.model, self.rng = recipe, task, model, rng
        if recipe.classes:
            rows = rows[task.labels[rows].numpy() < recipe.classes]
        self.rows, self.labels, self.head = rows[: recipe.rows], task.labels, nn.Identity()
        if recipe.wrong:
            guesses = torch.randint_like(task.labels, int(task.labels.max()) + 1)
            self.labels = torch.where(torch.rand(len(guesses)) < recipe.wrong, guesses, task.labels)
        if recipe.classifier:
            self.head = nn.Linear(self.embed(rows[:2]).shape[1], int(task.labels.max()) + 1)
        parameters = [*model.parameters(), *self.head.parameters()]
        self.optimizer = (
            torch.optim.SGD(parameters, momentum=0.9, weight_decay=1e-4)
            if recipe.optimizer == "sgd"
            else torch.optim.AdamW(parameters, fused=True)
        )

    @torch.no_grad()
    def embed(self, rows):
        return self.model.eval()(self.task.inputs[rows])

    def loss(self, z, labels):
        if labels is None:
            queries, documents = normalize(z).chunk(2)
            return cross_entropy(queries @ documents.T / TEMPERATURE, torch.arange(len(queries)))
        return cross_entropy(self.head(z), labels) if self.recipe.classifier else supcon(z, labels)

    def step(self, step):
        fault, rows = fault_at(self.recipe, step), self.rows
        if fault == "narrowed":
            rows = rows[self.labels[rows].numpy() < self.recipe.fault.size]
        batch = self.rng.choice(rows, self.recipe.batch, replace=False)
        labels = None if self.labels is None else self.labels[batch]
        if fault == "shuffled":
            labels = labels[torch.randperm(len(labels))]
        if fault == "merged":
            labels = torch.where(labels == 8, 1, labels)
        z = self.model.train()(self.task.inputs[batch])
        if fault == "collapse":
            distances = 1 - normalize(z) @ normalize(z).T
            loss = distances[labels[:, None] == labels].mean() / TEMPERATURE
        else:
            loss = self.loss(z, labels)
        self.optimizer.param_groups[0]["lr"] = lr = rate(self.recipe, step)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return {"loss": loss.item(), "lr": lr}


def probe_of(task, rows, labels=None):
    """`labels` are those of the whole task, where they are not the true ones."""
    if task.labels is None:
        return Probe(retrieval=Retrieval.of(len(rows), len(rows)))
    labels = (task.labels if labels is None else labels)[rows]
    if task.texts is None:
        return Probe.of(labels=labels)
    return Probe.of(labels=task.class_names[labels.numpy()], ids=task.texts[rows])


def train(name, data, runs, first_seed):
    recipe, seed = ALL_RECIPES[name], first_seed + list(ALL_RECIPES).index(name)
    task, rng = load_task(recipe.task, data), np.random.default_rng(seed)
    torch.manual_seed(seed)
    model, (probe_rows, truth_rows, rows) = task.build(), task.split(rng)
    if recipe.pretraining:
        before = Recipe("healthy", recipe.task, recipe.pretraining, max(recipe.lr, 1e-3))
        learner = Learner(before, task, model, rows, rng)
        for step in range(before.steps):
            learner.step(step)

    learner, values = Learner(recipe, task, model, rows, rng), {}
    if task.labels is None:
        labels, truth = None, TrueReciprocalRank(len(probe_rows))
    else:
        labels, truth = task.labels[probe_rows], TrueRisk(task.labels[truth_rows].numpy(), rng)
    probe, parts, seen = probe_of(task, probe_rows), {}, learner.rows[:TRAINING_SAMPLE]
    if recipe.two_probes:
        is_trained = labels.numpy() < recipe.classes
        parts = {"task": is_trained, "general": ~is_trained}
        probe = {name: probe_of(task, probe_rows[part]) for name, part in parts.items()}
    with ps.Recorder(runs / name, probe=probe, watch=False, overwrite=True) as recorder:
        sample = recorder.training_sample(probe_of(task, seen, learner.labels))
        for step in range(recipe.steps + 1):
            if step:
                recorder.log(step, **learner.step(step))
            if step % (recipe.steps // recipe.snapshots):
                continue
            # The validation loss is taken on the probe, so both ways to choose see the same rows.
            z = learner.embed(probe_rows)
            snapshot = {name: z[part] for name, part in parts.items()} or z
            recorder.record(step, snapshot, val_loss=learner.loss(z, labels).item())
            sample.record(step, learner.embed(seen))
            values[step] = truth(learner.embed(truth_rows))
            if recipe.checkpoints:
                checkpoint = runs / f"{name}-checkpoints" / f"checkpoint-{step}"
                model.save(str(checkpoint), create_model_card=False)
                recorder.note_checkpoint(step, checkpoint)
    fault = recipe.fault and {**recipe.fault._asdict(), "shows_in": recipe.fault.shows_in}
    facts = {"kind": recipe.kind, "fault": fault, "measure": truth.name}
    return facts | {"steps": list(values), "values": list(values.values())}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("names", nargs="*", default=ALL_RECIPES)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first recipe")
    arguments = parser.parse_args()
    torch.set_flush_denormal(True)  # Adam's moments of dead units would slow each step.
    for name in arguments.names:
        if not (file := arguments.runs / f"{name}.truth.json").exists():
            start = time.process_time()
            facts = train(name, arguments.data, arguments.runs, arguments.seed)
            file.write_text(json.dumps(facts))
            print(f"{name}: {time.process_time() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
