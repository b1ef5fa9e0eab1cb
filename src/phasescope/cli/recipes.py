"""Which runs `--recipe NAME=PATTERN` means."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from glob import glob
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from phasescope.core.errors import InputError

if TYPE_CHECKING:
    from phasescope.analysis.comparison import RunComparison
    from phasescope.result import Result

Recipes = Annotated[
    tuple[str, ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="NAME=PATTERN")
]
Patterns = Sequence[tuple[str, str]]


def patterns_of(flags: Sequence[str]) -> Patterns:
    """Each recipe's name with a pattern. A name may come more than once."""
    patterns = [flag.partition("=")[::2] for flag in flags]
    if not all(map(all, patterns)) or len({name for name, _ in patterns}) == 1:
        raise InputError(
            "give --recipe NAME=PATTERN for at least two recipes, as in "
            "--recipe fast='runs/fast-*' --recipe slow='runs/slow-*'"
        )
    return patterns


def sources_of(patterns: Patterns) -> tuple[Path, ...]:
    """All that the patterns match on disk."""
    return tuple(dict.fromkeys(path for _, pattern in patterns for path in _on_disk(pattern)))


def members_of(
    patterns: Patterns, sources: Sequence[Path], names: Sequence[str]
) -> dict[str, list[int]]:
    """Each recipe's runs, as places in a list of runs that have these sources and names."""
    owners: dict[int, str] = {}
    for recipe, pattern in patterns:
        paths = {path.resolve() for path in _on_disk(pattern)}
        places = [
            place
            for place, (source, name) in enumerate(zip(sources, names, strict=True))
            if source.resolve() in paths or fnmatch(source.name, pattern) or fnmatch(name, pattern)
        ]
        if not places:
            raise InputError(f"no run fits the pattern {pattern!r}; the first run is {names[0]}")
        for place in places:
            if (owner := owners.setdefault(place, recipe)) != recipe:
                raise InputError(
                    f"{names[place]} fits both {owner} and {recipe}; narrow one of the patterns"
                )
    return {name: [place for place in owners if owners[place] == name] for name, _ in patterns}


def compared(
    members: Mapping[str, Sequence[int]], results: Sequence["Result"]
) -> "RunComparison | None":
    """The comparison of the recipes, if there are any."""
    from phasescope.analysis.comparison import compare

    runs = {name: [results[place] for place in places] for name, places in members.items()}
    return compare(runs) if runs else None


def _on_disk(pattern: str) -> list[Path]:
    # `Path.glob` takes no absolute pattern.
    return sorted(map(Path, glob(str(Path(pattern).expanduser()))))  # noqa: PTH207
