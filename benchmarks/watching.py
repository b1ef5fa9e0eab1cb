"""What live alarms add to the cost of recording a snapshot.

    python benchmarks/watching.py

Each run has labels, a transition halfway, and a loss at each of 20 steps a snapshot. It is recorded
on one thread: without watching, with the default warnings, and with an `on_event` hook, which has
every kind of event searched for. Then it goes through the code that both callbacks share, with the
hook, and without and with metrics for the trainer's loggers. Closing is included. Embedding the
probe is not, since its cost is the model's.
"""

import contextlib
import logging
import tempfile
import time

import numpy as np
import torch
from analysis import planted
from threadpoolctl import threadpool_limits

import phasescope as ps
from phasescope.integrations import callback

SHAPES = [(200, 1_000, 128), (200, 2_000, 128), (200, 1_000, 768), (2_000, 500, 32)]
STEPS_A_SNAPSHOT = 20


class Recording:
    """A user's own training loop."""

    def __init__(self, path, labels, **options):
        self.recorder = ps.Recorder(path, labels=labels, **options)

    def take(self, losses, z):
        for step, loss in losses.items():
            self.recorder.log(step, loss=loss)
        self.recorder.record(max(losses), z)

    def close(self):
        self.recorder.close()


class Callback(callback.Callback):
    """A callback without its trainer, whose model has the embeddings ready."""

    def __init__(self, path, labels, **options):
        rows, self.model = torch.arange(len(labels)), torch.nn.Identity()
        options |= {"every": STEPS_A_SNAPSHOT, "batch_size": len(rows)}
        super().__init__(path, rows, labels, lambda model, batch: self.z, **options)

    def take(self, losses, z):
        self.z = torch.from_numpy(z)
        for step, loss in losses.items():
            if step == 0:
                self._begin(self.model, step, np.inf, writes=True)
            else:
                self._losses.add(torch.tensor(loss))
                self._losses.end_step(step)
                self._after_step(self.model, step)

    def close(self):
        self._end()

    def _precision(self):
        return contextlib.nullcontext()

    def _from_rank_zero(self, decision):
        return decision

    def _publish(self, metrics):
        assert "phasescope/risk" in metrics


HOOK = {"on_event": lambda event: None}
MODES = {
    "Recording": (Recording, {"watch": False}),
    "Warnings add": (Recording, {}),
    "`on_event` adds": (Recording, HOOK),
    "In a callback": (Callback, HOOK | {"log_metrics": False}),
    "With its metrics": (Callback, HOOK),
}


def milliseconds_a_snapshot(shape, kind, options):
    labels, snapshots = planted(*shape)
    steps = np.arange(shape[0] * STEPS_A_SNAPSHOT)
    noise = np.random.default_rng(0).normal(0, 0.02, len(steps))
    losses = (1 + np.exp(-5 * steps / len(steps)) + noise).tolist()
    with tempfile.TemporaryDirectory() as folder:
        loop, spent = kind(f"{folder}/run", labels, **options), 0.0
        for last, z in zip(steps[::STEPS_A_SNAPSHOT].tolist(), snapshots, strict=True):
            stretch = range(max(last + 1 - STEPS_A_SNAPSHOT, 0), last + 1)
            spent -= time.process_time()
            loop.take({step: losses[step] for step in stretch}, z)
            spent += time.process_time()
        spent -= time.process_time()
        loop.close()
        spent += time.process_time()
        assert len(ps.Run(f"{folder}/run")) == shape[0]  # A callback keeps its failures to itself.
        return 1000 * spent / shape[0]


def main():
    logging.getLogger("phasescope").setLevel(logging.ERROR)
    print("| Snapshots × rows × width |", " | ".join(MODES), "|\n|---|" + "--:|" * len(MODES))
    with threadpool_limits(1):
        milliseconds_a_snapshot((30, 100, 300), Callback, HOOK)  # Imports are paid once.
        for shape in SHAPES:
            plain, *watched = (milliseconds_a_snapshot(shape, *mode) for mode in MODES.values())
            cells = [f"{cost:.0f}" for cost in (plain, *(cost - plain for cost in watched))]
            print("|", " | ".join([" × ".join(f"{n:,}" for n in shape), *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
