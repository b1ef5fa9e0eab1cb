"""The exceptions that phasescope raises on purpose. Each message names the cause and the fix."""

from importlib import import_module
from types import ModuleType


class PhasescopeError(Exception):
    """Base of every expected failure. Commands print the message alone, with no traceback."""


class InputError(PhasescopeError, ValueError):
    """A value, file or folder that the user gave cannot be used. Commands exit with status 2."""


class WriteError(InputError):
    """A file cannot be written, as on a full disk. What was written before it is whole."""


class TrainingError(PhasescopeError, RuntimeError):
    """A run began and could not go on. Commands exit with status 1."""


def import_extra(module: str, *, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs {module}, which did not import ({error}); "
            f"install phasescope with its '{extra}' extra"
        ) from error
