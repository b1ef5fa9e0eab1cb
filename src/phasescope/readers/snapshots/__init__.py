"""Single snapshots, and the joining of them into a history."""
