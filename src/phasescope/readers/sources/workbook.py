"""An Excel workbook with several tables: one sheet a step, or one sheet a run."""

from dataclasses import replace

from phasescope.core.history import History
from phasescope.readers import names
from phasescope.readers.files import is_workbook, listing
from phasescope.readers.request import Request, choose_run
from phasescope.readers.snapshots.embeddings import matrix_of_table
from phasescope.readers.snapshots.numbering import series_of, steps_of
from phasescope.readers.snapshots.series import SavedSnapshot, check_snapshot_count, join
from phasescope.readers.tables.formats import read_sheets


def matches(request: Request) -> bool:
    if not request.is_file or request.sheet is not None or not is_workbook(request.path):
        return False
    return len(read_sheets(request.path)) > 1


def read(request: Request) -> list[History]:
    path, sheets = request.path, read_sheets(request.path)
    pattern, series = next(iter(series_of(sheets).items()), ("", []))
    words = names.words_of(pattern).split()
    if request.run is not None or len(series) < 2 or (words and not names.find(words, names.STEP)):
        sheet = choose_run(sheets, request.run, path, "sheets")
        return replace(request, sheet=sheets[sheet]).read_instead(path, run=None)
    check_snapshot_count(len(series), str(path))
    steps, unit = steps_of(series, str(path))
    snapshots = []
    for sheet, step in zip(series, steps, strict=True):
        found = matrix_of_table(sheets[sheet])
        snapshots.append(
            SavedSnapshot.of(found, f"{path}, sheet {sheet!r},", step, found.values.copy)
        )
    notes = [f"One sheet a step: {listing(series)}.", *found.notes[1:]]
    if unused := [sheet for sheet in sheets if sheet not in series]:
        notes.append(f"Not used: {listing(unused)}.")
    return [join(snapshots, path.stem, unit, notes)]
