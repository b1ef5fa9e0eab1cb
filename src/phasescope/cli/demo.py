"""`phasescope demo`."""

from pathlib import Path

from phasescope.cli.train import train_and_report
from phasescope.training.config import load_config


def demo(
    seed: int = 0, out: Path | None = None, overwrite: bool = False, json: bool = False
) -> None:
    """Train a small network on Kepler orbits, find its phase transition and show it.

    Args:
        seed: Decides the orbits, the first weights and the batches.
        out: The folder for the run and its report. By default, a new one under runs/.
        overwrite: Replace the run that the folder holds.
        json: Print one JSON document instead of words.
    """
    config = load_config("kepler", {"seed": seed})
    train_and_report(config, "demo", out, overwrite=overwrite, json=json)
