"""Users' files, as people really save them. What is ambiguous or broken raises InputError."""

from phasescope.readers.arrays.formats import is_array_file, read_array, read_arrays
from phasescope.readers.finishing import with_column, with_facts
from phasescope.readers.opening import history_of_array, open_source, read_history
from phasescope.readers.probes.from_files import read_labels
from phasescope.readers.snapshots.embeddings import Embeddings, SeveralSnapshots, read_embeddings
from phasescope.readers.tables.formats import read_table
from phasescope.readers.tables.table import Table

__all__ = [
    "Embeddings",
    "SeveralSnapshots",
    "Table",
    "history_of_array",
    "is_array_file",
    "open_source",
    "read_array",
    "read_arrays",
    "read_embeddings",
    "read_history",
    "read_labels",
    "read_table",
    "with_column",
    "with_facts",
]
