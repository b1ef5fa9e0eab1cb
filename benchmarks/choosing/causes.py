"""Judge the causes that verdicts give, on the runs that train_runs.py made.

    python benchmarks/choosing/causes.py RUNS [NAME ...] [--verdicts]

Each run is judged with the sample of its training rows, and again without. `Recipe.planted` in
recipes.py says which causes count as right.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import pandas as pd
from recipes import FURTHER, HEALTHY, RECIPES

import phasescope as ps
from phasescope.report.text.causes import why


def judge(folder, *, verdicts):
    recipe, result = (RECIPES | FURTHER)[folder.name], ps.analyze(folder)
    for way, run in {"with rows": result, "without": replace(result, training_data=None)}.items():
        planted = recipe.planted(with_training_rows=run.training_data is not None)
        given = (cause := run.cause) and cause.kind
        if verdicts and (words := why(run)):
            print(f"{folder.name}, {way}:", *words.values(), flush=True)
        yield {
            "run": folder.name,
            "way": way,
            "group": "further" if folder.name in FURTHER else "main",
            "cause": f"{given}{'' if given in planted else ' (wrong)'}" if given else "",
            "bad runs": recipe.kind != HEALTHY,
            "given a cause": recipe.kind != HEALTHY and bool(given),
            "the planted one": given in planted,
            "healthy runs": recipe.kind == HEALTHY,
            "healthy with a cause": recipe.kind == HEALTHY and bool(given),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("names", nargs="*", default=RECIPES | FURTHER)
    parser.add_argument("--verdicts", action="store_true", help="print each cause in words")
    arguments = parser.parse_args()
    logging.getLogger("phasescope").setLevel(logging.ERROR)
    folders = (arguments.runs / name for name in arguments.names)
    table = pd.DataFrame(row for one in folders for row in judge(one, verdicts=arguments.verdicts))
    print("\n" + table.pivot(index="run", columns="way", values="cause").to_string())
    print("\n" + table.groupby(["way", "group"]).sum(numeric_only=True).to_string())


if __name__ == "__main__":
    main()
