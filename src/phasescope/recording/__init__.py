"""Run folders, which `Recorder` writes and `Run` reads, and the owner of all output folders."""

from phasescope.recording.examples import Examples
from phasescope.recording.folder import is_run_folder
from phasescope.recording.output import Output
from phasescope.recording.recorder import Recorder
from phasescope.recording.run import Run

__all__ = ["Examples", "Output", "Recorder", "Run", "is_run_folder"]
