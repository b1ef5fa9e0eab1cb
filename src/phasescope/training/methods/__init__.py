"""The objectives. Each is made from an encoder, its own table of settings, and the config."""
