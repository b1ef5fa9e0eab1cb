"""The scorecard: every claim with its verdict, as one HTML page or as Markdown."""

import base64
import re
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from phasescope.experiments.experiment import Paper, Verdict
from phasescope.experiments.results import Judgement, Outcome
from phasescope.report import render_page

_ORDER_OF_SOURCES = ("Proposition", "Estimators", "Theorem", "Figure", "Section", "Appendix")


def scorecard_html(outcomes: Sequence[Outcome]) -> str:
    """One page that holds its figures and works offline."""
    body = _render("scorecard.html", outcomes, autoescape=True)
    return render_page("The papers' claims", body, styles=[_template("scorecard.css")])


def scorecard_markdown(outcomes: Sequence[Outcome]) -> str:
    """The tables alone: a row for each claim, with its measurement, scale and command."""
    return _render("scorecard.md", outcomes, autoescape=False)


def tally(outcomes: Sequence[Outcome]) -> str:
    """How many claims got each verdict, in words."""
    counts = Counter(each.verdict for outcome in outcomes for each in outcome.judgements)
    return (
        f"{counts[Verdict.HOLDS]} hold, {counts[Verdict.DIFFERS]} differ, "
        f"{counts[Verdict.NOT_RUN]} not run at this scale"
    )


def _render(name: str, outcomes: Sequence[Outcome], *, autoescape: bool) -> str:
    environment = Environment(
        autoescape=autoescape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"inlined": _inlined, "cell": _markdown_cell}
    tables = {paper: rows for paper in Paper if (rows := _rows(outcomes, paper))}
    template = environment.from_string(_template(name))
    return template.render(outcomes=outcomes, tables=tables, tally=tally(outcomes))


def _rows(outcomes: Sequence[Outcome], paper: Paper) -> list[tuple[Judgement, Outcome]]:
    rows = [
        (judgement, outcome)
        for outcome in outcomes
        if outcome.experiment.paper is paper
        for judgement in outcome.judgements
    ]
    return sorted(rows, key=lambda row: _place(row[0].claim.source))


def _place(source: str) -> tuple[Any, ...]:
    """Sorts by kind, and Figure 9 before Figure 10."""
    kinds = [not source.startswith(kind) for kind in _ORDER_OF_SOURCES]
    return kinds, [part.zfill(3) for part in re.findall(r"\b(?:\d+|[A-Z])\b", source)]


def _template(name: str) -> str:
    return files("phasescope.experiments").joinpath("templates", name).read_text(encoding="utf-8")


def _inlined(picture: Path) -> str:
    return f"data:image/png;base64,{base64.b64encode(picture.read_bytes()).decode()}"


def _markdown_cell(text: str) -> str:
    return re.sub(r"([|*<])", r"\\\1", " ".join(text.split()))
