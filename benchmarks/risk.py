"""The exact risk, against one float64 log-sum-exp over all similarities, on one thread.

python benchmarks/risk.py [--rows 10000]
python benchmarks/risk.py --memory [--rows 50000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from phasescope import risk

WIDTH, CLASSES, TEMPERATURE = 64, 10, 0.1


def embeddings(rows):
    rng = np.random.default_rng(0)
    labels = rng.integers(CLASSES, size=rows)
    z = rng.normal(size=(CLASSES, WIDTH))[labels] + 2 * rng.normal(size=(rows, WIDTH))
    return z / np.linalg.norm(z, axis=1, keepdims=True), labels


def log_sum_exp(z, block=64):
    """The least that a softmax over all rows must do: in place, in blocks that fit the cache."""
    keys, total = z.T / TEMPERATURE, 0.0
    for start in range(0, len(z), block):
        similarities = z[start : start + block] @ keys
        top = similarities.max(axis=1, keepdims=True)
        similarities -= top
        total += np.sum(np.log(np.exp(similarities, out=similarities).sum(axis=1)) + top[:, 0])
    return total


def seconds(call, *arguments):
    start = time.process_time()
    call(*arguments)
    return time.process_time() - start


def speed(rows):
    cases = {
        "Log-sum-exp over all similarities": lambda z, y: log_sum_exp(z),
        "Logistic, k = 5": lambda z, y: risk.u_statistic(z, y, 5, "logistic", TEMPERATURE),
        "Logistic, k = 64": lambda z, y: risk.u_statistic(z, y, 64, "logistic", TEMPERATURE),
        "Hinge": lambda z, y: risk.u_statistic(z, y, 5, "hinge", TEMPERATURE),
        "Zero-one": lambda z, y: risk.u_statistic(z, y, 5, "zero-one"),
        "Zero-one with interval and certificate": lambda z, y: risk.assess(z, y, design="iid"),
    }
    print(f"| N = {rows:,}, d = {WIDTH} | Seconds | Ratio |\n|---|---|---|")
    baseline = None
    for name, call in cases.items():
        call(*embeddings(200))  # Loads the compiled loops.
        spent = seconds(call, *embeddings(rows))
        baseline = baseline or spent
        print(f"| {name} | {spent:.2f} | {spent / baseline:.1f} |", flush=True)


def memory(rows):
    with tempfile.TemporaryDirectory() as folder:
        z, labels = embeddings(rows)
        np.savez(path := Path(folder, "z.npz"), embeddings=z.astype(np.float32), labels=labels)
        command = [sys.executable, "-m", "phasescope", "risk", path, "--design", "iid"]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    assert status == 0
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print("| `phasescope risk --design iid` | CPU seconds | Peak MiB |\n|---|---|---|")
    print(f"| N = {rows:,} | {usage.ru_utime + usage.ru_stime:.0f} | {megabytes:.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int)
    parser.add_argument("--memory", action="store_true", help="run the command on a large file")
    options = parser.parse_args()
    with threadpool_limits(1):
        memory(options.rows or 50_000) if options.memory else speed(options.rows or 10_000)
