"""Few-shot accuracy and search on public protocols."""
