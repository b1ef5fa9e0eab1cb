"""Section 2 of the first paper: the linear theory."""
