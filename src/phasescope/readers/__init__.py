"""Users' files, as people really save them. What is ambiguous or broken raises InputError."""

from phasescope.readers.arrays.formats import is_array_file, read_arrays
from phasescope.readers.opening import open_source, read_history
from phasescope.readers.snapshots.embeddings import Embeddings, SeveralSnapshots, read_embeddings
from phasescope.readers.tables.formats import read_table

__all__ = [
    "Embeddings",
    "SeveralSnapshots",
    "is_array_file",
    "open_source",
    "read_arrays",
    "read_embeddings",
    "read_history",
    "read_table",
]
