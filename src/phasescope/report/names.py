"""Users' names on a page: shortened so that they stay distinct, and safe beside other text."""

import re
from collections import defaultdict
from collections.abc import Sequence
from unicodedata import east_asian_width

from markupsafe import Markup, escape

_LETTER = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_RIGHT_TO_LEFT = re.compile(rf"([{_LETTER}](?:[{_LETTER}\d ]*[{_LETTER}])?)")


def shortened(names: Sequence[str], width: int) -> list[str]:
    """The names in about `width` columns each. Names that differ still differ afterwards.

    A long name loses its middle. Where that makes several names equal, each keeps the stretch at
    which they first differ, and failing that, its position in the list.
    """
    short = [without_middle(name, width) for name in names]
    for places in _clashes(names, short):
        shared = _shared_length([names[place] for place in places])
        for place in places:
            head, rest = names[place][: width // 3], names[place][max(shared - width // 6, 0) :]
            short[place] = f"{head}…{without_middle(rest, width - len(head))}"
    for places in _clashes(names, short):
        for place in places:
            short[place] += f" #{names.index(names[place])}"
    return short


def isolated(sentence: str) -> Markup:
    """Escaped HTML in which a list of right-to-left names keeps its order."""
    parts = _RIGHT_TO_LEFT.split(sentence)
    return Markup().join(
        Markup("<bdi>{}</bdi>").format(part) if place % 2 else escape(part)
        for place, part in enumerate(parts)
    )


def without_middle(name: str, width: int) -> str:
    """One name in at most `width` columns, of which an East Asian character takes two."""
    opening = name[:width]
    wide = 0 if opening.isascii() else sum(east_asian_width(char) == "W" for char in opening)
    if len(name) + wide <= width:
        return name
    kept = (width - 1) * len(opening) // (len(opening) + wide)
    return f"{name[: kept - kept // 3]}…{name[len(name) - kept // 3 :]}"


def _shared_length(names: list[str]) -> int:
    """How many characters all the names start with."""
    first, last = min(names), max(names)
    pairs = enumerate(zip(first, last, strict=False))
    return next((place for place, (one, other) in pairs if one != other), len(first))


def _clashes(names: Sequence[str], short: list[str]) -> list[list[int]]:
    """The positions of each set of different names that have become equal."""
    sharing = defaultdict(list)
    for place, name in enumerate(short):
        sharing[name].append(place)
    return [places for places in sharing.values() if len({names[i] for i in places}) > 1]
