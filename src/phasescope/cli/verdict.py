"""An analysis in the terminal: what happened, in plain words, and where to see it."""

from pathlib import Path

from rich.text import Text

from phasescope.analysis.analysis import Analysis
from phasescope.cli.output import print_findings, stdout
from phasescope.report.text import verdict


def print_verdict(result: Analysis, report_path: Path | None = None) -> None:
    """Print the headline, the summary, the findings and the report's path."""
    print_findings(*verdict(result))
    if report_path is not None:
        print_report_path(report_path)


def print_report_path(path: Path) -> None:
    """Say where the report is, unbroken, and as a link in terminals that have them."""
    link = Text(str(path), style=f"underline link {path.resolve().as_uri()}")
    stdout.print(Text.assemble("\nOpen the report: ", link), soft_wrap=True)
