"""Verdicts as Markdown, for a pull request."""

import re
from collections.abc import Mapping, Sequence

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.comparison import Ranking, compare
from phasescope.core.wording import printable
from phasescope.report.page import file_name, without_folders
from phasescope.report.panels import without_paths
from phasescope.report.text import Verdict, comparison_verdict, ranking_verdict, verdict

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])")


def runs_summary(analyses: Sequence[Analysis]) -> str:
    """The comparison, if there are several runs, and then the verdict on each."""
    comparison = compare(analyses)
    parts = [_section("", comparison_verdict(comparison))] if analyses[1:] else []
    for name, run in comparison.runs.items():
        path = run.keep and run.keep.path
        parts.append(_section(name, verdict(run), path or ""))
    return "\n".join(parts)


def rankings_summary(rankings: Mapping[str, Ranking]) -> str:
    """The order of the models on each probe."""
    verdicts = {probe: ranking_verdict(without_paths(one)) for probe, one in rankings.items()}
    return "\n".join(_section(probe, words) for probe, words in verdicts.items())


def _section(name: str, words: Verdict, path: str = "") -> str:
    def plain(text: str) -> str:
        text = printable(without_folders(text.replace(path, file_name(path)) if path else text))
        return _MARKUP.sub(r"\\\g<0>", text).replace("\n", "<br>")

    title = f"{name}: {words.headline}" if name else words.headline
    findings = [f"- **{plain(label)}:** {plain(text)}" for label, text in words.findings.items()]
    return "\n".join([f"## {plain(title)}", "", plain(words.summary), "", *findings, ""])
