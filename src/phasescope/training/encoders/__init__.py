"""One module for each `model.kind`, with `build(config, input_shape) -> nn.Module`."""
