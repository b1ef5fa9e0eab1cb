"""CPU time and memory of `phasescope analyze`, from start-up to report, beside a Gram matrix.

    python benchmarks/analysis.py [--folder DIR] [--only NAME ...]

Each case is written once, and analysed in a fresh process on one thread. "Gram" is the time to
multiply each snapshot by its own transpose once, in single precision, which any method that
compares all pairs of rows must spend. "Grown" is a second analysis after 5% more snapshots were
recorded, which the cache makes cheap.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import phasescope as ps

CLASSES = 10
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
RUNS = {"tall": (200, 2_000, 128), "wide": (60, 1_000, 768), "long": (10_000, 200, 16)}
RUNS |= {"longer": (20_000, 200, 16)}
CURVES, READINGS = 300, 1_000


def planted(count, rows, width):
    """Labels, and snapshots in which the classes form halfway through the run."""
    random = np.random.default_rng(0)
    labels = random.integers(CLASSES, size=rows)
    before = random.standard_normal((rows, width), dtype=np.float32)
    after = (before + random.standard_normal((CLASSES, width), dtype=np.float32)[labels]) / 2
    done = 1 / (1 + np.exp(-60 * np.linspace(-0.5, 0.5, count, dtype=np.float32)))
    jitter = (0.2 * random.random(before.shape, dtype=np.float32) for _ in done)
    return labels, (before + s * (after - before) + j for s, j in zip(done, jitter, strict=True))


def write_run(path, shape):
    """Write the run, and return the CPU seconds of one Gram matrix a snapshot."""
    from threadpoolctl import threadpool_limits

    labels, snapshots = planted(*shape)
    gram = 0.0
    with ps.Recorder(path, labels=labels, watch=False) as recorder, threadpool_limits(1):
        for step, z in enumerate(snapshots):
            recorder.record(step, z)
            began = time.process_time()
            z @ z.T.copy()
            gram += time.process_time() - began
    return gram


def grow(path):
    run = ps.Run(path)
    with ps.Recorder(path, resume=True, watch=False) as recorder:
        for more in range(1, len(run) // 20 + 1):
            recorder.record(run.steps[-1] + more, run[-1 - more % 5])


def write_log(path):
    random, steps = np.random.default_rng(0), np.arange(READINGS)
    decays = np.exp(-steps[:, None] / random.uniform(50, 500, CURVES))
    table = np.column_stack([steps, 1 + decays + random.normal(0, 0.02, decays.shape)])
    header = ",".join(["step", *(f"metric_{number}" for number in range(CURVES))])
    np.savetxt(path, table, fmt="%.6g", delimiter=",", header=header, comments="")


def analyse(source, out):
    """The CPU seconds and peak megabytes of the command."""
    command = [sys.executable, "-m", "phasescope", "analyze", source, "--out", out, "--overwrite"]
    environment = os.environ | ONE_THREAD
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"analyze failed on {source}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(name, folder):
    source, out = folder / name, folder / "out"
    if name == "log":
        title, gram, source = f"{CURVES} curves of {READINGS:,} readings", 0, folder / "log.csv"
        write_log(source)
    else:
        title, gram = " × ".join(f"{size:,}" for size in RUNS[name]), write_run(source, RUNS[name])
    now, peak = analyse(source, out)
    grown = np.nan
    if name != "log":
        grow(source)
        grown = analyse(source, out)[0]
        shutil.rmtree(source)
    cells = [f"{now:.1f}", f"{gram or np.nan:.2f}"]
    cells += [f"{now / (gram or np.nan):.1f}", f"{grown:.1f}", f"{peak:.0f}"]
    print("|", " | ".join([title, *cells]).replace("nan", "–"), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", help="where to write the runs; by default the temporary folder")
    parser.add_argument("--only", nargs="+", default=[*RUNS, "log"], choices=[*RUNS, "log"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        folder = Path(scratch)
        write_run(folder / "warm", (14, 100, 4))
        analyse(folder / "warm", folder / "out")  # The first run compiles the code, and caches it.
        print("| Case | Seconds | Gram, s | Times Gram | Grown, s | Peak MB |\n" + "|---" * 6 + "|")
        for name in options.only:
            measure(name, folder)


if __name__ == "__main__":
    main()
