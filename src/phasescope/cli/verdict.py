"""An analysis in the terminal: what happened, in plain words, and where to see it."""

from pathlib import Path

from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from phasescope.analysis import Analysis, verdict
from phasescope.cli.output import stdout

# Longer lines are hard to read, however wide the terminal is.
_WIDTH = 96


def print_verdict(result: Analysis, report_path: Path | None = None) -> None:
    """Print the headline, the summary, the findings and the report's path."""
    headline, summary, findings = verdict(result)
    width = min(stdout.width, _WIDTH)
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for label, finding in findings.items():
        table.add_row(label, Text(finding))
    stdout.print()
    stdout.print(Text(headline, style="bold"), width=width)
    stdout.print(Text(summary), width=width)
    if findings:
        stdout.print(Padding(table, (1, 0, 0, 2), expand=False), width=width)
    if report_path is not None:
        print_report_path(report_path)


def print_report_path(path: Path) -> None:
    """Say where the report is, unbroken, and as a link in terminals that have them."""
    link = Text(str(path), style=f"underline link {path.resolve().as_uri()}")
    stdout.print(Text.assemble("\nOpen the report: ", link), soft_wrap=True)
