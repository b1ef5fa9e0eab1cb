"""Parquet files, as blocks of rows."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from phasescope.core import limits
from phasescope.readers.tables.cells import Block

BLOCK_VALUES = 2**21
_BUFFER_BYTES = 2**16


def read_blocks(path: Path) -> Iterator[Block]:
    with pq.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        values = sum(g.column(i).num_values for g in groups for i in range(g.num_columns))
        # A run of equal values takes no room even before compression, so count them too.
        unpacked = max(4 * values, sum(group.total_byte_size for group in groups))
        limits.check_compression(path.stat().st_size, unpacked, str(path))
        rows = max(1, BLOCK_VALUES * file.metadata.num_rows // max(values, 1))
        done = 0
        for batch in file.iter_batches(batch_size=rows, use_threads=False):
            places = done + 1 + np.arange(len(batch))
            yield Block(pa.Table.from_batches([batch]), places, "row", is_text=False)
            done += len(batch)
