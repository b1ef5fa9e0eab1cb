"""Files of model weights, which are never read as embeddings."""
