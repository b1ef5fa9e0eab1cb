"""What it costs to check a million training pairs for leaks, beside doing so with pandas.

    python benchmarks/leaks.py [--pairs N] [FORMAT ...]

A query has 8 words and a document 48, with commas, so the CSV file is quoted. Of the probe's 2,000
queries, 200 are training queries in capitals. Ours is all that `scan --train` does before it loads
a model: it also finds the duplicates and draws the sample. The peer loads the table, and looks for
the queries alone. Each runs in a process of its own, whose CPU time and peak memory are given.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

FORMATS = ("csv", "jsonl", "parquet")
QUERIES, LEAKED = 2_000, 200


def write(folder, count, formats):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice([*"abcdefghijklmnop"], 2 + n % 6)) for n in range(5_000)]
    phrases = pd.Series([" ".join(some) for some in rng.choice(words, (50_000, 4))])

    def texts(length, rows):
        first, *others = (
            phrases.sample(rows, replace=True, random_state=rng, ignore_index=True)
            for _ in range(length)
        )
        return first.str.cat(others, sep=", ")

    train = pd.DataFrame({"query": texts(2, count) + "?", "document": texts(12, count)})
    probe = pd.DataFrame({"query": texts(3, QUERIES), "document": texts(12, QUERIES)})
    probe.loc[: LEAKED - 1, "query"] = (
        train["query"].sample(LEAKED, random_state=0).str.upper().values
    )
    probe.to_csv(folder / "probe.csv", index=False)
    writers = {
        "csv": lambda path: train.to_csv(path, index=False),
        "jsonl": lambda path: train.to_json(path, orient="records", lines=True),
        "parquet": train.to_parquet,
    }
    for name in formats:
        writers[name](folder / f"train.{name}")


def ours(probe, train):
    from phasescope.readers.training import read_with_training

    return len(read_with_training(probe, train, most=None)[1].facts.leaks["probe"].rows)


def with_pandas(probe, train):
    def plain(table):
        return table["query"].str.casefold().str.replace(r"[\W_]+", "", regex=True)

    readers = {".csv": pd.read_csv, ".parquet": pd.read_parquet}
    table = readers.get(train.suffix, lambda path: pd.read_json(path, lines=True))(train)
    return plain(pd.read_csv(probe)).isin(plain(table).unique()).sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("formats", nargs="*", default=FORMATS)
    parser.add_argument("--pairs", type=int, default=1_000_000)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        who, train = options.measure[0], Path(options.measure[1])
        found = globals()[who](train.with_name("probe.csv"), train)
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
        size, seconds, gigabytes = train.stat().st_size / 1e6, time.process_time(), peak / 976_562
        print(
            f"{train.name} {size:.0f} MB, {who}: {found} leaks, {seconds:.0f} s, {gigabytes:.2f} GB"
        )
        return
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), options.pairs, options.formats)
        for name in options.formats:
            for who in ("ours", "with_pandas"):
                command = [sys.executable, __file__, "--measure", who, f"{folder}/train.{name}"]
                subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
