"""Whether a sweep speeds up with its workers, and whether its memory grows with its runs.

    python benchmarks/sweep.py [--epochs 300] [--runs 8 64]

It needs two idle cores. Each figure is of the whole `phasescope sweep` command.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time

import psutil

# A run of a few milliseconds, so that many fit in: the memory that a run leaves behind is the same.
TINY = ["--epochs", "12", "--set", "data.orbits=512"]
SILENT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def measure(*flags):
    """Seconds on the clock, and the peak MiB of the parent and of its largest worker."""
    with tempfile.TemporaryDirectory() as out:
        command = ["-m", "phasescope", "sweep", "kepler", "--alpha", "0.1", "--no-run-reports"]
        started = time.perf_counter()
        process = psutil.Popen(
            [sys.executable, *command, "--out", out, *map(str, flags)],
            **SILENT,
        )
        parent = worker = 0
        while process.poll() is None:
            try:
                parent = max(parent, process.memory_info().rss)
                worker = max([worker, *(child.memory_info().rss for child in process.children())])
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.1)
        if process.returncode:
            sys.exit(f"the sweep failed with status {process.returncode}")
        return time.perf_counter() - started, parent / 2**20, worker / 2**20


def machine_limit(epochs):
    """The speed-up of two trainings that share nothing. Virtual cores often fall short of 2."""

    def seconds(count):
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", "phasescope", "train", "kepler", "--no-report"]
            commands = [
                [*command, "--epochs", str(epochs), "--out", f"{out}/{n}"] for n in range(count)
            ]
            started = time.perf_counter()
            for process in [subprocess.Popen(each, **SILENT) for each in commands]:
                process.wait()
            return time.perf_counter() - started

    return statistics.median(2 * seconds(1) / seconds(2) for _ in range(3))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--epochs", type=int, default=300)
    parser.add_argument("--seeds", type=int, default=16)
    parser.add_argument("--runs", type=int, nargs="+", default=[8, 64])
    arguments = parser.parse_args()

    print(f"| Workers | {arguments.seeds} runs of {arguments.epochs} epochs | Speed-up |")
    print("|---|---|---|")
    work = ["--seeds", arguments.seeds, "--epochs", arguments.epochs]
    seconds = {jobs: measure(*work, "--jobs", jobs)[0] for jobs in (1, 2)}
    for jobs, taken in seconds.items():
        print(f"| {jobs} | {taken:.1f} s | {seconds[1] / taken:.2f} |")
    print(f"| Two separate `train` commands | | {machine_limit(arguments.epochs):.2f} |")

    print("\n| Runs | Parent's peak | Worker's peak |\n|---|---|---|")
    for runs in arguments.runs:
        _, parent, worker = measure(*TINY, "--seeds", runs, "--jobs", 1)
        print(f"| {runs} | {parent:.0f} MiB | {worker:.0f} MiB |")


if __name__ == "__main__":
    main()
