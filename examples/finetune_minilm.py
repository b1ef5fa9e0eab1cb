"""Fine-tune a sentence encoder on labelled text, watch it learn, and test whether it got better.

    python examples/finetune_minilm.py runs/minilm [--data FILE.csv]

The file has the columns `text` and `label`. Without one, the texts are docstrings from Python's own
library, labelled by their package. Needs `pip install sentence-transformers[train]`.
"""

import argparse
import ast
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import Dataset
from sentence_transformers import (
    SentenceTransformer,
    SentenceTransformerTrainer,
    SentenceTransformerTrainingArguments,
)
from sentence_transformers.sentence_transformer.losses import BatchAllTripletLoss

import phasescope as ps

PACKAGES = (
    "asyncio",
    "email",
    "http",
    "importlib",
    "logging",
    "multiprocessing",
    "unittest",
    "xml",
)


def library_docstrings():
    for package in PACKAGES:
        for file in sorted(Path(sysconfig.get_path("stdlib"), package).rglob("*.py")):
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.FunctionDef | ast.ClassDef):
                    words = (ast.get_docstring(node) or "").split()
                    if len(words) >= 6:
                        yield {"text": " ".join(words[:16]), "label": package}


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("out", type=Path)
parser.add_argument("--data", type=Path)
parser.add_argument("--steps", type=int, default=120)
parser.add_argument("--held-out", type=int, default=300)
options = parser.parse_args()

table = pd.read_csv(options.data) if options.data else pd.DataFrame(library_docstrings())
table = table.drop_duplicates("text").sample(frac=1, random_state=0)
held_out, train = table[: options.held_out], table[options.held_out :]

model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
SentenceTransformerTrainer(
    model,
    SentenceTransformerTrainingArguments(
        options.out / "trainer",
        max_steps=options.steps,
        per_device_train_batch_size=32,
        logging_steps=5,
        save_strategy="no",
        report_to="none",
    ),
    Dataset.from_dict({"text": list(train.text), "label": pd.factorize(train.label)[0]}),
    loss=BatchAllTripletLoss(model, margin=0.5),
    callbacks=[
        ps.integrations.TrainerCallback(options.out / "run", held_out.text, held_out.label, every=5)
    ],
).train()

# The probe was held out, so its first and last snapshots compare the two encoders fairly.
run = ps.Run(options.out / "run")
first, last = options.out / "first.npz", options.out / "last.npz"
np.savez(first, embeddings=run[0], labels=held_out.label.to_numpy(str))
np.savez(last, embeddings=run[-1], labels=held_out.label.to_numpy(str))
for arguments in (
    ["analyze", run.path, "--out", run.path],
    ["risk", last, "--against", first, "--design", "iid"],
):
    subprocess.run([sys.executable, "-m", "phasescope", *arguments], check=True)
