"""One module for each `method.kind`, with `build(config, encoder) -> Method`."""
