"""A saved encoder, its card, and batched inference."""
