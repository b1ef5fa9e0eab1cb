"""The scorecard: every claim with its verdict, as one HTML page or as Markdown."""

import base64
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from phasescope.papers.experiment import Paper
from phasescope.papers.results import ExperimentResult
from phasescope.papers.standings import Row, Standing, by_standing, rows_of, tally
from phasescope.report import render_page

_ORDER_OF_SOURCES = ("Proposition", "Estimators", "Theorem", "Figure", "Section", "Appendix")


def scorecard_html(outcomes: Sequence[ExperimentResult]) -> str:
    """One page that holds its figures and works offline."""
    body = _render("scorecard.html", outcomes, autoescape=True)
    return render_page("The papers' claims", body, styles=[_template("scorecard.css")])


def scorecard_markdown(outcomes: Sequence[ExperimentResult]) -> str:
    """A summary, and a row for each claim, with its measurement, scale and command."""
    return _render("scorecard.md", outcomes, autoescape=False)


def _render(name: str, outcomes: Sequence[ExperimentResult], *, autoescape: bool) -> str:
    environment = Environment(
        autoescape=autoescape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"inlined": _inlined, "cell": _markdown_cell, "sources": _sources}
    rows = sorted(rows_of(outcomes), key=lambda row: _place(row.claim.source))
    tables = {paper: part for paper in Paper if (part := _of_paper(rows, paper))}
    return environment.from_string(_template(name)).render(
        outcomes=outcomes,
        tables=tables,
        standings=by_standing(rows),
        explained=(Standing.PAPER_ERROR, Standing.DISAGREEMENT),
        tally=tally(outcomes),
    )


def _of_paper(rows: Sequence[Row], paper: Paper) -> list[Row]:
    return [row for row in rows if row.result.experiment.paper is paper]


def _sources(rows: Sequence[Row]) -> str:
    """Where the claims stand, with each kind named once: "Figure 4, 6; Section 3.2"."""
    numbers: dict[str, dict[str, None]] = {}
    for row in rows:
        kind, _, number = row.claim.source.partition(" ")
        numbers.setdefault(kind, {})[number] = None
    return "; ".join(
        f"{kind} {', '.join(filter(None, of))}".strip() for kind, of in numbers.items()
    )


def _place(source: str) -> tuple[Any, ...]:
    """Sorts by kind, and Figure 9 before Figure 10."""
    kinds = [not source.startswith(kind) for kind in _ORDER_OF_SOURCES]
    return kinds, [part.zfill(3) for part in re.findall(r"\b(?:\d+|[A-Z])\b", source)]


def _template(name: str) -> str:
    return files("phasescope.papers").joinpath("templates", name).read_text(encoding="utf-8")


def _inlined(picture: Path) -> str:
    return f"data:image/png;base64,{base64.b64encode(picture.read_bytes()).decode()}"


def _markdown_cell(text: str) -> str:
    return re.sub(r"([|*<])", r"\\\1", " ".join(text.split()))
