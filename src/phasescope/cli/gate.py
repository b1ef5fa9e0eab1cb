"""`phasescope gate`."""

from typing import Annotated

import tyro

from phasescope.cli import DONE, NOT_PASSED
from phasescope.cli.output import print_findings, print_json, progress_bar
from phasescope.cli.scan import USUAL, Choices, Probes


def gate(
    candidate: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="CANDIDATE")],
    against: Annotated[str, tyro.conf.arg(metavar="MODEL")],
    probe: Probes,
    margin: float | None = None,
    json: bool = False,
    choices: Choices = USUAL,
) -> int:
    """Pass a model only if it is surely no worse than another. If not, the exit status is 3.

    Args:
        candidate: The new model: a folder, a file of weights or a hub name.
        against: The model that it is to replace.
        probe: Held-out examples, as for `scan`. Repeat the flag for more. It must pass on each.
        margin: The largest loss that is allowed, in the metric's own units. By default 0.01.
        json: Print one JSON document instead of words.
    """
    from phasescope.checkpoints.gate import gate as judge  # Loads torch.

    with progress_bar("Embedding") as advance:
        found = judge(
            candidate, against, probe, margin=margin, progress=advance, **choices.arguments()
        )
    print_json(found.to_json()) if json else print_findings(*found.verdict)
    return DONE if found.passed else NOT_PASSED
