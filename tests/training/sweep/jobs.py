"""Work for the executors' tests. Worker processes import it by name."""

import os
import time


def misbehave(job):
    """Leave a mark in a folder, and act as the job's name says."""
    folder, name = job
    first_time = not (folder / name).exists()
    with (folder / name).open("a") as marks:
        marks.write(f"{os.getpid()}\n")
    if name == "raises":
        raise ZeroDivisionError("no luck")
    if name == "always dies" or (name == "dies once" and first_time):
        os._exit(1)
    if name == "hangs":
        time.sleep(600)
