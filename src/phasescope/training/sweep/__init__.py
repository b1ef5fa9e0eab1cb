"""Many runs over a grid of settings, here or on a cluster, and when their transitions come."""
