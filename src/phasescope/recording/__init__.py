"""The run folder: `Recorder` writes it and `Run` reads it."""

from phasescope.recording.examples import Examples
from phasescope.recording.folder import FORMAT_VERSION, is_run_folder
from phasescope.recording.output import Output
from phasescope.recording.ranks import is_writer
from phasescope.recording.recorder import Recorder
from phasescope.recording.run import Run

__all__ = ["FORMAT_VERSION", "Examples", "Output", "Recorder", "Run", "is_run_folder", "is_writer"]
