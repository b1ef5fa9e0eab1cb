"""A TensorBoard projector log, as torch's and tensorboardX's `add_embedding` write it."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from phasescope.errors import InputError
from phasescope.history import History
from phasescope.probe import Probe
from phasescope.readers import names
from phasescope.readers.arrays.spool import Spool
from phasescope.readers.files import encoding_of, existing_file, reading, suffix_of
from phasescope.readers.request import Request, choose_run
from phasescope.readers.snapshots.embeddings import Embeddings, coordinates_of
from phasescope.readers.snapshots.series import SavedSnapshot, check_snapshot_count, join
from phasescope.readers.tables.table import read_table

_ENTRY = re.compile(r"^\s*embeddings\s*\{", re.MULTILINE)
_FIELD = re.compile(r'(\w+)\s*:\s*"([^"]*)"')
_TAG_AND_STEP = re.compile(r"(.*):(\d+)")


_CONFIG = "projector_config.pbtxt"


def matches(request: Request) -> bool:
    if request.is_file:
        return suffix_of(request.path) == ".pbtxt"
    return any(file.name == _CONFIG for file in request.tree)


def read(request: Request) -> list[History]:
    if request.is_file:
        return [_read_log(request.path, request.run)]
    folder, run = request.path, request.run
    configs = {
        file.parent.relative_to(folder).as_posix(): file
        for file in request.tree
        if file.name == _CONFIG
    }
    if "." in configs or len(configs) == 1:
        history = _read_log(configs.get(".") or next(iter(configs.values())), run)
    else:
        history = _read_log(configs[choose_run(configs, run, folder)], None)
    return [replace(history, name=folder.resolve().name)]


def _read_log(config: Path, run: str | None) -> History:
    folder, tags = config.parent, _entries_by_tag(config)
    tag = choose_run(tags, run, config, "tags")
    check_snapshot_count(len(tags[tag]), str(config))
    spool, snapshots = Spool(), []
    for step, entry in tags[tag].items():
        table = read_table(_inside(folder, entry["tensor_path"]))
        found = Embeddings(coordinates_of(table, table.columns), Probe())
        if "metadata_path" in entry:
            metadata = _inside(folder, entry["metadata_path"])
            found = replace(found, probe=_read_metadata(metadata, len(table)))
        snapshots.append(SavedSnapshot.of(found, str(table.path), step, spool.keep(found.values)))
    notes = [f"A TensorBoard projector log, with the tag {tag!r}."]
    return join(snapshots, folder.resolve().name, "step", notes)


def _entries_by_tag(config: Path) -> dict[str, dict[float, dict[str, str]]]:
    with reading(config):
        text = existing_file(config).read_text(encoding=encoding_of(config))
    tags: defaultdict[str, dict[float, dict[str, str]]] = defaultdict(dict)
    for block in _ENTRY.split(text)[1:]:
        entry = dict(_FIELD.findall(block))
        named = _TAG_AND_STEP.fullmatch(entry.get("tensor_name", ""))
        if named and "tensor_path" in entry:
            tags[named[1]][float(named[2])] = entry
    if not tags:
        raise InputError(
            f"{config} lists no tensor_path with a tensor_name such as 'default:00100'; "
            "log the embeddings with add_embedding(..., global_step=step)"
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
    with reading(path):
        text = existing_file(path).read_text(encoding=encoding_of(path))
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
