"""What every other package shares: the probe, the history, errors and limits."""
