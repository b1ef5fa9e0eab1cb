"""What files say about the rows: ids, labels, groups and latents."""
