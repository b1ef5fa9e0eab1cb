"""Small runs whose stories are known, for the report to tell."""

from dataclasses import replace
from functools import cache

import numpy as np

from phasescope.api import analyze
from phasescope.core.history import Curve, History
from phasescope.core.probe import Probe, Retrieval

STEPS = np.arange(30) * 0.25 + 10
ROWS, CLASSES, WIDTH = 200, 20, 24
CODES = np.arange(ROWS) % CLASSES
NAMES = [f"Electronics > Accessories > {code} > Chargers and Adapters" for code in range(CLASSES)]
IDS = [f"s3://exports/{'customer_tickets/' * 6}ticket_{row:03d}.json" for row in range(ROWS)]
LOST, MERGED_AT = 3, 14.75


def merging(noise=0.7, width=WIDTH):
    """Classes part one after another, and at `MERGED_AT` the class `LOST` joins the next."""
    random = np.random.default_rng(0)
    centres, own = random.normal(size=(CLASSES, width)), random.normal(size=(ROWS, width))
    made = []
    for index, step in enumerate(STEPS):
        grown = 1 - np.exp(-index / np.linspace(6, 0.5, CLASSES))
        places = grown[:, None] * centres
        if step >= MERGED_AT:
            places[LOST] = places[LOST + 1]
        made.append(places[CODES] + noise * own + 0.02 * random.normal(size=own.shape))
    return np.array(made, dtype=np.float32)


def labelled(**changes):
    dense = np.arange(10, 17.26, 0.0625)
    whole = History(
        name="merging",
        unit="epoch",
        steps=STEPS,
        snapshots=merging(),
        probe=Probe.of(labels=[NAMES[code] for code in CODES], ids=IDS),
        scalars={"loss": Curve(dense, 1 + np.exp(10 - dense))},
    )
    return replace(whole, **changes)


@cache
def labelled_analysis():
    return analyze(labelled())


def retrieval():
    """Query 7 drifts from its own document to document 8."""
    random = np.random.default_rng(0)
    documents = random.normal(size=(60, 16))
    queries = documents[:40] + 0.3 * random.normal(size=(40, 16))
    snapshots = np.array([np.vstack([queries, documents])] * 4)
    snapshots[2:, :20] = np.roll(queries[:20], -1, axis=0)
    ids = (*(f"question {row}" for row in range(40)), *(f"answer {row}" for row in range(60)))
    probe = Probe(ids=ids, retrieval=Retrieval.of(40, 60))
    return History("search", steps=np.arange(4.0), snapshots=snapshots, probe=probe)
