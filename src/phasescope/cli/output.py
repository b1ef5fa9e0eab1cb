"""The terminal: results on standard output, and everything else on standard error."""

import json
import logging
import math
import os
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.segment import Segment
from rich.text import Text

from phasescope.core.wording import printable


class _Terminal(Console):
    """Shows users' names and texts as text, and outlives whoever reads it."""

    def __init__(self, *, stderr: bool) -> None:
        super().__init__(markup=False, highlight=False, emoji=False, stderr=stderr)

    def render(self, *arguments: Any, **options: Any) -> Iterator[Segment]:
        for text, style, control in super().render(*arguments, **options):
            yield Segment(text if control else printable(text), style, control)

    def on_broken_pipe(self) -> None:
        """So `phasescope analyze ... | head -1` still writes its report."""
        # Python flushes the stream again as it exits, so the descriptor itself must change.
        with Path(os.devnull).open("wb") as null:
            os.dup2(null.fileno(), self.file.fileno())


stdout, stderr = _Terminal(stderr=False), _Terminal(stderr=True)

Advance = Callable[[float, float, str], None]

# Longer lines are hard to read, however wide the terminal is.
_WIDTH = 96
_NARROWEST = 24
_LONGEST_LABEL = 28  # A longer one, such as a model's path, gets a line of its own.


def print_findings(headline: str, summary: str, findings: Mapping[str, str]) -> None:
    """Print a result: its headline, a paragraph, and labelled findings in two columns."""
    width = min(stdout.width, _WIDTH)
    indent = max((len(one) for one in findings if len(one) <= _LONGEST_LABEL), default=0) + 4
    stdout.print(f"\n{headline}", style="bold", soft_wrap=True)
    stdout.print(textwrap.fill(summary, width) + "\n" * bool(findings), soft_wrap=True)
    room, newline = max(width - indent, _NARROWEST), "\n" + " " * indent
    for label, finding in findings.items():
        lines = [line for part in finding.splitlines() for line in textwrap.wrap(part, room)]
        lead = f"  {label}".ljust(indent) if len(label) <= _LONGEST_LABEL else f"  {label}{newline}"
        stdout.print(Text.assemble((lead, "dim"), newline.join(lines)), soft_wrap=True)


def print_json(document: Mapping[str, Any]) -> None:
    """Print strict JSON: NumPy values become plain ones, and what is not finite becomes null."""
    stdout.out(json.dumps(_plain(document), indent=2, allow_nan=False))


def note(message: str) -> None:
    """Tell the user something that is no part of the result."""
    stderr.print(message, style="dim", soft_wrap=True)


@contextmanager
def notes_from_library() -> Iterator[None]:
    """Show what the library logs, for as long as a command runs."""
    logger, handler = logging.getLogger("phasescope"), _Notes()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        style = "yellow" if record.levelno >= logging.WARNING else "dim"
        stderr.print(record.getMessage(), style=style, soft_wrap=True)


@contextmanager
def progress_bar(title: str) -> Iterator[Advance]:
    """Yield `advance(done, total, status)`. A log gets a line at each tenth instead of a bar."""
    if not stderr.is_terminal:
        yield _progress_lines(title)
        return
    columns = (
        TextColumn("{task.description}", style="bold", markup=False),
        BarColumn(bar_width=20),
        TaskProgressColumn(),
        TimeRemainingColumn(compact=True, elapsed_when_finished=True),
        TextColumn("{task.fields[status]}", markup=False),
    )
    with Progress(*columns, console=stderr, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None, status="")
        yield lambda done, total, status: bar.update(
            task, completed=done, total=total, status=status
        )


def _progress_lines(title: str) -> Advance:
    shown = 0

    def advance(done: float, total: float, status: str) -> None:
        nonlocal shown
        if total and (tenths := int(10 * done / total)) > shown:
            shown = tenths
            note(f"{title} {done / total:4.0%}  {status}".rstrip())

    return advance


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
