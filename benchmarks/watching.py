"""What live alarms add to the cost of recording a snapshot.

    python benchmarks/watching.py

Each run is recorded three times on one thread: without watching, with the default warnings, and
with an `on_event` hook, which has every kind of event searched for. It has labels, a transition
halfway, and a loss at each of 20 steps a snapshot. Closing the recorder is included.
"""

import logging
import tempfile
import time

import numpy as np
from analysis import planted
from threadpoolctl import threadpool_limits

import phasescope as ps

SHAPES = [(200, 1_000, 128), (200, 2_000, 128), (200, 1_000, 768), (2_000, 500, 32)]
MODES = [{"watch": False}, {}, {"on_event": lambda event: None}]
STEPS_A_SNAPSHOT = 20


def milliseconds_a_snapshot(shape, mode):
    labels, snapshots = planted(*shape)
    steps = np.arange(shape[0] * STEPS_A_SNAPSHOT)
    losses = (
        1 + np.exp(-5 * steps / len(steps)) + np.random.default_rng(0).normal(0, 0.02, len(steps))
    )
    with tempfile.TemporaryDirectory() as folder:
        recorder, spent = ps.Recorder(f"{folder}/run", labels=labels, **mode), 0.0
        for z, stretch in zip(snapshots, steps.reshape(shape[0], -1).tolist(), strict=True):
            spent -= time.process_time()
            for step in stretch:
                recorder.log(step, loss=losses[step])
            recorder.record(stretch[-1], z)
            spent += time.process_time()
        spent -= time.process_time()
        recorder.close()
        return 1000 * (spent + time.process_time()) / shape[0]


def main():
    logging.getLogger("phasescope").setLevel(logging.ERROR)
    print("| Snapshots × rows × width | Recording, ms | Warnings add, ms | `on_event` adds, ms |")
    print("|---|--:|--:|--:|")
    with threadpool_limits(1):
        milliseconds_a_snapshot((30, 100, 8), MODES[-1])  # Imports are paid once.
        for shape in SHAPES:
            plain, *watched = (milliseconds_a_snapshot(shape, mode) for mode in MODES)
            cells = [f"{cost:.0f}" for cost in (plain, *(cost - plain for cost in watched))]
            print("|", " | ".join([" × ".join(f"{n:,}" for n in shape), *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
