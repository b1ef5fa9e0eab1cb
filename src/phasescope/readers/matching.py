"""The matching of rows, under the name by which `risk` imports it."""

from phasescope.readers.probes.matching import check_distinct, check_in_row_order, positions_of

__all__ = ["check_distinct", "check_in_row_order", "positions_of"]
