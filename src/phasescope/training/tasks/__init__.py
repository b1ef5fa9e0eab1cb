"""One module for each `data.kind`, with `build(config) -> Task`."""
