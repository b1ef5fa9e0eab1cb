"""A TensorBoard projector log, as torch's and tensorboardX's `add_embedding` write it."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from phasescope.errors import InputError
from phasescope.history import History
from phasescope.probe import Probe
from phasescope.readers import names
from phasescope.readers.embeddings import Embeddings
from phasescope.readers.files import encoding_of, existing_file, listing, reading
from phasescope.readers.series import Snapshot, check_snapshot_count, join
from phasescope.readers.spool import Spool
from phasescope.readers.tables import read_table

_ENTRY = re.compile(r"^\s*embeddings\s*\{", re.MULTILINE)
_FIELD = re.compile(r'(\w+)\s*:\s*"([^"]*)"')
_TAG_AND_STEP = re.compile(r"(.*):(\d+)")


def read_projector(config: Path, run: str | None) -> History:
    folder, tags = config.parent, _entries_by_tag(config)
    if run not in tags and (run is not None or len(tags) > 1):
        raise InputError(f"{config} holds the tags {listing(tags)}; choose among them with --run")
    tag = next(iter(tags)) if run is None else run
    check_snapshot_count(len(tags[tag]), str(config))
    spool, snapshots = Spool(), []
    for step, entry in tags[tag].items():
        table = read_table(_inside(folder, entry["tensor_path"]))
        found = Embeddings(table.numbers(table.columns), Probe())
        if "metadata_path" in entry:
            metadata = _inside(folder, entry["metadata_path"])
            found = replace(found, probe=_read_metadata(metadata, len(table)))
        snapshots.append(Snapshot.of(found, str(table.path), step, spool.keep(found.values)))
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
