"""Time and memory of a whole analysis, report included, and of the metrics beside scikit-learn's.

    python benchmarks/analysis.py [--snapshots 200] [--rows 2000 20000] [--folder DIR]

Each size is written as a run folder (20,000 rows take 2 GB of disk) and analysed in a fresh
process, so its time includes the imports. Ten labelled classes form halfway through the run.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import phasescope as ps

WIDTH, CLASSES = 128, 10

ANALYSE = """
import json, re, sys, time
import phasescope as ps
result = ps.analyze(sys.argv[1])
size = result.save_report(sys.argv[1] + "/report.html").stat().st_size
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(json.dumps([time.process_time(), int(peak) / 1e6, size / 1e6, len(result.transitions)]))
"""


def planted_run(rows, count):
    """The labels, and a generator of the snapshots."""
    random = np.random.default_rng(0)
    labels = random.integers(CLASSES, size=rows)
    before = random.standard_normal((rows, WIDTH), dtype=np.float32)
    after = (before + random.standard_normal((CLASSES, WIDTH), dtype=np.float32)[labels]) / 2
    done = 1 / (1 + np.exp(-60 * np.linspace(-0.5, 0.5, count, dtype=np.float32)))
    jitter = (0.2 * random.random(before.shape, dtype=np.float32) for _ in done)
    return labels, (before + s * (after - before) + j for s, j in zip(done, jitter, strict=True))


def analyse(folder, rows, count):
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        run = Path(scratch) / "run"
        labels, snapshots = planted_run(rows, count)
        with ps.Recorder(run, labels=labels) as recorder:
            for step, z in enumerate(snapshots):
                recorder.record(step, z)
        start = time.perf_counter()
        printed = subprocess.check_output([sys.executable, "-c", ANALYSE, str(run)])
        return time.perf_counter() - start, *json.loads(printed)


def notebook_metrics(z, labels):
    """RankMe, kNN accuracy of as many queries, and the same linear probe, written plainly."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.model_selection import cross_val_score
    from sklearn.neighbors import KNeighborsClassifier

    values = np.linalg.svd(z, compute_uv=False)
    shares = values / values.sum()
    knn = KNeighborsClassifier(10).fit(z, labels).score(z[:512], labels[:512])
    probe = cross_val_score(LinearDiscriminantAnalysis(), z, labels, cv=2).mean()
    return np.exp(-shares @ np.log(shares)), knn, probe


def best_milliseconds(call):
    times = []
    for _ in range(5):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def compare_metrics(rows):
    from phasescope.analysis import snapshot_metrics
    from phasescope.probe import Probe

    labels, snapshots = planted_run(rows, 1)
    z, probe = next(snapshots), Probe.of(labels=labels)
    ours = best_milliseconds(lambda: snapshot_metrics(z, probe))
    theirs = best_milliseconds(lambda: notebook_metrics(z, labels))
    print(f"\n| One snapshot of {rows:,} × {WIDTH} | CPU ms | Ratio |\n|---|---|---|")
    print(f"| phasescope, every metric of `snapshot_metrics` | {ours:.0f} | 1 |")
    print(f"| NumPy and scikit-learn, three of them | {theirs:.0f} | {theirs / ours:.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--snapshots", type=int, default=200)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000, 20_000])
    parser.add_argument("--folder", help="where to write the runs; by default the temporary folder")
    options = parser.parse_args()
    analyse(options.folder, 100, 2)  # Compiles and caches the risk's kernel.
    print("| Run | Wall s | CPU s | CPU against the first | Peak GB | Report MB | Transitions |")
    print("|---|---|---|---|---|---|---|")
    first = None
    for rows in options.rows:
        wall, cpu, peak, size, found = analyse(options.folder, rows, options.snapshots)
        first = first or cpu
        print(
            f"| {options.snapshots} × {rows:,} × {WIDTH} | {wall:.1f} | {cpu:.1f} "
            f"| {cpu / first:.1f} | {peak:.2f} | {size:.1f} | {found} |",
            flush=True,
        )
    compare_metrics(options.rows[0])


if __name__ == "__main__":
    main()
