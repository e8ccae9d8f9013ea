"""From embeddings and a few labels to predictions."""
