"""Tune a sentence encoder for retrieval, and see what it gains and what it forgets.

    python examples/finetune_minilm.py runs/minilm [--data FILE.csv]

The file has the columns `query` and `document`. Without one, the task is to find a function's
docstring from its name, in Python's own library. The run is judged by nDCG@10, as the library's own
evaluator is. A second probe of everyday sentences in eight topics, which a language model wrote and
labelled, shows what the tuning costs on general text.
Needs `pip install "sentence-transformers[train]"`.
"""

import argparse
import ast
import shutil
import sysconfig
from pathlib import Path

import pandas as pd
from datasets import Dataset
from sentence_transformers import (
    SentenceTransformer,
    SentenceTransformerTrainer,
    SentenceTransformerTrainingArguments,
)
from sentence_transformers.sentence_transformer.evaluation import InformationRetrievalEvaluator
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

import phasescope as ps

GENERAL = Path(__file__).with_name("everyday_sentences.csv")


def library_docstrings():
    for file in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.FunctionDef) and not node.name.startswith("__"):
                words = (ast.get_docstring(node) or "").split()
                if len(words) >= 5:
                    yield " ".join(node.name.replace("_", " ").split()), " ".join(words[:12])


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("out", type=Path)
parser.add_argument("--data", type=Path)
parser.add_argument("--steps", type=int, default=120)
parser.add_argument("--every", type=int, default=10, help="steps between checkpoints")
parser.add_argument("--lr", type=float, default=5e-5)
parser.add_argument("--held-out", type=int, default=400)
options = parser.parse_args()

columns = ["query", "document"]
pairs = pd.read_csv(options.data)[columns] if options.data else library_docstrings()
table = pd.DataFrame(pairs, columns=columns).drop_duplicates("query").drop_duplicates("document")
table = table.sample(frac=1, random_state=0)
held_out, train = table[: options.held_out], table[options.held_out :]
evaluator = InformationRetrievalEvaluator(
    held_out["query"].to_dict(), held_out["document"].to_dict(), {n: {n} for n in held_out.index}
)

# The advice rests on the first probe, and the second is reported at the chosen step.
probes = {"task": evaluator, "general": GENERAL}
model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
SentenceTransformerTrainer(
    model,
    SentenceTransformerTrainingArguments(
        options.out / "checkpoints",
        max_steps=options.steps,
        learning_rate=options.lr,
        per_device_train_batch_size=32,
        save_steps=options.every,
        save_only_model=True,
        report_to="none",
    ),
    Dataset.from_pandas(train, preserve_index=False),
    loss=MultipleNegativesRankingLoss(model),
    callbacks=[ps.integrations.TrainerCallback(options.out / "run", probes, every=options.every)],
).train()

result = ps.analyze(options.out / "run")
print(result)
print("The report is", result.save_report(options.out / "run" / "report.html"))

held_out.to_csv(options.out / "task.csv", index=False)
shutil.copy(GENERAL, options.out / "general.csv")
print(
    "Without the callback, the checkpoints alone give the same advice:\n"
    f"  phasescope scan {options.out / 'checkpoints'} --select ndcg@10 "
    f"--probe {options.out / 'task.csv'} --probe {options.out / 'general.csv'}"
)
