"""From a history to its curves, its events and the weights to keep. See docs/architecture.md."""
