"""The frame of every HTML page: one file that holds its own styles, scripts and data."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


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
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
