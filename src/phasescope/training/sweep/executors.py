"""Where the runs of a sweep are carried out: in local processes, or on a Dask cluster.

Both call `work(job)` for every job, and yield each as it ends. No failure stops the rest.
`work` leaves its results on disk, and may be called again after it was cut short.
"""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from phasescope.core.errors import InputError, PhasescopeError, import_extra
from phasescope.core.limits import usable_cores

Work = Callable[[Any], object]
Ended = tuple[int, str | None]
"""The index of a job, and why it failed if it did."""

# A process may die through no fault of its job, but a job that kills two is not given a third.
ATTEMPTS = 2
CONNECT_SECONDS = 10


def run_locally(work: Work, jobs: Sequence[Any], workers: int | None = None) -> Iterator[Ended]:
    """In worker processes on this machine: `workers` of them, or one for each core."""
    context = multiprocessing.get_context("spawn")  # A forked copy of torch can deadlock.
    lifeline, held_end = context.Pipe(duplex=False)

    def new_worker() -> ProcessPoolExecutor:
        # A pool of its own for each, because one death fails every job in a pool.
        return ProcessPoolExecutor(1, context, _follow_parent, (lifeline,))

    waiting = deque((index, 1) for index in range(len(jobs)))
    idle = [new_worker() for _ in range(min(workers or usable_cores(), len(jobs)))]
    busy: dict[Future[str | None], tuple[ProcessPoolExecutor, int, int]] = {}
    try:
        while waiting or busy:
            while waiting and idle:
                worker, (index, attempt) = idle.pop(), waiting.popleft()
                busy[worker.submit(_attempt, work, jobs[index])] = worker, index, attempt
            future = wait(busy, return_when=FIRST_COMPLETED).done.pop()
            worker, index, attempt = busy.pop(future)
            died = isinstance(future.exception(), BrokenProcessPool)
            idle.append(new_worker() if died else worker)
            if not died:
                yield index, future.result()
            elif attempt < ATTEMPTS:
                waiting.appendleft((index, attempt + 1))
            else:
                yield index, f"its process died {ATTEMPTS} times, perhaps for want of memory"
    finally:
        held_end.close()
        for worker in [*idle, *(worker for worker, _, _ in busy.values())]:
            worker.shutdown()
        lifeline.close()


def run_on_cluster(work: Work, jobs: Sequence[Any], address: str) -> Iterator[Ended]:
    """On the workers of the Dask scheduler at `address`, which hands a lost job to another."""
    distributed = import_extra("distributed", extra="cluster")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address!r} ({error}); "
            "give the address that `dask scheduler` prints, such as tcp://HOST:8786"
        ) from error
    with client:
        futures = {
            client.submit(_attempt, work, job, pure=False, priority=-index): index
            for index, job in enumerate(jobs)
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                failure = future.result()
            except Exception as error:  # The job killed its workers, or the scheduler went.
                failure = _describe(error)
            yield futures[future], failure


def _attempt(work: Work, job: Any) -> str | None:
    try:
        work(job)
    except Exception as error:
        return _describe(error)
    return None


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, PhasescopeError) else f"{type(error).__name__}: {error}"


def _follow_parent(lifeline: Connection) -> None:
    """Make this worker end when the parent lets go of the pipe, however the parent ended."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report.
    threading.Thread(target=watch, daemon=True).start()
