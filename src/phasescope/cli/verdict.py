"""An analysis in the terminal: what happened, in plain words, and where to see it."""

import textwrap
from pathlib import Path

from rich.text import Text

from phasescope.analysis import Analysis, verdict
from phasescope.cli.output import stdout

# Longer lines are hard to read, however wide the terminal is.
_WIDTH = 96
_NARROWEST = 24


def print_verdict(result: Analysis, report_path: Path | None = None) -> None:
    """Print the headline, the summary, the findings and the report's path."""
    headline, summary, findings = verdict(result)
    width = min(stdout.width, _WIDTH)
    indent = max(map(len, findings), default=0) + 4
    stdout.print(f"\n{headline}", style="bold", soft_wrap=True)
    stdout.print(textwrap.fill(summary, width) + "\n" * bool(findings), soft_wrap=True)
    for label, finding in findings.items():
        lines = textwrap.wrap(finding, max(width - indent, _NARROWEST))
        answer = ("\n" + " " * indent).join(lines)
        stdout.print(Text.assemble((f"  {label}".ljust(indent), "dim"), answer), soft_wrap=True)
    if report_path is not None:
        print_report_path(report_path)


def print_report_path(path: Path) -> None:
    """Say where the report is, unbroken, and as a link in terminals that have them."""
    link = Text(str(path), style=f"underline link {path.resolve().as_uri()}")
    stdout.print(Text.assemble("\nOpen the report: ", link), soft_wrap=True)
