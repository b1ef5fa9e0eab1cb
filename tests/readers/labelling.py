from phasescope.core.probe import Probe
from phasescope.readers.probes.from_files import annotate


def read_labels(path, rows, ids=None):
    """The labels that this file gives to so many embedded rows."""
    return annotate(Probe(ids=ids and tuple(ids)), rows, path, None)[0].labels
