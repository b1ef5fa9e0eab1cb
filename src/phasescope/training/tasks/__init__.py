"""The data sets, as batches and a probe."""
