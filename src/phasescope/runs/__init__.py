"""The run folder: `Recorder` writes it and `Run` reads it."""

from phasescope.runs.examples import Examples
from phasescope.runs.folder import FORMAT_VERSION, is_run_folder
from phasescope.runs.ranks import is_writer
from phasescope.runs.recorder import Recorder
from phasescope.runs.run import Run

__all__ = ["FORMAT_VERSION", "Examples", "Recorder", "Run", "is_run_folder", "is_writer"]
