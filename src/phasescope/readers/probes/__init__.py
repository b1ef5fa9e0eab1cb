"""What users' files say about a probe: its examples, or facts about rows that are embedded."""

from phasescope.readers.probes.columns import ColumnNames, columns_of
from phasescope.readers.probes.examples import (
    ProbeSource,
    examples_to_embed,
    read_probe,
    read_probes,
)

__all__ = [
    "ColumnNames",
    "ProbeSource",
    "columns_of",
    "examples_to_embed",
    "read_probe",
    "read_probes",
]
