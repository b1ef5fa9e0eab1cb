"""`phasescope merge`."""

from pathlib import Path

from phasescope.cli.output import print_findings, print_json, progress_bar
from phasescope.cli.results import REPORT, SUMMARY, print_link
from phasescope.cli.scan import USUAL, Choices, Probes, Sources
from phasescope.recording import Output


def merge(
    checkpoints: Sources,
    probe: Probes,
    out: Path,
    base: str | None = None,
    margin: float | None = None,
    skip_broken: bool = False,
    json: bool = False,
    choices: Choices = USUAL,
) -> None:
    """Try means of checkpoints and mixes with their base, and write the best as a model.

    Args:
        checkpoints: A folder of checkpoints, a run folder with weights, or several models.
        probe: Held-out examples, as for `scan`. The first probe picks the winner. Repeat the flag
            for others, on which the winner may not be surely worse than the base.
        out: A new or empty folder for the model. If no merge wins, it gets nothing. The report
            goes to a folder beside it, whose name ends in -report.
        base: The model that training started from.
        margin: The loss that is allowed on the further probes, as for `gate`. By default 0.01.
        skip_broken: Merge the other checkpoints if some cannot be loaded.
        json: Print one JSON document instead of words.
    """
    from phasescope.checkpoints.merge import merge as search  # Loads torch.

    options = {"out": out, "base": base, "skip_broken": skip_broken, **choices.arguments()}
    with progress_bar("Merging") as advance:
        found = search(checkpoints, probe, margin=margin, progress=advance, **options)
    model = out.expanduser()  # It is shipped as it is, so the report lies beside it.
    with Output.first_free(model.with_name(f"{model.name}-report")) as output:
        report = output.write(REPORT, found.save_report)
        output.write(SUMMARY, found.save_summary)
    if json:
        print_json(found.to_json() | {"report": report})
    else:
        print_findings(*found.verdict)
        print_link(report)
