"""Configs from presets, TOML files and KEY=VALUE text."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from phasescope.core.errors import InputError
from phasescope.training.config.schema import Config, dotted

_PRESETS = Path(__file__).with_name("presets")


def preset_names() -> list[str]:
    """The built-in presets."""
    return sorted(file.stem for file in _PRESETS.glob("*.toml"))


def load_config(source: str | Path, changes: Mapping[str, Any] | None = None) -> Config:
    """A preset by its name or a TOML file by its path, with dotted keys changed.

    A file may begin with `preset = "NAME"`, and then gives only what differs from that preset.
    """
    path = _PRESETS / f"{source}.toml" if source in preset_names() else Path(source)
    if not path.is_file():
        raise InputError(
            f"{str(source)!r} is neither a file nor a preset ({', '.join(preset_names())})"
        )
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        config = _from_settings(settings)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
    return config.updated(changes) if changes else config


def parse_value(text: str) -> Any:
    """A TOML value, such as 0.1, true or [64, 64]. Anything else is a string."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def parse_changes(assignments: Iterable[str]) -> dict[str, Any]:
    """Turn texts such as "optimizer.lr=0.01" into the changes that `Config.updated` takes."""
    changes = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"{assignment!r} must be KEY=VALUE, such as optimizer.lr=0.01")
        changes[key.strip()] = parse_value(text.strip())
    return changes


def _from_settings(settings: dict[str, Any]) -> Config:
    if "preset" not in settings:
        return Config.from_dict(settings)
    preset = settings.pop("preset")
    if preset not in preset_names():
        raise InputError(f"there is no preset {preset!r}; choose from {', '.join(preset_names())}")
    return load_config(preset, dotted(settings))
