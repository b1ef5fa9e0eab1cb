"""What users' files say about a probe: its examples, or facts about rows that are embedded."""

from phasescope.readers.probes.examples import ProbeSource, read_probe, read_probes

__all__ = ["ProbeSource", "read_probe", "read_probes"]
