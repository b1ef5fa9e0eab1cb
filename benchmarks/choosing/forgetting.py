"""Whether `merge` gives a tuned all-MiniLM-L6-v2 back what it forgot.

    python benchmarks/choosing/forgetting.py DATA RUN [--seed N]

DATA is as for train_runs.py, and RUN is a new folder. The top layer is tuned on 10 intents of
Banking77. The second probe holds 20 other intents. The truth is on other rows of each.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from merging import neighbour_accuracy
from minilm import NAME
from recipes import FORGETTING, Recipe
from sentence_transformers import SentenceTransformer
from tasks import load_task
from train_runs import Learner

import phasescope as ps

RECIPE = Recipe(FORGETTING, "minilm", 150, 5e-4, batch=32, classes=10)
EVERY = 30


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--seed", type=int, default=9400)
    arguments = parser.parse_args()
    task, rng = load_task(RECIPE.task, arguments.data), np.random.default_rng(arguments.seed)
    torch.manual_seed(arguments.seed)
    model, (probe_rows, truth_rows, rows) = task.build(), task.split(rng)
    learner = Learner(RECIPE, task, model, rows, rng)
    for step in range(1, RECIPE.steps + 1):
        learner.step(step)
        if step % EVERY == 0:
            model.save(str(arguments.run / f"checkpoint-{step}"), create_model_card=False)

    def parts(rows):
        is_tuned = task.labels[rows].numpy() < RECIPE.classes
        return {"task": rows[is_tuned], "general": rows[~is_tuned]}

    probes = {
        name: ps.Examples(task.texts[rows].tolist(), task.labels[rows])
        for name, rows in parts(probe_rows).items()
    }
    merged = ps.merge(arguments.run, probes, base=NAME, out=arguments.run / "merged")
    print(merged)
    for source in (NAME, merged.best, merged.path):
        encoder = SentenceTransformer(source, device="cpu")
        for name, rows in parts(truth_rows).items():
            z = encoder.encode(task.texts[rows].tolist(), convert_to_tensor=True)
            print(f"{source}, {name}: {neighbour_accuracy(z, task.labels[rows], len(rows)):.3f}")


if __name__ == "__main__":
    main()
