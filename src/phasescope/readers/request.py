"""What a user asked to open, and what a reader must offer to open it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.readers.files import listing, reading, visible_files
from phasescope.readers.tables.formats import read_table, read_table_in_parts
from phasescope.readers.tables.table import Table

RUN_OPTION = "--run (run= in Python)"
LAYER_OPTION = "--layer (layer= in Python)"


@dataclass(frozen=True, eq=False)
class Request:
    """A source and the user's choices. It remembers what several readers would each look up.

    Attributes:
        source: A `Path`, or an object in memory.
        steps: The time of each snapshot in memory.
        column: The one curve to keep from a log.
        run: Which to read, where the source holds several runs, tags or series of files.
        layer: Which to read, where a run has several layers.
        sheet: Which to read, once a reader has chosen among the sheets of a workbook.
    """

    source: Any
    steps: Any = None
    column: str | None = None
    run: str | None = None
    layer: str | None = None
    sheet: Table | None = None

    @property
    def path(self) -> Path:
        return Path(self.source)

    @cached_property
    def is_folder(self) -> bool:
        if not isinstance(self.source, Path):
            return False
        with reading(self.source):
            return self.source.is_dir()

    @property
    def is_file(self) -> bool:
        """Whether it is any other path. One that is missing is refused when it is read."""
        return isinstance(self.source, Path) and not self.is_folder

    @cached_property
    def files(self) -> list[Path]:
        """The files that lie directly in a folder."""
        return visible_files(self.path) if self.is_folder else []

    @cached_property
    def tree(self) -> list[Path]:
        """The files at any depth in a folder."""
        return visible_files(self.path, "**/*") if self.is_folder else []

    @cached_property
    def table_start(self) -> tuple[Table, bool]:
        """The first rows of a file that is a table, and whether they are all of it."""
        if self.sheet is not None:
            return self.sheet.spread(), True
        parts = read_table_in_parts(self.path)
        return next(parts).spread(), next(parts, None) is None

    @cached_property
    def table(self) -> Table:
        start, is_whole = self.table_start
        return start if is_whole else read_table(self.path).spread()

    def read_instead(self, path: Path, *, run: str | None) -> list[History]:
        """Read a file or folder that lies in this one, with whichever reader knows it."""
        from phasescope.readers import sources  # Every reader imports this module.

        return sources.read(replace(self, source=path, run=run))


class Reader(Protocol):
    """A module in `sources/` that reads one kind of source."""

    def matches(self, request: Request) -> bool:
        """Whether the source is of this kind, given that no earlier reader took it."""

    def read(self, request: Request) -> list[History]:
        """One history for each layer of each run that was asked for."""


def choose_run(runs: Collection[str], wanted: str | None, what: object, kind: str = "runs") -> str:
    """Return the wanted run, or the only one. Several runs are never read as one."""
    if wanted is None and len(runs) == 1:
        return next(iter(runs))
    if wanted is not None and wanted in runs:
        return wanted
    lacks = "" if wanted is None else f"has no {kind.removesuffix('s')} {wanted!r}; it "
    raise InputError(
        f"{what} {lacks}holds the {kind} {listing(runs)}; choose among them with {RUN_OPTION}"
    )


def check_no_run(wanted: str | None, what: object) -> None:
    if wanted is not None:
        raise InputError(f"{what} holds one run only; leave out {RUN_OPTION}")
