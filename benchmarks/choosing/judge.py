"""Judge the advice and the live alarms against the truth, on the runs that train_runs.py made.

    python benchmarks/choosing/judge.py RUNS [NAME ...] [--verdicts] [--no-live]

Regret is how much worse a chosen snapshot truly is than the truly best one, in risk or in MRR.
Runs with labels go by neighbour accuracy, as they do by default, unless --select-truth is given.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import pandas as pd
from alarms import lateness, read_truth, replay, timeliness
from recipes import RECIPES

import phasescope as ps


def advice(run, truth, result):
    """The regret of three ways to choose, and what the verdict says of the run."""
    keep, val_loss = result.keep, run.scalars["val_loss"]
    regret = truth - truth.min()
    return {
        "ours": regret[keep.step],
        "last": regret.iloc[-1],
        "val loss": regret[val_loss.steps[np.nanargmin(val_loss.values)]],
        "tied holds best": truth.idxmin() in keep.tied,
        "worst tied": regret[list(keep.tied)].max(),
        "stopping costs": truth.get(keep.enough, np.nan) - truth[keep.step],
        "called worse": keep.trend == "worse",
        "last is worse": keep.last_is_worse,
        "bad events": sum(event.effect == "worse" for event in result.events),
    }


def judge(folder, *, live, verdicts, select):
    facts, truth = read_truth(folder)
    metric = facts["measure"] if select else None
    run, result = ps.Run(folder), ps.analyze(folder, select=metric)
    news, _ = replay(run, metric) if live else ([], None)
    if verdicts:
        print(f"\n{folder.name}: truly best at step {truth.idxmin()}; fault: {facts['fault']}")
        print(result, *(f"Live, at step {step:g}: {event.words}" for step, event in news), sep="\n")
    row = {"kind": facts["kind"], **advice(run, truth, result)}
    return row | (lateness(run, news, truth, facts["fault"]) if live else {})


def summary(runs):
    row = {"runs": len(runs)}
    for way in ("ours", "last", "val loss"):
        row |= {f"{way}: mean": runs[way].mean(), f"{way}: worst": runs[way].max()}
    counted = ("tied holds best", "called worse", "last is worse")
    row |= {name: runs[name].sum() for name in counted}
    return row | {"with a bad event": (runs["bad events"] > 0).sum()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("names", nargs="*", default=RECIPES)
    parser.add_argument("--verdicts", action="store_true", help="print each verdict and alarm")
    parser.add_argument("--no-live", action="store_true", help="do not replay the runs")
    parser.add_argument("--select-truth", action="store_true", help="judge by the truth's metric")
    arguments = parser.parse_args()
    logging.getLogger("phasescope").setLevel(logging.ERROR)
    options = {"live": not arguments.no_live, "verdicts": arguments.verdicts}
    options["select"] = arguments.select_truth
    rows = {name: judge(arguments.runs / name, **options) for name in arguments.names}
    table = pd.DataFrame.from_dict(rows, orient="index")
    groups = [*table.groupby("kind", sort=False), ("all", table)]
    totals = pd.DataFrame.from_dict({kind: summary(runs) for kind, runs in groups}, orient="index")
    for shown in (table, totals, *([timeliness(table)] if options["live"] else [])):
        print("\n" + shown.round(4).to_string(na_rep="", float_format="{:g}".format))


if __name__ == "__main__":
    main()
