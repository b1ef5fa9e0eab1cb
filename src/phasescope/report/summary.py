"""Verdicts as Markdown, for a pull request."""

import re
from collections.abc import Mapping, Sequence

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.comparison import Ranking, RunComparison, compare
from phasescope.analysis.merging import Contest
from phasescope.core.wording import printable
from phasescope.report.merge import with_short_names
from phasescope.report.page import around_commands, file_name, without_folders
from phasescope.report.panels import without_paths
from phasescope.report.text import Verdict, comparison_verdict, ranking_verdict, verdict
from phasescope.report.text.remedies import merge_verdict, recipes_verdict

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])")


def runs_summary(analyses: Sequence[Analysis], by_recipe: RunComparison | None = None) -> str:
    """The comparison of any recipes and of several runs, and then the verdict on each run."""
    comparison = compare(analyses)
    parts = [_section("", recipes_verdict(by_recipe))] if by_recipe and by_recipe.recipes else []
    parts += [_section("", comparison_verdict(comparison))] if analyses[1:] else []
    for name, run in comparison.runs.items():
        path = run.keep and run.keep.path
        parts.append(_section(name, verdict(run), path or ""))
    return "\n".join(parts)


def rankings_summary(rankings: Mapping[str, Ranking]) -> str:
    """The order of the models on each probe."""
    verdicts = {probe: ranking_verdict(without_paths(one)) for probe, one in rankings.items()}
    return "\n".join(_section(probe, words) for probe, words in verdicts.items())


def merge_summary(contest: Contest, path: str) -> str:
    """Whether a merge helps, and what to ship."""
    return _section("", merge_verdict(with_short_names(contest), file_name(path)))


def _section(name: str, words: Verdict, path: str = "") -> str:
    def plain(text: str) -> str:
        text = printable(without_folders(text.replace(path, file_name(path)) if path else text))
        return _MARKUP.sub(r"\\\g<0>", text).replace("\n", "<br>")

    def finding(label: str, text: str) -> str:
        parts = enumerate(around_commands(label, text))
        return "".join(f"`{part}`" if place % 2 else plain(part) for place, part in parts)

    title = f"{name}: {words.headline}" if name else words.headline
    findings = [f"- **{plain(one[0])}:** {finding(*one)}" for one in words.findings.items()]
    return "\n".join([f"## {plain(title)}", "", plain(words.summary), "", *findings, ""])
