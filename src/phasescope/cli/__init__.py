"""The `phasescope` command. Each subcommand is a function in the module of its name.

Only the chosen one is imported, which keeps `--help` instant.
"""

import io
import sys
from collections.abc import Sequence
from importlib import import_module

from phasescope import __version__
from phasescope.core.errors import InputError, PhasescopeError

COMMANDS = {
    "demo": "Train a small model, find its phase transition and show it.",
    "train": "Train a preset or a TOML config, and report on the run.",
    "analyze": "Say how a run went, what happened in it, and which weights to keep.",
    "scan": "Judge a folder of checkpoints on a probe, or rank models.",
    "merge": "Average a run's checkpoints into a better model, if that helps.",
    "gate": "Pass a model only if it is surely no worse than the one it replaces.",
    "watch": "Follow a run while it trains, and keep its report fresh.",
    "embed": "Apply a trained run to new data.",
    "risk": "Measure the contrastive risk of held-out embeddings, with an error bar.",
    "sweep": "Time the transition over many seeds and settings.",
    "reproduce": "Test the papers' claims.",
}

DONE, FAILED, BAD_INPUT, NOT_PASSED, INTERRUPTED = 0, 1, 2, 3, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A notebook's is not.
            stream.reconfigure(errors="backslashreplace")
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        return _run(name, rest)
    except (PhasescopeError, OSError) as error:
        _complain("error", " ".join(str(error).splitlines()))
        return FAILED if isinstance(error, RuntimeError) else BAD_INPUT
    except KeyboardInterrupt as interrupt:
        _complain("interrupted", *getattr(interrupt, "__notes__", ()))
        return INTERRUPTED


def _run(name: str, arguments: list[str]) -> int:
    if name in ("-h", "--help"):
        print(_help())
    elif name == "--version":
        print(f"phasescope {__version__}")
    elif name in COMMANDS:
        from phasescope.cli.output import notes_from_library
        from phasescope.cli.parsing import call

        with notes_from_library():
            return call(getattr(import_module(f"{__name__}.{name}"), name), arguments) or DONE
    else:
        raise InputError(f"there is no command {name!r}; choose from {', '.join(COMMANDS)}")
    return DONE


def _complain(*parts: str) -> None:
    from phasescope.cli.output import stderr

    stderr.out(*parts, sep=": ")


def _help() -> str:
    commands = "\n".join(f"  {name:<11}{summary}" for name, summary in COMMANDS.items())
    return (
        "usage: phasescope COMMAND [OPTIONS]\n\n"
        "See how a contrastive model really learns.\n\n"
        f"commands:\n{commands}\n\n"
        "Start with `phasescope demo`. `phasescope COMMAND --help` lists a command's options."
    )
