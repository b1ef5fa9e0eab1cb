"""What a user asked to open, and the choice among several runs in it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from phasescope.core.errors import InputError
from phasescope.readers.files import itemize, visible_files

RUN_OPTION = "--run (run= in Python)"
LAYER_OPTION = "--layer (layer= in Python)"


@dataclass(frozen=True, eq=False)
class Request:
    """A file or folder, and the user's choices of `open_source`."""

    path: Path
    column: str | None = None
    run: str | None = None
    layer: str | None = None

    @cached_property
    def files(self) -> list[Path]:
        """The files that lie directly in a folder."""
        return visible_files(self.path)

    @cached_property
    def tree(self) -> list[Path]:
        """The files at any depth in a folder."""
        return visible_files(self.path, "**/*") if self.path.is_dir() else []


def choose_run(
    runs: Collection[str], wanted: str | None, what: object, kind: str = "run", apart: str = ""
) -> str:
    """Return the wanted run, or the only one. `apart` says how they are told apart."""
    if wanted is None and len(runs) == 1:
        return next(iter(runs))
    if wanted is not None and wanted in runs:
        return wanted
    lacks = "" if wanted is None else f"has no {kind} {wanted!r}; it "
    held = f"{len(runs)} {kind}s, {apart}:" if apart else f"the {kind}s"
    raise InputError(
        f"{what} {lacks}holds {held} {itemize(runs)}; choose among them with {RUN_OPTION}"
    )


def check_no_run(wanted: str | None, what: object) -> None:
    if wanted is not None:
        raise InputError(f"{what} holds one run only; leave out {RUN_OPTION}")
