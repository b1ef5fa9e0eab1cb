"""A TensorBoard projector log, as torch's and tensorboardX's `add_embedding` write it."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.core.probe import Probe
from phasescope.readers import names
from phasescope.readers.arrays.stored import Spool
from phasescope.readers.files import (
    read_text,
    suffix_of,
    visible_files,
)
from phasescope.readers.logs.tensorboard import NoScalars, is_event_file, read_events
from phasescope.readers.request import Request, choose_run
from phasescope.readers.snapshots.embeddings import coordinates_of
from phasescope.readers.snapshots.series import SavedSnapshot, join
from phasescope.readers.tables.formats import read_table

PROJECTOR_CONFIG = "projector_config.pbtxt"


def read_projector(request: Request) -> list[History]:
    """The writer begins its config anew at each restart, so snapshots are sought on disk."""
    path, run = request.path, request.run
    homes = [file.parent for file in request.tree if file.name == PROJECTOR_CONFIG]
    if suffix_of(path) == ".pbtxt":
        homes = [path := path.parent]
    if not (logs := {home.relative_to(path).as_posix(): home for home in homes if _tags(home)}):
        return []
    if "." in logs or len(logs) == 1:
        folder = logs.get(".") or next(iter(logs.values()))
    else:
        folder, run = logs[choose_run(logs, run, path)], None
    tags = _tags(folder)
    tag, spool, snapshots = choose_run(tags, run, folder, "tag"), Spool(), []
    for step, file in tags[tag].items():
        table, metadata = read_table(file), file.with_name("metadata.tsv")
        probe = _read_metadata(metadata, len(table)) if metadata.is_file() else Probe()
        values = coordinates_of(table, table.columns)
        snapshots.append(SavedSnapshot(str(file), step, values.shape, spool.keep(values), probe))
    notes = [f"A TensorBoard projector log, with the tag {tag!r}."]
    return [_with_scalars(join(snapshots, path.resolve().name, "step", notes), folder)]


def _tags(folder: Path) -> dict[str, dict[float, Path]]:
    """Each tag's files by step. They lie in `STEP/TAG/`, or in `STEP/` if the writer is old."""
    tags: defaultdict[str, dict[float, Path]] = defaultdict(dict)
    for file in visible_files(folder, "[0-9]*/**/tensors.tsv"):
        step, *tag = file.parent.relative_to(folder).parts
        if step.isdecimal():
            tags[unquote("/".join(tag)) or "default"][float(step)] = file
    return tags


def _with_scalars(history: History, folder: Path) -> History:
    """Add the curves that the same writer logged. The snapshots are of use without them."""
    if not (files := list(filter(is_event_file, visible_files(folder)))):
        return history
    try:
        log = read_events(files, folder, None)
    except NoScalars:
        return history
    except InputError as error:
        return replace(history, notes=(*history.notes, f"No curves are read: {error}."))
    return replace(history, scalars=log.scalars, notes=(*history.notes, *log.notes))


def _read_metadata(path: Path, rows: int) -> Probe:
    """The format quotes nothing, and has a header exactly if it has several columns."""
    text = read_text(path)
    lines = [[names.clean(cell) for cell in line.split("\t")] for line in text.rstrip().split("\n")]
    header = lines.pop(0) if len(lines[0]) > 1 or len(lines) == rows + 1 else ["label"]
    if len(lines) != rows or any(len(line) != len(header) for line in lines):
        raise InputError(
            f"{path} has {len(lines)} lines for {rows} rows of embeddings; "
            f"it needs one line a row, each of {len(header)} field(s)"
        )
    columns = dict(zip(header, zip(*lines, strict=True), strict=True))
    ids, labels = names.find(header, (*names.ID, "index")), names.find(header, names.LABEL)
    if len(header) == 1 and len(set(columns[header[0]])) == rows:  # Words or file names.
        ids, labels = header[0], None
    return Probe.of(ids=columns[ids] if ids else None, labels=columns[labels] if labels else None)
