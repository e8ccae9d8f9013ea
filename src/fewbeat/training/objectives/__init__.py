"""What the training loop minimises: one file for each method."""
