"""Record finished runs again, step by step, and judge the live alarms.

    python benchmarks/choosing/alarms.py RUN [RUN ...]

A run that train_runs.py made has its truth beside it, and its row says how late the first bad news
came. Any other run folder, such as one of `phasescope train`, is listed with its bad news.
"""

import argparse
import json
import logging
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

import phasescope as ps
from phasescope.analysis.scoring import scorer_for
from phasescope.core.criterion import Criterion

# A loss shows once the probe can resolve it. That is the usual minimum detectable effect: a single
# test at 5%, told which two snapshots to compare, would find it four times in five.
RESOLVED = 1.96 + 0.84
MATTERS = 0.005
IN_A_ROW = 3  # A loss that is gone sooner is a spike.
HARM = 0.02  # A second yardstick, which is the same for every probe.
IN_TIME = {"steps late": 20, "snapshots after it showed": 3, "snapshots after harm": 3}


def replay(run, select=None):
    """Each piece of bad news with its step, and the step at which `stop_when_worse` would act."""
    readings, news, step, stops = defaultdict(dict), [], None, []
    for name, curve in run.scalars.items():
        # The validation loss is the peer's, so the alarms must do without it.
        for at, value in zip(*curve, strict=True) if name != "val_loss" else ():
            readings[at][name] = value

    def hear(event):
        if event.effect == "worse":
            news.append((step, event))

    snapshots = set(run.steps)
    with (
        tempfile.TemporaryDirectory() as scratch,
        ps.Recorder(
            scratch, probe=run.probe, unit=run.unit, on_event=hear, select=select
        ) as recorder,
    ):
        for step in sorted({*readings, *snapshots}):
            if step in snapshots:
                recorder.record(step, run.at(step), **readings[step])
                stops += [step] * recorder.surely_worse
            else:
                recorder.log(step, **readings[step])
    return news, min(stops, default=None)


def read_truth(folder):
    """What train_runs.py knows of a run, and its true quality by step, with lower being better."""
    facts = json.loads(truth_file(folder).read_bytes())
    sign = -1 if facts["measure"] == "mrr" else 1
    return facts, sign * pd.Series(facts["values"], facts["steps"])


def truth_file(folder):
    return folder.with_name(f"{folder.name}.truth.json")


def shown_from(run, truth):
    """The first of the snapshots whose true loss the probe can resolve, or None.

    The loss is against the truly best snapshot so far. The probe gives only the standard error of
    that comparison, so its luck cannot put off the time from which an alarm is due.
    """
    basis = scorer_for(run.probe, run[0], Criterion(metric="risk"))  # Retrieval falls back to MRR.
    influences = np.array([basis.score(run.at(step)).influence for step in truth.index])
    best = [truth.to_numpy()[: count + 1].argmin() for count in range(len(truth))]
    errors = np.linalg.norm(influences - influences[best], axis=1)
    resolved = truth - truth.cummin() > np.maximum(RESOLVED * errors, MATTERS)
    lasts = sliding_window_view(resolved, IN_A_ROW).all(axis=1)
    return truth.index[lasts.argmax()] if lasts.any() else None


def lateness(run, news, truth, fault):
    """How late the first bad news came. Snapshots count from 1, the first that could show it."""
    start = fault["step"] if fault else 0
    first = next((step for step, _ in news if step >= start), None)
    row = {"first news": first, "before the fault": sum(step < start for step, _ in news)}
    if fault and fault["shows_in"] == "loss":
        return row | {"steps late": np.inf if first is None else first - start}
    harmed = next(iter(truth.index[truth - truth.cummin() > HARM]), None)
    seen = np.inf if first is None else (truth.index <= first).sum()
    origins = {"it showed": shown_from(run, truth), "harm": harmed, "the fault": fault and start}
    return row | {
        f"snapshots after {what}": seen - (truth.index < origin).sum()
        for what, origin in origins.items()
        if origin is not None
    }


def timeliness(table):
    """For each kind of run, how many got bad news, and how many got it in time by each clock."""
    rows = {}
    for kind, runs in table.groupby("kind", sort=False):
        rows[kind] = {"runs": len(runs), "with bad news": runs["first news"].count()}
        for clock, limit in IN_TIME.items():
            if kind != "healthy" and clock in runs and len(late := runs[clock].dropna()):
                rows[kind][f"{clock} ≤ {limit}"] = f"{(late <= limit).sum()} of {len(late)}"
    return pd.DataFrame.from_dict(rows, orient="index")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", type=Path, nargs="+")
    logging.getLogger("phasescope").setLevel(logging.ERROR)
    rows = {}
    for folder in parser.parse_args().runs:
        news, stop = replay(run := ps.Run(folder))
        for step, event in news:
            print(f"{folder}, at {run.unit} {step:g}: {event.words}", flush=True)
        rows[folder] = {"snapshots": len(run.steps), "bad news": len(news), "stopped at": stop}
        if truth_file(folder).exists():
            facts, truth = read_truth(folder)
            rows[folder] |= {"kind": facts["kind"], **lateness(run, news, truth, facts["fault"])}
    table = pd.DataFrame.from_dict(rows, orient="index")
    print("\n" + table.to_string(na_rep="", float_format="{:g}".format))
    if "kind" in table:
        print("\n" + timeliness(table).to_string(na_rep=""))
    print(f"\n{np.count_nonzero(table['bad news'])} of {len(table)} runs got bad news.")


if __name__ == "__main__":
    main()
