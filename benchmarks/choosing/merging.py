"""Test `merge` on small real runs, against the truth on rows that are not in the probe.

    python benchmarks/choosing/merging.py DATA RUNS [NAME ...] [--seed N] [--select risk]

DATA is as for train_runs.py. Each run's 20 checkpoints are saved in RUNS/NAME, and its figures in
RUNS/NAME.METRIC.json. It goes on where it stopped. The runs of CIFAR-10 and MiniLM are slower, and
are made only if they are named.
"""

import argparse
import json
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from recipes import RECIPES, Recipe
from tasks import load_task
from torch.nn.functional import normalize
from train_runs import Learner
from truth import TrueReciprocalRank, TrueRisk

import phasescope as ps

CHECKPOINTS = 20
VARIANTS = {
    "fashion": "cosine constant hot slow sgd-drops small-batch classifier plateau few-noisy few "
    "forgets narrowed blown-up",
    "words": "cosine constant linear drops classifier few-noisy forgets shuffled",
    "halves": "cosine constant plateau few",
}
NAMES = [f"{task}-{one}" for task, variants in VARIANTS.items() for one in variants.split()]


def train(recipe, task, rows, rng, folder):
    """Save the start as base.pt, and the checkpoints beside it."""
    model = task.build()
    if recipe.pretraining:
        before = Recipe("healthy", recipe.task, recipe.pretraining, max(recipe.lr, 1e-3))
        learner = Learner(before, task, model, rows, rng)
        for step in range(before.steps):
            learner.step(step)
    (folder / "checkpoints").mkdir(parents=True, exist_ok=True)
    start = {name: value.clone() for name, value in model.state_dict().items()}
    learner = Learner(recipe, task, model, rows, rng)
    for step in range(1, recipe.steps + 1):
        learner.step(step)
        if step % (recipe.steps // CHECKPOINTS) == 0:
            torch.save(model.state_dict(), folder / "checkpoints" / f"step-{step}.pt")
    torch.save(start, folder / "base.pt")


def probe_of(task, rows):
    """The tasks' inputs are tensors, so the probe's texts are the numbers of their rows."""
    if task.labels is None:
        return ps.Examples(queries=[f"q {r}" for r in rows], documents=[f"d {r}" for r in rows])
    return ps.Examples([f"x {row}" for row in rows], task.labels[rows])


def embed(task, model, texts):
    z = model(task.inputs[[int(text[2:]) for text in texts]])
    return z if task.labels is not None else z.chunk(2)[texts[0][0] == "d"]


def neighbour_accuracy(z, labels, size):
    """The weighted vote of 20 neighbours for a row's class, in sets as large as the probe."""
    count = len(z) // size * size
    z, labels = normalize(z[:count]).view(-1, size, z.shape[1]), labels[:count].view(-1, size)
    near, rows = (z @ z.mT - 9 * torch.eye(size)).topk(20)
    same = labels.gather(1, rows.flatten(1)).view(rows.shape) == labels[..., None]
    return ((near / 0.05).softmax(dim=2) * same).sum(dim=2).mean().item()


def judge(task, probe_rows, truth_rows, folder, seed, select):
    """The true gains over the advised checkpoint, in the default metric and in the risk."""
    with tempfile.TemporaryDirectory() as out:
        merged = ps.merge(
            folder / "checkpoints",
            probe_of(task, probe_rows),
            task.build,
            out=Path(out, "merged"),
            base=folder / "base.pt",
            embed=lambda model, texts: embed(task, model, texts),
            batch_size=1000,
            select=select,
        )
        shipped = torch.load(merged.path)
    files = sorted((folder / "checkpoints").iterdir(), key=lambda file: int(file.stem[5:]))
    model, labels = task.build().eval(), None if task.labels is None else task.labels[truth_rows]
    risk = None if labels is None else TrueRisk(labels.numpy(), np.random.default_rng(seed))

    @torch.no_grad()
    def truth(*states):
        model.load_state_dict({n: sum(s[n] for s in states) / len(states) for n in states[0]})
        z = model(task.inputs[truth_rows])
        if labels is None:
            return np.array([TrueReciprocalRank(len(probe_rows))(z), np.nan])
        return np.array([neighbour_accuracy(z, labels, len(probe_rows)), -risk(z)])

    advised = torch.load(merged.best)
    rivals = {
        "merge": truth(shipped),
        "last five": truth(*map(torch.load, files[-5:])),
        "half base": truth(advised, torch.load(folder / "base.pt")),
    }
    before, gains = truth(advised), {}
    for name, values in rivals.items():
        gains[name], gains[f"{name}, risk"] = (values - before).tolist()
    tried = sum(len(one.shares) > 1 for one in merged.contest.rivals)
    claimed = -merged.contest.scorer.criterion.sign * merged.gain.estimate
    return gains | {"said": merged.gain.effect, "claimed": claimed, "tried": tried}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--seed", type=int, default=9400)
    parser.add_argument("--select", choices=["risk"], help="leaves out the runs without labels")
    arguments, figures = parser.parse_args(), {}
    torch.set_flush_denormal(True)
    for name in arguments.names:
        recipe, seed = RECIPES[name], arguments.seed + zlib.crc32(name.encode())
        if arguments.select and recipe.task == "halves":
            continue
        folder = arguments.runs / name
        if not (file := arguments.runs / f"{name}.{arguments.select or 'default'}.json").exists():
            task, rng = load_task(recipe.task, arguments.data), np.random.default_rng(seed)
            torch.manual_seed(seed)
            probe_rows, truth_rows, rows = task.split(rng)
            if not (folder / "base.pt").exists():
                train(recipe, task, rows, rng, folder)
            found = judge(task, probe_rows, truth_rows, folder, seed, arguments.select)
            file.write_text(json.dumps(found))
        figures[name] = json.loads(file.read_text())
    table = pd.DataFrame.from_dict(figures, orient="index")
    numbers = table.drop(columns="said")
    print(table.round(4).to_string())
    print(numbers.agg(["mean", "median", "min", "max"]).round(4).to_string())
    for group in (lambda name: RECIPES[name].task, lambda name: RECIPES[name].kind):
        print(numbers.groupby(group).mean().round(4).to_string())
    sure = table["merge, risk" if arguments.select else "merge"][table.said == "better"]
    print(f"“Surely better” was said {len(sure)} times, and was true {(sure > 0).sum()} times.")


if __name__ == "__main__":
    main()
