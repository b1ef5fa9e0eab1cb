"""The public surface as lines of text. Pin what a release adds with

python -m tests.promises.surface
"""

import dataclasses
import inspect
import json
import re
import tempfile
from contextlib import redirect_stdout
from functools import cached_property
from importlib import import_module
from io import StringIO
from pathlib import Path

import numpy as np

from phasescope import load_config
from phasescope.cli import COMMANDS, main
from phasescope.config import preset_names
from tests.training.small import FLAGS

PINNED = Path(__file__).with_name("surface.txt")
PACKAGES = ("", ".geometry", ".integrations", ".linear", ".losses", ".risk", ".transitions")
# Below these, the keys depend on the run.
OPEN_KEYS = {"final", "skipped", "findings", "settings"}


def python_names():
    for package in PACKAGES:
        module = import_module(f"phasescope{package}")
        for name in module.__all__:
            yield from _described(f"ps{package}.{name}", getattr(module, name))
    yield from _described(
        "ps.training.load_encoder", import_module("phasescope.training").load_encoder
    )


def _described(path, thing):
    """A line for the name, and one for each argument and member of it."""
    yield path
    if inspect.isfunction(thing):
        yield from _arguments(path, thing)
    elif inspect.isclass(thing):
        own = [base for base in thing.__mro__ if base.__module__.startswith("phasescope")]
        members = {name: member for base in reversed(own) for name, member in vars(base).items()}
        if dataclasses.is_dataclass(thing):
            yield from (f"{path}.{field.name}" for field in dataclasses.fields(thing))
        yield from (f"{path}.{field}" for field in getattr(thing, "_fields", ()))
        if "__init__" in members:
            yield from _arguments(path, thing)
        for name, member in members.items():
            is_code = callable(member) or isinstance(
                member, property | cached_property | classmethod
            )
            if is_code and not name.startswith("_"):
                yield from _described(f"{path}.{name}", getattr(thing, name))


def _arguments(path, function):
    for place, argument in enumerate(inspect.signature(function).parameters.values()):
        if argument.name == "self":
            continue
        yield f"{path}({argument.name})"
        if argument.kind <= argument.POSITIONAL_OR_KEYWORD:
            yield f"{path}({argument.name}) at {place}"
        if isinstance(argument.default, str | float | int | tuple | None):
            yield f"{path}({argument.name}) = {argument.default!r}"


def flags():
    for name in COMMANDS:
        for flag in re.findall(r"--[a-z][\w-]*", _printed(name, "--help")):
            yield f"phasescope {name} {flag}"


def settings():
    for preset in preset_names():
        config = load_config(preset)
        yield f"preset {preset}"
        for key in config.flat():
            table, dot, _ = key.partition(".")
            kind = getattr(getattr(config, table), "kind", "") if dot else ""
            yield f"setting {key}" + (f" of {kind}" if table != "optimizer" and kind else "")


def json_keys(folder):
    rng, labels = np.random.default_rng(0), np.arange(60) % 3
    snapshots = rng.normal(size=(60, 3)) + 0.01 * rng.normal(size=(40, 60, 3))
    snapshots[20:] += 3 * np.eye(3)[labels]
    series, states, run = folder / "series.npz", folder / "states.npy", folder / "run"
    np.savez(series, embeddings=snapshots, labels=labels)
    np.save(states, np.ones((2, 4)))
    sweep = ("--alpha", 0.5, "--seeds", 1, "--no-run-reports", "--out", folder / "sweep")
    for name, *arguments in [
        ("train", "kepler", *FLAGS, "--out", run),
        ("analyze", series, "--out", folder / "analysis"),
        ("embed", run, states, "--out", folder / "embedded.npy"),
        ("risk", series, "--design", "iid", "--against-step", "first"),
        ("sweep", "kepler", *FLAGS, *sweep),
        ("reproduce", "linear-supervised", "--scale", "quick", "--out", folder / "results"),
    ]:
        yield from _keys(f"json {name}", json.loads(_printed(name, *arguments, "--json")))


def _keys(path, value):
    if isinstance(value, list):
        for item in value:
            yield from _keys(f"{path}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in OPEN_KEYS:
                yield from _keys(f"{path}.{key}", item)


def _printed(*arguments):
    with redirect_stdout(StringIO()) as output:
        assert main([str(argument) for argument in arguments]) == 0
    return output.getvalue()


def surface(folder):
    return {*python_names(), *flags(), *settings(), *json_keys(folder)}


def pinned():
    return set(PINNED.read_text("utf-8").splitlines())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        lines = surface(Path(scratch)) | pinned()
    PINNED.write_text("".join(f"{line}\n" for line in sorted(lines)), "utf-8")
