"""One module for each kind of source, with the functions `matches` and `read`."""

from phasescope.core.history import History
from phasescope.readers.request import Reader, Request
from phasescope.readers.sources import (
    array_file,
    curve_lists,
    deepxde,
    event_file,
    in_memory,
    log_file,
    log_folder,
    long_table,
    mlflow_store,
    other_folder,
    printed_words,
    projector,
    recorded,
    step_files,
    wandb_chart,
    weights_alone,
    workbook,
)

# The first that matches reads the source, so snapshots come before curves.
READERS: tuple[Reader, ...] = (
    recorded,
    in_memory,
    step_files,
    projector,
    mlflow_store,
    log_folder,
    weights_alone,
    other_folder,
    event_file,
    array_file,
    workbook,
    printed_words,
    deepxde,
    curve_lists,
    wandb_chart,
    long_table,
    log_file,
)


def read(request: Request) -> list[History]:
    """Read the source with the first reader that knows its kind."""
    return next(reader for reader in READERS if reader.matches(request)).read(request)
