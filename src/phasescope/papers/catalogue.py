"""Finding experiments by name. An area is imported only when it is asked for."""

from difflib import get_close_matches
from importlib import import_module

from phasescope.core.errors import InputError
from phasescope.papers.experiment import Experiment

AREAS = ("linear", "physics", "vision", "risk")


def find_experiments(name: str = "all") -> list[Experiment]:
    """The experiments that `name` stands for: "all", an area, or one experiment."""
    if name == "all":
        return [experiment for area in AREAS for experiment in find_experiments(area)]
    if name in AREAS:
        return list(import_module(f"{__package__}.{name}").EXPERIMENTS)
    area = name.partition("-")[0]
    known = {each.name: each for each in find_experiments(area if area in AREAS else "all")}
    if name not in known:
        close = get_close_matches(name, [*known, *AREAS, "all"], n=1)
        hint = f"did you mean {close[0]!r}? " if close else ""
        raise InputError(
            f"there is no experiment {name!r}; {hint}`phasescope reproduce` lists them"
        )
    return [known[name]]
