"""Typed settings for training: presets, overrides, and TOML that round-trips."""

from phasescope.training.config.schema import (
    Config,
    load_config,
    parse_changes,
    parse_value,
    preset_names,
)

__all__ = ["Config", "load_config", "parse_changes", "parse_value", "preset_names"]
