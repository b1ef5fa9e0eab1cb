"""Users' files, as people really save them. What is ambiguous or broken raises InputError."""

from phasescope.readers.array_files import is_array_file, read_array, read_arrays
from phasescope.readers.embeddings import Embeddings, SeveralSnapshots, read_embeddings
from phasescope.readers.facts import read_labels
from phasescope.readers.sources import history_of_array, read_history, with_column, with_facts
from phasescope.readers.tables import Table, read_table

__all__ = [
    "Embeddings",
    "SeveralSnapshots",
    "Table",
    "history_of_array",
    "is_array_file",
    "read_array",
    "read_arrays",
    "read_embeddings",
    "read_history",
    "read_labels",
    "read_table",
    "with_column",
    "with_facts",
]
