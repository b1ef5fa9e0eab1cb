"""What all pages share: one file with its own styles, scripts and data, and users' names in it."""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from os.path import commonpath, relpath
from pathlib import PurePath
from typing import Any
from unicodedata import east_asian_width

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from numpy.typing import ArrayLike

from phasescope.core import wording
from phasescope.core.arrays import Floats
from phasescope.report.text import NEXT_STEP

PAGE_BYTES = 14_500_000  # Texts get the room that all else leaves of this.
_SHORTEST_NAME = 12
_LETTER = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_RIGHT_TO_LEFT = re.compile(rf"([{_LETTER}](?:[{_LETTER}\d ]*[{_LETTER}])?)")
_COMMAND = re.compile(r"`((?:phasescope |--)[a-z -]+)`")
_JSON: dict[str, Any] = {"separators": (",", ":"), "allow_nan": False, "ensure_ascii": False}
_FOLDERS = re.compile(r"(?<![^\s(“'\"])(?:/|[A-Za-z]:\\)(?:[^\s/\\]+[/\\])+(?=[^\s/\\])")


def render_page(
    title: str,
    body: str,
    *,
    styles: Sequence[str] = (),
    scripts: Sequence[str] = (),
    data: Any = None,
    subtitle: str = "",
) -> str:
    """A whole page that works offline, and whose content policy forbids any request.

    Args:
        title: Plain text.
        body: HTML in which users' text is already escaped. `assets/styles/page.css` styles it.
        styles: More CSS.
        scripts: JavaScript, run in order once the body exists.
        data: JSON values, which the scripts see as the constant `DATA`.
        subtitle: Plain text that stands beside the title, where there is room.
    """
    return render_template(
        "page.html",
        title=title,
        subtitle=subtitle,
        version=version("phasescope"),
        body=Markup(body),
        styles=[Markup(style) for style in (asset("styles/page.css"), *styles)],
        scripts=[Markup(script) for script in scripts],
        data=data,
    )


def size_of(data: Any) -> int:
    """About how many bytes JSON values take on a page, where markup is escaped."""
    written = json.dumps(data, **_JSON)
    return len(written.encode(errors="replace")) + 5 * sum(map(written.count, "<>&'"))


def fitted(texts: list[str], room: int) -> list[str]:
    """The longest texts lose their ends until all fit. If too little would be left, all go."""
    width = max(map(len, texts), default=0)
    while (size := size_of(texts)) > max(room, 2):
        width = int(width * min(room / size, 0.9))
        if width < _SHORTEST_NAME:
            return [""] * len(texts)
        texts = [text if len(text) <= width else f"{text[: width - 1]}…" for text in texts]
    return texts


def render_template(name: str, /, **values: Any) -> str:
    """Fill a file of `templates/`, escaping every value."""
    text = _templates().get_template(name).render(values)
    return text.encode(errors="replace").decode()  # A file's name may hold bytes that are no text.


def asset(name: str) -> str:
    """The text of a file under `assets/`."""
    return files("phasescope.report").joinpath("assets", name).read_text(encoding="utf-8")


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("phasescope.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # Folding constants takes longer than it saves in one rendering.
    )
    environment.globals.update(wording=wording, isolated=isolated, with_code=with_code)
    environment.policies["json.dumps_kwargs"] = _JSON
    return environment


@dataclass
class StepLists:
    """The lists of steps on a page. Each is stored once, however many curves share it."""

    places: dict[str, int] = field(default_factory=dict)

    def place_of(self, steps: Floats) -> int:
        """Store a list, and say where it lies."""
        return self.places.setdefault(packed(steps, "<f8"), len(self.places))


def packed(values: ArrayLike, dtype: str) -> str:
    """An array's bytes in base64, which `unpack` in basics.js reads."""
    return base64.b64encode(np.asarray(values).astype(dtype).tobytes()).decode()


def shortened(names: Sequence[str], width: int) -> list[str]:
    """The names in about `width` columns each. Names that differ still differ afterwards.

    Long names lose the words that all begin and end with, and then their middles. Where that
    makes several equal, each keeps the stretch at which they first differ, or else its position.
    """
    if len(set(names)) > 1 and max(map(len, names)) > width:
        start = _shared_words(list(names), 2)
        end = _shared_words([name[start:][::-1] for name in names], 1)
        names = [f"{'…' * (start > 0)}{n[start : len(n) - end]}{'…' * (end > 0)}" for n in names]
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


def file_name(location: str) -> str:
    """The last two names of an absolute path, or else all of a location."""
    path = PurePath(location)
    return str(PurePath(*path.parts[1:][-2:])) if path.is_absolute() else location


def relative_names(names: Sequence[str]) -> list[str]:
    """Names, of which those that are absolute paths lose the folders that they all lie in."""
    folders = [PurePath(name).parent for name in names if PurePath(name).is_absolute()]
    home = commonpath(folders) if folders else ""
    return [relpath(name, home) if PurePath(name).is_absolute() else name for name in names]


def without_folders(sentence: str) -> str:
    """Each absolute path cut down to its last name, since a page is handed on."""
    return _FOLDERS.sub("", sentence)


def isolated(sentence: str) -> Markup:
    """Escaped HTML in which a list of right-to-left names keeps its order."""
    parts = _RIGHT_TO_LEFT.split(sentence)
    return Markup().join(
        Markup("<bdi>{}</bdi>").format(part) if place % 2 else escape(part)
        for place, part in enumerate(parts)
    )


def around_commands(label: str, finding: str) -> list[str]:
    """A finding's prose and its commands in turn.

    Only the next step has commands. Other findings quote users' texts, whose backticks are text.
    """
    return _COMMAND.split(finding) if label == NEXT_STEP else [finding]


def with_code(label: str, finding: str) -> Markup:
    """A finding as escaped HTML, with its commands as code."""
    return Markup().join(
        Markup("<code>{}</code>").format(part) if place % 2 else isolated(part)
        for place, part in enumerate(around_commands(label, finding))
    )


def without_middle(name: str, width: int) -> str:
    """One name in at most `width` columns, of which an East Asian character takes two."""
    opening = name[:width]
    wide = 0 if opening.isascii() else sum(east_asian_width(char) == "W" for char in opening)
    if len(name) + wide <= width:
        return name
    kept = (width - 1) * len(opening) // (len(opening) + wide)
    return f"{name[: kept - kept // 3]}…{name[len(name) - kept // 3 :]}"


def _shared_words(names: list[str], spared: int) -> int:
    """How many characters all the names start with, short of the last `spared` words of those."""
    starts = [
        word.start() for word in re.finditer(r"\b\w", names[0][: _shared_length(names)] + "x")
    ]
    return starts[-spared] if len(starts) > spared else 0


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
