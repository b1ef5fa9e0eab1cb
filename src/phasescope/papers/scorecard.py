"""The scorecard: every claim with its verdict, as one HTML page or as Markdown."""

import base64
import re
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from phasescope.papers.context import SCALES
from phasescope.papers.experiment import Cause, ExperimentResult, Judgement, Paper, Ruling
from phasescope.report.page import render_page

_ORDER_OF_SOURCES = ("Proposition", "Estimators", "Theorem", "Figure", "Section", "Appendix")

# Verdicts are counted fairly: the papers' claims apart from ours, and differences by their cause.
# By whether the claim is ours and by that cause or verdict: a heading, and words for the tally.
_STANDINGS: dict[tuple[bool, Cause | Ruling], tuple[str, str]] = {
    (False, Ruling.HOLDS): ("Claims of the papers that hold", "confirmed"),
    (False, Cause.PAPER): ("Errors in a paper", "wrong as printed"),
    (False, Cause.UNKNOWN): ("Disagreements of unknown cause", "in unexplained disagreement"),
    (False, Cause.SCALE): (
        "Differences that our smaller runs may explain",
        "different at our smaller scale",
    ),
    (False, Ruling.NOT_RUN): ("Claims of the papers that we could not test", Ruling.NOT_RUN),
    (True, Ruling.HOLDS): ("Our own corrections and questions: yes", "confirmed"),
    (True, Ruling.DIFFERS): ("Our own corrections and questions: no", "not confirmed"),
    (True, Ruling.NOT_RUN): ("Our own corrections and questions: not tested", Ruling.NOT_RUN),
}


def scorecard_html(results: Sequence[ExperimentResult]) -> str:
    """One page that holds its figures and works offline."""
    body = _render("scorecard.html", results, autoescape=True)
    return render_page("The papers' claims", body, styles=[_template("scorecard.css")])


def scorecard_markdown(results: Sequence[ExperimentResult]) -> str:
    """A summary, and a row for each claim, with its measurement, scale and command."""
    return _render("scorecard.md", results, autoescape=False)


def tally(results: Sequence[ExperimentResult]) -> str:
    """How many claims have each standing, in a sentence for the papers' and one for ours."""
    counts = Counter(_standing(each) for result in results for each in result.judgements)
    parts: dict[str, list[str]] = {}
    for key, (_, words) in _STANDINGS.items():
        if count := counts[key]:
            parts.setdefault("Our own" if key[0] else "The papers' claims", []).append(
                f"{count} {words}"
            )
    return " ".join(f"{whose}: {', '.join(listed)}." for whose, listed in parts.items())


def duration(seconds: float) -> str:
    """A running time, roughly."""
    for unit, length in (("years", 365 * 86_400), ("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def _standing(judgement: Judgement) -> tuple[bool, Cause | Ruling]:
    ours = judgement.claim.ours
    return ours, judgement.verdict if ours else judgement.cause or judgement.verdict


def _render(name: str, results: Sequence[ExperimentResult], *, autoescape: bool) -> str:
    environment = Environment(
        autoescape=autoescape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"inlined": _inlined, "cell": _markdown_cell, "sources": _sources}
    rows = [(judgement, result) for result in results for judgement in result.judgements]
    rows.sort(key=lambda row: _place(row[0].claim.source))
    tables = {paper: [row for row in rows if row[1].experiment.paper is paper] for paper in Paper}
    standings = {
        heading: [judgement for judgement, _ in rows if _standing(judgement) == key]
        for key, (heading, _) in _STANDINGS.items()
    }
    return environment.from_string(_template(name)).render(
        results=results,
        tables=tables,
        scales=SCALES,
        standings=standings,
        explained=[_STANDINGS[False, cause][0] for cause in (Cause.PAPER, Cause.UNKNOWN)],
        tally=tally(results),
    )


def _sources(rows: Sequence[Judgement]) -> str:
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
