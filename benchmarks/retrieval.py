"""What one snapshot of a large retrieval probe costs, beside sentence-transformers' search.

    python benchmarks/retrieval.py [--queries N] [--documents N] [--width N] [--cpu-time]

Ours is `Recorder.record` with default settings: it checks, writes and watches the snapshot, and
scores it with the exact rank of every right answer. The peer finds each query's top 10, and does
nothing else. The bare product is the least that an exact search must do. They take turns, and each
figure is the median of five. The model is a poor one, which is our slowest case.
"""

import argparse
import tempfile
import time
import tracemalloc
from functools import partial

import numpy as np
import torch
from sentence_transformers import util

import phasescope as ps
from phasescope.analysis.scoring import scorer_for

ROUNDS = 5


def product(queries, documents):
    tile = np.empty((len(queries), 8_192), dtype=np.float32)
    for start in range(0, len(documents), tile.shape[1]):
        part = documents[start : start + tile.shape[1]]
        np.matmul(queries, part.T, out=tile[:, : len(part)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--queries", type=int, default=2_000)
    parser.add_argument("--documents", type=int, default=100_000)
    parser.add_argument("--width", type=int, default=384)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    rng = np.random.default_rng(0)
    documents = rng.standard_normal((options.documents, options.width), dtype=np.float32)
    queries = 0.15 * documents[: options.queries]
    queries += rng.standard_normal(queries.shape, dtype=np.float32)
    whole, relevant = np.vstack([queries, documents]), [(i, i) for i in range(len(queries))]

    def record_first():
        with tempfile.TemporaryDirectory() as out, ps.Recorder(out, relevant=relevant) as recorder:
            began = clock()
            recorder.record(0, {"queries": queries, "documents": documents})
            first.append(clock() - began)

    first = []
    with tempfile.TemporaryDirectory() as out, ps.Recorder(out, relevant=relevant) as recorder:
        steps = iter(range(ROUNDS + 2))

        def record():
            recorder.record(next(steps), {"queries": queries, "documents": documents})

        record()
        scorer = scorer_for(ps.Run(out).probe, whole)
        tensors = torch.from_numpy(queries), torch.from_numpy(documents)
        contenders = {
            "The bare product": partial(product, queries, documents),
            "`util.semantic_search`": partial(util.semantic_search, *tensors),
            "Scoring": partial(scorer.score, whole),
            "Recording and scoring": record,
        }
        seconds = {name: [] for name in contenders}
        for _ in range(ROUNDS):
            for name, call in contenders.items():
                began = clock()
                call()
                seconds[name].append(clock() - began)
            record_first()
        seconds["The same, for a run's first snapshot"] = first[:]
        peaks = []
        for call in (record_first, record):
            tracemalloc.start()
            call()
            peaks.append(tracemalloc.get_traced_memory()[1] / whole.nbytes)
            tracemalloc.stop()
        ours = recorder.metrics_at(ROUNDS + 1)["recall@10"]

    hits = util.semantic_search(*tensors)
    theirs = np.mean([any(hit["corpus_id"] == i for hit in top) for i, top in enumerate(hits)])
    bare, peer, *_ = medians = [np.median(taken) for taken in seconds.values()]
    print("| | Seconds | Times the product | Times the peer |\n|---|--:|--:|--:|")
    for name, median in zip(seconds, medians, strict=True):
        print(f"| {name} | {median:.2f} | {median / bare:.2f} | {median / peer:.2f} |")
    print(f"\nPeak memory: {max(peaks):.2f} times the snapshot's {whole.nbytes / 1e6:.0f} MB.")
    print(f"Recall@10: ours {ours:.4f}, the peer's {theirs:.4f}.")


if __name__ == "__main__":
    main()
