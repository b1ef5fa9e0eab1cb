"""A TensorBoard projector log, as torch's and tensorboardX's `add_embedding` write it."""

import re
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
    first_text,
    read_text,
    suffix_of,
    visible_files,
)
from phasescope.readers.logs.tensorboard import NoScalars, is_event_file, read_events
from phasescope.readers.request import Request, choose_run
from phasescope.readers.snapshots.embeddings import Embeddings, coordinates_of
from phasescope.readers.snapshots.series import SavedSnapshot, join
from phasescope.readers.tables.formats import read_table

_ENTRY = re.compile(r"^\s*embeddings\s*\{", re.MULTILINE)
_FIELD = re.compile(r'(\w+)\s*:\s*"([^"]*)"')
_TAG_AND_STEP = re.compile(r"(.*):(\d+)")
PROJECTOR_CONFIG = "projector_config.pbtxt"


def read_projector(request: Request) -> list[History]:
    path, run = request.path, request.run
    if not path.is_dir():
        return [_read_log(path, run)] if suffix_of(path) == ".pbtxt" else []
    # Keras writes this file too, for an embedding layer's weights, which it does not list so.
    configs = {
        file.parent.relative_to(path).as_posix(): file
        for file in request.tree
        if file.name == PROJECTOR_CONFIG and ("tensor_path" in first_text(file) or _on_disk(file))
    }
    if not configs:
        return []
    if "." in configs or len(configs) == 1:
        history = _read_log(configs.get(".") or next(iter(configs.values())), run)
    else:
        history = _read_log(configs[choose_run(configs, run, path)], None)
    return [replace(history, name=path.resolve().name)]


def _read_log(config: Path, run: str | None) -> History:
    folder, tags = config.parent, _entries_by_tag(config)
    tag = choose_run(tags, run, config, "tag")
    spool, snapshots = Spool(), []
    for step, entry in tags[tag].items():
        table = read_table(_inside(folder, entry["tensor_path"]))
        found = Embeddings(coordinates_of(table, table.columns), Probe())
        if "metadata_path" in entry:
            metadata = _inside(folder, entry["metadata_path"])
            found = replace(found, probe=_read_metadata(metadata, len(table)))
        snapshots.append(SavedSnapshot.of(found, str(table.path), step, spool.keep(found.values)))
    notes = [f"A TensorBoard projector log, with the tag {tag!r}."]
    return _with_scalars(join(snapshots, folder.resolve().name, "step", notes), folder)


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


def _on_disk(config: Path) -> defaultdict[str, dict[float, dict[str, str]]]:
    """A restarted writer begins its list anew, but the earlier snapshots are still there."""
    tags: defaultdict[str, dict[float, dict[str, str]]] = defaultdict(dict)
    for file in visible_files(config.parent, "*/*/tensors.tsv"):
        step, tag, _ = (place := file.relative_to(config.parent)).parts
        if step.isdecimal():
            entry = tags[unquote(tag)][float(step)] = {"tensor_path": place.as_posix()}
            if file.with_name("metadata.tsv").is_file():
                entry["metadata_path"] = place.with_name("metadata.tsv").as_posix()
    return tags


def _entries_by_tag(config: Path) -> dict[str, dict[float, dict[str, str]]]:
    tags = _on_disk(config)
    for block in _ENTRY.split(read_text(config))[1:]:
        entry = dict(_FIELD.findall(block))
        named = _TAG_AND_STEP.fullmatch(entry.get("tensor_name", ""))
        if named and "tensor_path" in entry:
            tags[named[1]][float(named[2])] = entry
    if not tags:
        raise InputError(
            f"{config} lists no tensor_path with a tensor_name such as 'default:00100'; "
            "one snapshot is no run, so log them with add_embedding(..., global_step=step)"
        )
    return tags


def _inside(folder: Path, name: str) -> Path:
    """A log that someone sent must not pull this machine's other files into a report."""
    relative = Path(name.replace("\\", "/"))  # Written on Windows.
    if relative.is_absolute() or ".." in relative.parts:
        raise InputError(f"the projector log {folder} names {name!r}, which is outside its folder")
    return folder / relative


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
