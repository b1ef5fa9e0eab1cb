"""Calling a function with a command line, through tyro."""

import io
import re
from collections.abc import Callable
from contextlib import redirect_stderr
from functools import wraps
from typing import Any

import tyro

from phasescope.core.errors import InputError

_DECORATION = re.compile(r"\x1b\[[\d;]*m|[─-╿]")  # Colours and box drawing.
# A flag is only ever switched on, and None is not a value that one types.
_STYLE = (tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone)


def call(command: Callable[..., int | None], arguments: list[str]) -> int | None:
    """Parse `arguments` by the command's signature and run it. A mistake is one `InputError`."""
    program = f"phasescope {command.__name__}"

    @wraps(command)
    def collect(*positional: Any, **named: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return positional, named

    # tyro has no error to catch: it draws a box and exits.
    box = io.StringIO()
    try:
        with redirect_stderr(box):
            positional, named = tyro.cli(collect, args=arguments, prog=program, config=_STYLE)
    except SystemExit as stop:
        if not stop.code:
            return None  # The help was shown.
        raise InputError(f"{_one_line(box.getvalue())}; see `{program} --help`") from None
    return command(*positional, **named)


def _one_line(box: str) -> str:
    """The first part of the box, between its title and the first rule."""
    lines = [_DECORATION.sub("", line).strip() for line in box.splitlines()]
    title, *body = [*lines, ""]
    detail = " ".join(" ".join(body[: body.index("")]).split())
    return detail.rstrip(".") or title
