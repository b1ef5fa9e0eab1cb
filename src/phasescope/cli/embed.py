"""`phasescope embed`."""

from pathlib import Path
from typing import Annotated

import tyro

from phasescope.cli.output import note, print_json, stdout


def embed(
    run: Annotated[Path, tyro.conf.arg(metavar="RUN")],
    data: Annotated[Path, tyro.conf.arg(metavar="DATA")],
    /,
    *,
    out: Path,
    epoch: float | None = None,
    overwrite: bool = False,
    json: bool = False,
) -> None:
    """Apply a trained run to new data.

    Args:
        run: A run folder, or a file that ContrastiveEncoder.save wrote.
        data: States or images, in any form that training takes.
        out: A .npy, .npz, .csv, .tsv or .parquet file. Its rows are in the order of the data's.
        epoch: Use the weights that the run kept at this epoch, not its last.
        overwrite: Replace the file if it exists.
        json: Print one JSON document instead of words.
    """
    from phasescope.training.new_data import embed_to_file  # Loads torch.

    embedded = embed_to_file(run, data, out, epoch=epoch, overwrite=overwrite)
    for line in embedded.notes:
        note(line)
    rows, width = embedded.rows.shape
    if json:
        print_json({"out": out, "rows": rows, "width": width, "shape": embedded.array.shape})
    else:
        stdout.print(f"Wrote {rows:,} embeddings of width {width} to {out}.", soft_wrap=True)
